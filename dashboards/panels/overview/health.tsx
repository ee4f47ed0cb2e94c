import type { VNode } from 'preact';
import type { StatusPart } from '../../../lib/model/api-wire.ts';
import type { Problem } from '../../../lib/model/problem.ts';
import { leadershipText } from '../../../lib/model/status-text.ts';
import { plural } from '../../../lib/model/units.ts';
import { Notice, PageLink, Prose } from '../parts/index.tsx';

const MOST = { shown: 3, folded: 50 };
const ON_SERVICES: readonly Problem['kind'][] = ['rollback', 'certificate', 'volume', 'outgrown', 'uncounted', 'pull'];

/** The page that says more. */
function pageOf({ kind, service, host }: Problem): 'hosts' | 'cycles' | 'services' | undefined {
  if (host) return 'hosts';
  if (service) return ON_SERVICES.includes(kind) ? 'services' : 'cycles';
  return undefined;
}

function ProblemNotice({ problem }: { problem: Problem }): VNode {
  const { severity, text, service } = problem;
  const page = pageOf(problem);
  return (
    <Notice tone={severity}>
      <Prose text={text} />{' '}
      {page && (
        <PageLink page={page} choices={service ? { service } : {}}>
          See {page}
        </PageLink>
      )}
    </Notice>
  );
}

/** Shows the worst first, and among equals the `chosen` service's before those of other services. */
function Problems({ problems, chosen }: { problems: Problem[]; chosen?: string }): VNode {
  const rank = ({ severity, service = chosen }: Problem): number =>
    (severity === 'danger' ? 0 : 2) + (service === chosen ? 0 : 1);
  const notices = problems
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, MOST.shown + MOST.folded)
    .map((problem) => <ProblemNotice key={problem.id} problem={problem} />);
  return (
    <>
      {notices.slice(0, MOST.shown)}
      {problems.length > MOST.shown && (
        <details class="et-more">
          <summary>{plural(problems.length - MOST.shown, 'more problem')}</summary>
          {notices.slice(MOST.shown)}
          {problems.length > notices.length && (
            <Notice>
              <Prose text={`\`edgetide status\` lists the other ${problems.length - notices.length} too.`} />
            </Notice>
          )}
        </details>
      )}
    </>
  );
}

export function Health({ status, chosen }: { status: StatusPart; chosen?: string }): VNode {
  const { problems, outline, followers, leadership } = status;
  const servers = followers ? `, ${followers.length + 1} name servers in step` : '';
  return (
    <>
      <Problems problems={problems} chosen={chosen} />
      {problems.length === 0 && (
        <Notice tone="good">
          Nothing is wrong: {plural(outline.services.length, 'service')}, {plural(outline.hostsUp, 'host')} up{servers}.
        </Notice>
      )}
      {leadership && <Notice tone="info">{leadershipText(leadership)}</Notice>}
    </>
  );
}
