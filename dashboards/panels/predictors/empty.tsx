import type { VNode } from 'preact';
import type { ReplayRun } from '../../../lib/model/comparison.ts';
import { Card, Notice } from '../parts/index.tsx';
import { editorUrl } from '../shell/api.ts';

export function NoScoreboard(): VNode {
  return (
    <Card title="No predictors are being compared">
      <p>This page shows what scoreboard nodes find, and the flows have none. To add one beside your loop:</p>
      <ol class="et-steps">
        <li>
          In <a href={editorUrl.href}>the editor</a>, open the menu and choose Import, then Examples.
        </li>
        <li>
          Import Edgetide’s <code>shadow-predictors</code>, and deploy. It starts and stops no instance.
        </li>
      </ol>
    </Card>
  );
}

export function NoBoard({ run }: { run?: ReplayRun }): VNode {
  if (run && !run.outcome) return <Notice>Replaying…</Notice>;
  return run ? (
    <Notice tone="warning">
      The replay scored nothing. It needs two intervals in a row after the warm-up, and predictors wired from the replay
      node to a scoreboard.
    </Notice>
  ) : (
    <Notice>
      Nothing is scored yet. A ranking appears once two intervals in a row of a service have been counted. If none does,
      check in <a href={editorUrl.href}>the editor</a> that predictors are wired to the scoreboard.
    </Notice>
  );
}
