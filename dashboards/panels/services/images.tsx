import type { ComponentChildren, VNode } from 'preact';
import type { ResolvedImage } from '../../../lib/model/image.ts';
import type { RepositoryImages } from '../../../lib/model/image-list.ts';
import { formatBytes, NONE } from '../parts/format.ts';
import { Button, Card, Failure, Notice } from '../parts/index.tsx';
import { Rows, useSearch } from '../parts/rows.tsx';
import { api, usePoll } from '../shell/api.ts';
import { type ImageRow, imageRows } from './image-rows.ts';

// Each poll asks the registries, which may be far away or count requests.
const EVERY_MS = 300_000;

/** The list is asked for again when `revisions` changes. */
export function Images({ revisions }: { revisions: string | undefined }): VNode | null {
  const { data, error, refresh } = usePoll(revisions, EVERY_MS, () => api<RepositoryImages>('/images'));
  const search = useSearch('Find an image');
  if (revisions === undefined) return null;
  const all = data ? imageRows(data) : [];
  const found = all.filter(({ name, users, resolved }) => search.matches([name, ...users, resolved?.kind ?? '']));
  const actions = (
    <span class="et-inline">
      {all.length > 0 && search.box}
      <Button onClick={refresh}>Refresh</Button>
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
            cells={cellsOf}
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

function cellsOf({ name, resolved, users }: ImageRow): ComponentChildren[] {
  const flavour = resolved?.platforms[0]?.unikernel?.flavour;
  return [
    name,
    resolved ? `${resolved.kind}${flavour ? ` (${flavour})` : ''}` : NONE,
    resolved?.platforms.map(platformText).map((text) => <div key={text}>{text}</div>) ?? NONE,
    resolved ? <code title={resolved.reference}>{resolved.reference.slice(-64, -52)}</code> : NONE,
    users.join(', ') || NONE,
  ];
}
