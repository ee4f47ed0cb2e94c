import type { VNode } from 'preact';
import { stringify } from 'yaml';
import type { Applied, ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { Revision, Revisions } from '../../../lib/model/revision.ts';
import { Button, Failure } from '../parts/index.tsx';
import { api, useAction, usePoll } from '../shell/api.ts';
import { comparedLines } from './differences.ts';

/** The digests are shown too, since a tag that has moved fails a release whose definition is the same. */
function yamlOf({ service, images = {} }: Revision): string {
  const pins = Object.entries(images).map(([build, { reference }]) => `# ${build} is pinned to ${reference}\n`);
  return stringify(service, { lineWidth: 0 }) + pins.join('');
}

function Definition({ title, yaml, other }: { title: string; yaml: string; other: string }): VNode {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <pre>
        {comparedLines(yaml, other).map(({ text, differs }, at) =>
          differs ? <mark key={at}>{text}</mark> : <span key={at}>{text}</span>,
        )}
      </pre>
    </section>
  );
}

export interface RollbackProps {
  status: ServiceStatus;
  onRestored(applied: Applied): void;
}

/** Shows the definition that runs beside the one that was rolled back. It brings the YAML writer, so it is loaded late. */
export function Rollback({ status: { name, revision }, onRestored }: RollbackProps): VNode {
  const path = `/services/${encodeURIComponent(name)}`;
  const { data, error } = usePoll(`${name}@${revision}`, 60_000, () => api<Revisions>(`${path}/revisions`));
  const action = useAction();
  if (!data?.failed) return <Failure error={error} />;
  const [running, failed] = [yamlOf(data.running), yamlOf(data.failed)];
  if (running === failed) {
    return (
      <p>The definition did not change, but a secret’s value did. Set the secret back, or to a value that works.</p>
    );
  }
  return (
    <>
      <div class="et-definitions">
        <Definition title={`Running: revision ${data.running.revision}`} yaml={running} other={failed} />
        <Definition title={`Failed: revision ${data.failed.revision}`} yaml={failed} other={running} />
      </div>
      <div class="et-inline">
        <Button
          disabled={action.isBusy}
          confirm={`Restore revision ${data.running.revision} of ${name}? The definition that failed is not kept.`}
          onClick={() => action.run(async () => onRestored(await api<Applied>(`${path}/restoration`, 'POST')))}
        >
          Restore the running definition
        </Button>
        <small>Change opens the one that failed.</small>
      </div>
      <Failure error={action.error} />
    </>
  );
}
