import type { VNode } from 'preact';
import type { BoardView, Standing } from '../../../lib/model/comparison.ts';
import { GOAL_TOLERANCE } from '../../../lib/model/comparison-limits.ts';
import { formatCount, formatDuration, formatShare, formatTime, NONE } from '../parts/format.ts';
import { Card, Table } from '../parts/index.tsx';
import { Badge } from '../parts/state.tsx';
import { titleOf } from './board-picker.tsx';

const COLUMNS = ['Predictor', 'Unserved', 'Instance time', 'Error'];

function Row({ standing, place, board }: { standing: Standing; place: number; board: BoardView }): VNode {
  const { predictor, unserved, instanceHours, error, missed, silent } = standing;
  const meetsGoal = unserved !== null && unserved <= board.goal * GOAL_TOLERANCE;
  return (
    <tr>
      <td>
        {place}.&nbsp;<strong>{predictor}</strong>{' '}
        {predictor === board.inCharge && <Badge tone="info">in charge</Badge>}{' '}
        {silent && <Badge tone="danger">silent</Badge>}{' '}
        {missed > 0 && <Badge tone="warning">{formatCount(missed)} missed</Badge>}
      </td>
      <td>
        {formatShare(unserved)} {meetsGoal && <Badge tone="good">meets goal</Badge>}
      </td>
      <td>{instanceHours === null ? NONE : instanceTime(instanceHours)}</td>
      <td>{formatShare(error)}</td>
    </tr>
  );
}

/** With three figures, since the order may turn on a small difference. */
function instanceTime(hours: number): string {
  if (hours < 1 / 30) return `${formatCount(hours * 3600)} s`;
  return hours < 2 ? `${formatCount(hours * 60)} min` : `${formatCount(hours)} h`;
}

function orderInWords({ order, goal, ranking }: BoardView): string {
  if (ranking[0]?.unserved === null) return 'By error, since no capacity is known: set one in the scoreboard’s form.';
  if (order === 'error') return 'By error, least first.';
  const most = formatShare(goal * GOAL_TOLERANCE);
  return `Those that meet the goal of ${formatShare(goal)} unserved (up to ${most} passes) come first, by least instance time. The rest follow by least unserved.`;
}

function Extent({ board: { intervals, interval, state, updated, topic, replay } }: { board: BoardView }): VNode {
  // Five intervals, and a minute for a browser whose clock differs.
  const isStale = state === 'live' && Date.now() - updated > 5000 * interval + 60_000;
  return (
    <span class="et-muted">
      {formatCount(intervals)} {intervals === 1 ? 'interval' : 'intervals'} of {formatDuration(interval * 1000)}
      {replay?.trace && replay.trace !== topic && `, sized as ${topic}`}{' '}
      {state === 'replaying' && <Badge tone="info">replaying</Badge>}
      {state === 'finished' && <Badge tone="good">finished</Badge>}
      {(state === 'stopped' || state === 'failed') && <Badge tone="warning">{state} early</Badge>}
      {isStale && <Badge tone="warning">last scored {formatTime(updated)}</Badge>}
    </span>
  );
}

export function Ranking({ board }: { board: BoardView }): VNode {
  const hasFaults = board.ranking.some(({ missed, silent }) => missed > 0 || silent);
  return (
    <Card title={titleOf(board)} actions={<Extent board={board} />}>
      <div class="et-ranking">
        <Table columns={COLUMNS}>
          {board.ranking.map((standing, index) => (
            <Row key={standing.predictor} standing={standing} place={index + 1} board={board} />
          ))}
        </Table>
        <dl>
          <dt>Unserved</dt>
          <dd>The share of demand above the capacity that its forecasts would have ordered.</dd>
          <dt>Instance time</dt>
          <dd>What that capacity would have cost: instances, times how long they ran.</dd>
          <dt>Error</dt>
          <dd>How far off its forecasts were, either way, as a share of demand.</dd>
          <dt>Order</dt>
          <dd>{orderInWords(board)}</dd>
          {hasFaults && (
            <>
              <dt>Missed</dt>
              <dd>Intervals with no usable forecast. One that is silent, or missed over half, comes last.</dd>
            </>
          )}
        </dl>
      </div>
    </Card>
  );
}
