import type { Played } from '../../../evaluation/backtest/requests/simulation.ts';
import { percentile99 } from '../../../evaluation/backtest/requests/workload.ts';
import { formatNumber, formatShare } from '../../../evaluation/charts/format.ts';
import type { Range } from '../../../lib/model/range.ts';
import type { Comparison } from '../comparison.ts';
import { series } from '../support/alternate.ts';
import { type Lane, lateShare, type Score, scoreOf } from './score.ts';

const LATE_RATIO = 0.2;
const MOST_REPLAY_ERROR = 15;

function deliveryText({ name, visits }: Lane): string {
  const failures = visits.flatMap(({ failure }) => failure ?? []);
  const lags = Float64Array.from(visits, ({ lagMs }) => lagMs);
  const failed = `${failures.length} of ${visits.length} failed${failures[0] ? ` (the first: ${failures[0]})` : ''}`;
  return `Under ${name}, ${failed}, and 99% were sent within ${formatNumber(percentile99(lags))} ms of their time.`;
}

function replayError(lane: Lane, { instanceMs, starts, waits }: Played, range: Range): Comparison {
  const error = Math.abs(instanceMs / scoreOf(lane, range).instanceMs - 1);
  const given = `Given ${formatNumber(lane.startMs)} ms to start and ${formatNumber(lane.stopMs)} ms to stop`;
  const predicted = `${formatNumber(instanceMs / 1000)} s, ${starts} starts and ${formatShare(lateShare(waits))} late`;
  return {
    measure: `The replay’s error in the instance time of ${lane.name}`,
    unit: 'percent',
    ours: series('the replay', [100 * error]),
    peers: [],
    atMost: MOST_REPLAY_ERROR,
    findings: [`${given}, it predicts ${predicted}.`],
  };
}

/** Each pair has Edgetide first. */
export function comparisonsOf(lanes: [Lane, Lane], replays: [Played, Played], range: Range): Comparison[] {
  const [ours, theirs] = lanes;
  const compare = (measure: string, unit: string, figureOf: (score: Score) => number): Comparison => ({
    measure,
    unit,
    ours: series(ours.name, [figureOf(scoreOf(ours, range))]),
    peers: [series(theirs.name, [figureOf(scoreOf(theirs, range))])],
  });
  return [
    {
      ...compare('Requests that waited over a second or failed', 'percent', ({ late }) => 100 * late),
      target: { ratio: LATE_RATIO, to: theirs.name },
      findings: lanes.map(deliveryText),
    },
    compare('The 99th percentile of waits', 'ms', ({ p99Ms }) => p99Ms),
    { ...compare('Instance time', 's', ({ instanceMs }) => instanceMs / 1000), target: { ratio: 1, to: theirs.name } },
    compare('Starts', 'instances', ({ starts }) => starts),
    replayError(ours, replays[0], range),
    replayError(theirs, replays[1], range),
  ];
}
