import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type uPlot from 'uplot';
import type { BoardHeading, BoardView, PredictorScore } from '../../../lib/model/comparison.ts';
import { GOAL_TOLERANCE } from '../../../lib/model/comparison-limits.ts';
import { formatCount, formatDuration, formatForecastError, formatShare, formatTime, NONE } from '../parts/format.ts';
import { Badge, Card, Select } from '../parts/index.tsx';
import { Table } from '../parts/rows.tsx';
import { TimeChart } from '../parts/time-chart.tsx';
import { useChoice } from '../shell/choice.ts';

const MOST_CHARTS = 12;
const CLOSE_UP = 60;
type Points = BoardView['chart']['latest'];

// Demand is an area and the forecast a line, so that they differ by more than colour.
const LINES: uPlot.Series[] = [
  { label: 'Demand', stroke: 'var(--et-blue)', fill: 'var(--et-area)', width: 1 },
  { label: 'Forecast', stroke: 'var(--et-danger)', width: 2, dash: [6, 3] },
];

function Chart({ name, points, column }: { name: string; points: Points; column: number }): VNode {
  const data = useMemo(() => [0, 1, column].map((at) => points.map((point) => point[at] ?? null)), [points, column]);
  return (
    <section>
      <h3>{name}</h3>
      <TimeChart
        series={LINES}
        data={data as uPlot.AlignedData}
        height={180}
        label={`Demand, and ${name}’s forecast`}
      />
    </section>
  );
}

/** Returns the ranges on offer, shortest first. One that would show no more than the one before it is left out. */
function spansOf({ latest, whole, stride }: BoardView['chart']): Record<string, { label: string; points: Points }> {
  return {
    close: { label: `Last ${CLOSE_UP} intervals`, points: latest.slice(-CLOSE_UP) },
    ...(latest.length > CLOSE_UP && { latest: { label: `Last ${latest.length} intervals`, points: latest } }),
    ...(stride > 1 && { whole: { label: `All that was scored, in means of ${stride}`, points: whole } }),
  };
}

/** Draws one chart for each predictor, in an order that stays when ranks change. */
export function Charts({ board: { chart, ranking, replay } }: { board: BoardView }): VNode {
  const spans = useMemo(() => spansOf(chart), [chart]);
  const names = Object.keys(spans);
  const [chosen, choose] = useChoice('span');
  const span = names.find((name) => name === chosen) ?? names.at(replay ? -1 : 0) ?? '';
  const points = spans[span]?.points ?? [];
  const best = ranking.slice(0, MOST_CHARTS).map(({ predictor }) => predictor);
  const options = Object.entries(spans).map(([name, { label }]) => [name, label] as const);
  const picker = names.length > 1 && (
    <Select aria-label="Time range" value={span} options={options} onChoose={choose} />
  );
  return (
    <Card title="Demand against each forecast" actions={picker}>
      <div class="et-forecasts">
        {best.toSorted().map((name) => (
          <Chart key={name} name={name} points={points} column={chart.predictors.indexOf(name) + 2} />
        ))}
      </div>
      {ranking.length > best.length && <small>Only the best {MOST_CHARTS} are drawn.</small>}
    </Card>
  );
}

const COLUMNS = ['Predictor', 'Unserved', 'Instance time', 'Error'];

function Row({ score, place, board }: { score: PredictorScore; place: number; board: BoardView }): VNode {
  const { predictor, missed, silent, fault } = score;
  // The figures of a predictor that has missed every interval are those of observed demand, and not its own.
  const { unserved = null, instanceHours = null, error = null } = missed < board.intervals ? score : {};
  const meetsGoal = unserved !== null && unserved <= board.goal * GOAL_TOLERANCE;
  return (
    <tr>
      <td>
        {place}.&nbsp;<strong>{predictor}</strong>{' '}
        {predictor === board.inCharge && <Badge tone="info">in charge</Badge>}{' '}
        {silent && <Badge tone="danger">silent</Badge>}{' '}
        {missed > 0 && <Badge tone="warning">{formatCount(missed)} missed</Badge>}
        {fault && <small class="et-fault">{fault}</small>}
      </td>
      <td>
        {formatShare(unserved)} {meetsGoal && <Badge tone="good">meets goal</Badge>}
      </td>
      <td>{instanceHours === null ? NONE : instanceTime(instanceHours)}</td>
      <td>{formatForecastError(error)}</td>
    </tr>
  );
}

/** Formats instance time with three digits, since the order may turn on a small difference. */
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

function capacityInWords({ capacity, interval }: BoardView): string | undefined {
  if (!capacity) return undefined;
  const amount = formatCount(capacity.each);
  if (capacity.isCpu) return `One instance serves ${amount} millicores, so the demand is read as millicores.`;
  return `One instance serves ${amount} in each ${formatDuration(interval * 1000)}, which is ${formatCount(capacity.each / interval)} a second.`;
}

function Extent({ board: { intervals, interval, state, updated, topic, replay } }: { board: BoardView }): VNode {
  // A board is stale after five intervals, plus a minute for a browser whose clock differs.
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
  const capacity = capacityInWords(board);
  const hasFaults = board.ranking.some(({ missed, silent }) => missed > 0 || silent);
  return (
    <Card title={titleOf(board)} actions={<Extent board={board} />}>
      <div class="et-ranking">
        <Table columns={COLUMNS}>
          {board.ranking.map((score, index) => (
            <Row key={score.predictor} score={score} place={index + 1} board={board} />
          ))}
        </Table>
        <dl>
          {capacity && (
            <>
              <dt>Capacity</dt>
              <dd>{capacity}</dd>
            </>
          )}
          <dt>Unserved</dt>
          <dd>The share of demand above the capacity that its forecasts would have ordered.</dd>
          <dt>Instance time</dt>
          <dd>What that capacity would have cost: instances, times how long they ran.</dd>
          <dt>Error</dt>
          <dd>How far off its forecasts were, either way, as a share of demand. With no demand there is no figure.</dd>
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

export function titleOf({ topic, replay }: BoardHeading): string {
  if (!replay) return `${topic}, live`;
  return replay.trace ? `Replay of ${replay.trace}` : `Replay of ${topic}’s stored demand`;
}
