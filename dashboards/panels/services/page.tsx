import './services.css';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Applied, ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { ResolvedImage } from '../../../lib/model/image.ts';
import type { RepositoryImages } from '../../../lib/model/image-list.ts';
import {
  figureText,
  MEASURE_TITLES,
  MEASURES,
  type Profile,
  type ProfileList,
  speedText,
} from '../../../lib/model/profile.ts';
import type { Service } from '../../../lib/model/service.ts';
import { formatNames, plural } from '../../../lib/model/units.ts';
import { formatBytes, NONE } from '../parts/format.ts';
import { Button, Card, Failure, Notice } from '../parts/index.tsx';
import { NoHosts } from '../parts/no-hosts.tsx';
import { Rows, usePaging, useSearch } from '../parts/rows.tsx';
import { usePartOfStatus } from '../parts/watched.ts';
import { api, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { focusNext } from '../shell/focus.ts';
import { Catalogue } from './catalogue.tsx';
import { type Editing, openerOf } from './editing.ts';
import { type ImageRow, imageRows } from './image-rows.ts';
import { lazy } from './lazy.tsx';
import { keepForm, unappliedForm } from './unapplied.ts';

// Each poll asks the registries, which may be far away or count requests.
const IMAGES_POLL_MS = 300_000;

/** The list is asked for again when `revisions` changes. */
function Images({ revisions }: { revisions: string | undefined }): VNode | null {
  const { data, error, refresh } = usePoll(revisions, IMAGES_POLL_MS, () => api<RepositoryImages>('/images'));
  const search = useSearch('Find an image', 'image');
  if (revisions === undefined) return null;
  const all = data ? imageRows(data) : [];
  const found = all.filter(({ name, users, resolved }) => search.matches([name, ...users, resolved?.kind ?? '']));
  const actions = (
    <span class="et-inline">
      {all.length > 0 && search.box}
      <Button viewOnly onClick={refresh}>
        Refresh
      </Button>
    </span>
  );
  return (
    <Card title="Images" actions={actions}>
      <div class="et-stack">
        <Failure error={error} />
        {!data && !error && <p class="et-muted">Asking the registries…</p>}
        {data?.registries.map(
          ({ name, problem, cut }) =>
            (problem || cut) && (
              <Notice key={name} tone={problem ? 'warning' : 'info'}>
                {problem ?? `${name} holds more than is shown. \`edgetide image ls ${name}\` lists it all.`}
              </Notice>
            ),
        )}
        {data && all.length === 0 && (
          <p>
            There are no images; a process needs none. To list a registry’s, run{' '}
            <code>edgetide registry login HOST</code>.
          </p>
        )}
        {all.length > 0 && found.length === 0 && <p>No image matches that.</p>}
        {found.length > 0 && (
          <Rows
            columns={['Image', 'Kind', 'Platforms', 'Digest', 'Used by']}
            items={found}
            keyOf={({ name }) => name}
            cells={imageCells}
            below={({ note }) => note && <p class="et-muted">{note}</p>}
          />
        )}
      </div>
    </Card>
  );
}

function platformText({ architecture, size, unikernel }: ResolvedImage['platforms'][number]): string {
  return `${unikernel?.hypervisor ?? 'linux'}/${architecture}, ${formatBytes(size)}`;
}

function imageCells({ name, resolved, users }: ImageRow): ComponentChildren[] {
  const flavour = resolved?.platforms[0]?.unikernel?.flavour;
  return [
    name,
    resolved ? `${resolved.kind}${flavour ? ` (${flavour})` : ''}` : NONE,
    resolved?.platforms.map(platformText).map((text) => <div key={text}>{text}</div>) ?? NONE,
    resolved ? <code title={resolved.reference}>{resolved.reference.slice(-64, -52)}</code> : NONE,
    users.join(', ') || NONE,
  ];
}

const MOST_NAMED = 10;

function Profiles(): VNode {
  const { data, error } = usePoll<ProfileList>('/profiles', 10_000);
  const search = useSearch('Find a profile', 'profile');
  const { profiles = [], unmeasured = [], hosts = [] } = data ?? {};
  const found = profiles.filter((each) => search.matches([...each.usedBy, each.measuredAs, each.runs, each.kind]));
  const speeds = hosts.flatMap(({ name, pullSpeed }) => (pullSpeed ? `${name} ${speedText(pullSpeed)}` : []));
  const actions = profiles.length > 0 && search.box;
  return (
    <Card title="Profiles" actions={actions}>
      <div class="et-stack">
        <Failure error={error} />
        {data && profiles.length === 0 && <p>There are none yet. They are learned from every instance that starts.</p>}
        {profiles.length > 0 && found.length === 0 && <p>No profile matches that.</p>}
        {found.length > 0 && (
          <Rows
            columns={['Build', 'Kind of host', ...MEASURES.map((measure) => MEASURE_TITLES[measure])]}
            items={found}
            keyOf={(profile) => String(profiles.indexOf(profile))}
            cells={profileCells}
          />
        )}
        {unmeasured.length > 0 && <p class="et-muted">Not measured yet: {formatNames(unmeasured, MOST_NAMED)}.</p>}
        {speeds.length > 0 && <p class="et-muted">Pull speeds: {formatNames(speeds, MOST_NAMED)}.</p>}
      </div>
    </Card>
  );
}

function profileCells({ usedBy, measuredAs, runtime, runs, kind, figures }: Profile): ComponentChildren[] {
  return [
    <>
      <span title={runs}>{formatNames(usedBy, MOST_NAMED) || `once ${measuredAs}`}</span> <small>{runtime}</small>
    </>,
    kind,
    ...MEASURES.map((measure) => {
      const figure = figures[measure];
      if (!figure) return NONE;
      return (
        <>
          {figureText(measure, figure.median)} <small>{plural(figure.samples, 'sample')}</small>
        </>
      );
    }),
  ];
}

const Editor = lazy('The form', async () => (await import('./editor.tsx')).Editor);

export function ServicesPage(): VNode {
  const search = useSearch('Find a service');
  const paging = usePaging();
  const [, choose] = useChoice('service');
  const [editing, setEditing] = useState(unappliedForm()?.editing);
  const [applied, setApplied] = useState<Applied>();
  const edited = editing?.revision === undefined ? undefined : editing.from?.name;
  const { data: status, error, refresh } = usePartOfStatus(paging.limit, search.typed, edited);
  // Definitions can be large, so they are asked for when a revision changes, and otherwise seldom.
  const revisions = status && `${status.outline.services.length}@${status.outline.revisions}`;
  const definitions = usePoll(revisions, 15_000, () => api<{ services: Service[] }>('/services'));

  function edit(next: Editing): void {
    setApplied(undefined);
    setEditing(next);
  }
  function close(focus: string): void {
    keepForm(undefined);
    focusNext(focus);
    setEditing(undefined);
  }
  function finish(answer: Applied): void {
    close(openerOf(answer.service.name));
    setApplied(answer);
    choose(answer.service.name);
    refresh();
    window.scrollTo({ top: 0 });
  }

  return (
    <>
      <Failure error={error ?? definitions.error} />
      {status?.problem && <Notice tone="danger">{status.problem}</Notice>}
      {!status && !error && <p class="et-muted">Loading…</p>}
      {status?.outline.hosts === 0 && <NoHosts />}
      {applied && status?.services.some((service) => stillHolds(applied, service)) && <AppliedNotice {...applied} />}
      {status && editing && (
        <Editor {...editing} status={status} onApplied={finish} onCancel={() => close(editing.opener)} />
      )}
      {status && !editing && (
        <Catalogue
          {...{ status, search, paging }}
          definitions={definitions.data?.services ?? []}
          onEdit={edit}
          onChange={refresh}
          onRestored={finish}
        />
      )}
      {status && <Profiles />}
      <Images revisions={revisions} />
    </>
  );
}

/** News of an apply must not stand above its own rollback. */
function stillHolds({ service, revision }: Applied, { name, rollout }: ServiceStatus): boolean {
  return name === service.name && !(rollout?.state === 'rolled-back' && rollout.revision >= revision);
}

function AppliedNotice({ service: { name }, revision, changed, warnings }: Applied): VNode {
  return (
    <Notice tone={warnings.length > 0 ? 'warning' : 'good'}>
      {changed ? `Applied ${name} as revision ${revision}.` : `${name} is unchanged.`} {warnings.join(' ')}
    </Notice>
  );
}
