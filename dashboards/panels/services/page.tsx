import './services.css';
import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Applied, Status } from '../../../lib/model/api-wire.ts';
import type { Service } from '../../../lib/model/service.ts';
import { Failure, Notice } from '../parts/index.tsx';
import { api, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { Catalogue } from './catalogue.tsx';
import type { Editing, EditorProps } from './editing.ts';
import { Images } from './images.tsx';
import { Profiles } from './profiles.tsx';

function LazyEditor(props: EditorProps): VNode {
  const [loaded, setLoaded] = useState<{ Editor: FunctionComponent<EditorProps> } | 'failed'>();
  useEffect(() => void import('./editor.tsx').then(setLoaded, () => setLoaded('failed')), []);
  if (loaded === 'failed')
    return (
      <Notice tone="danger">The form did not load. Check that the orchestrator runs, and reload this page.</Notice>
    );
  return loaded ? <loaded.Editor {...props} /> : <p class="et-muted">Loading…</p>;
}

export function ServicesPage(): VNode {
  const { data: status, error, refresh } = usePoll<Status>('/status', 2000);
  const [, choose] = useChoice('service');
  const [editing, setEditing] = useState<Editing>();
  const [applied, setApplied] = useState<Applied>();
  // Definitions can be large, so they are asked for when a revision changes, and otherwise seldom.
  const revisions = status?.services.map(({ name, revision }) => `${name}@${revision}`).join();
  const definitions = usePoll(revisions, 15_000, () => api<{ services: Service[] }>('/services'));

  function edit(next: Editing): void {
    setApplied(undefined);
    setEditing(next);
  }
  function finish(answer: Applied): void {
    setEditing(undefined);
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
      {applied && status?.services.some(({ name }) => name === applied.service.name) && <AppliedNotice {...applied} />}
      {status && editing && (
        <LazyEditor {...editing} status={status} onApplied={finish} onCancel={() => setEditing(undefined)} />
      )}
      {status && !editing && (
        <Catalogue status={status} definitions={definitions.data?.services ?? []} onEdit={edit} onChange={refresh} />
      )}
      {status && <Profiles />}
      <Images revisions={revisions} />
    </>
  );
}

function AppliedNotice({ service: { name }, revision, changed, warnings }: Applied): VNode {
  return (
    <Notice tone={warnings.length > 0 ? 'warning' : 'good'}>
      {changed ? `Applied ${name} as revision ${revision}.` : `${name} is unchanged.`} {warnings.join(' ')}
    </Notice>
  );
}
