import type { VNode } from 'preact';
import type { Status } from '../../../lib/model/api-wire.ts';
import { leadershipText } from '../../../lib/model/status-text.ts';
import { plural } from '../../../lib/model/units.ts';
import { Notice, Prose } from '../parts/index.tsx';
import { PageLink } from '../parts/page-link.tsx';
import type { Problem } from './problems.ts';
import { problemsOf } from './problems.ts';

const MOST_SHOWN = 3;

function ProblemNotice({ tone, text, page, service }: Problem): VNode {
  return (
    <Notice tone={tone}>
      <Prose text={text} />{' '}
      {page && (
        <PageLink page={page} choices={service ? { service } : {}}>
          See {page}
        </PageLink>
      )}
    </Notice>
  );
}

export function Health({ status, chosen }: { status: Status; chosen?: string }): VNode {
  return (
    <>
      <Problems status={status} chosen={chosen} />
      {status.leadership && <Notice tone="info">{leadershipText(status.leadership)}</Notice>}
    </>
  );
}

function Problems({ status, chosen }: { status: Status; chosen?: string }): VNode {
  const notices = problemsOf(status, chosen).map((problem) => <ProblemNotice key={problem.text} {...problem} />);
  if (notices.length === 0) {
    const up = status.hosts.filter(({ state }) => state === 'up').length;
    const servers = status.followers ? `, ${status.followers.length + 1} name servers in step` : '';
    return (
      <Notice tone="good">
        Nothing is wrong: {plural(status.services.length, 'service')}, {plural(up, 'host')} up{servers}.
      </Notice>
    );
  }
  return (
    <>
      {notices.slice(0, MOST_SHOWN)}
      {notices.length > MOST_SHOWN && (
        <details class="et-more">
          <summary>{plural(notices.length - MOST_SHOWN, 'more problem')}</summary>
          {notices.slice(MOST_SHOWN)}
        </details>
      )}
    </>
  );
}
