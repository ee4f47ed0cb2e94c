import { scaleLinear, scaleLog } from 'd3-scale';
import { type Axis, axisOf, logValues } from '../../charts/axis.ts';
import { formatShare, formatTick } from '../../charts/format.ts';
import { type Content, html } from '../../charts/markup.ts';
import { aside } from '../../charts/page.ts';
import { COLOUR, curve, HALO, label, legend, lineSample, type Position, pin, plot, rule } from '../../charts/plot.ts';
import { type SeriesStyle, seriesStyle } from '../../charts/series-style.ts';
import {
  type Backtest,
  COMPARED_AT,
  costAt,
  EVERY_POLICY_NAME,
  faultOf,
  frontierOf,
  type PolicyName,
  type Run,
  type Score,
} from '../result.ts';

const HEIGHT = 360;
/** The room that a policy's name takes, as a share of a phone's plot. */
const NAME = { width: 0.17, height: 14 / HEIGHT };
const MIN_COST = 0.01;
const MIN_SHARE = 0.0001;

/** A policy looks the same in every report. The colours run out at `knative`, which skips that of `auto`, its rival. */
const styleOf = (policy: PolicyName): SeriesStyle =>
  seriesStyle(EVERY_POLICY_NAME.indexOf(policy) + Number(policy === 'knative'));

/** Draws cost against unserved demand: a marker for each run, and a curve for each policy that was swept. */
export function curves(backtest: Backtest): Content {
  const { runs, sweep } = backtest;
  const fault = faultOf(backtest);
  const isSwept = sweep.length > 0;
  const policies = [...new Set([...runs, ...sweep].map((run) => run.policy))];
  const frontiers = policies.map((policy) => ({ policy, scores: frontierOf(sweep, policy), ...styleOf(policy) }));
  const all = [...runs.map((run) => run.score), ...frontiers.flatMap(({ scores }) => scores)];
  const tuned = frontiers.flatMap(({ scores }) => costAt(scores, COMPARED_AT) ?? []);
  const y = costAxis(all, [...tuned, ...runs.map((run) => run.score.cost)]);
  const x = unservedAxis(all.filter(({ cost }) => y.scale(cost) >= 0));
  const positionOf = ({ unserved, cost }: Score): Position => [x.scale(unserved), y.scale(cost)];
  const goal = x.scale(COMPARED_AT);
  const chart = plot(`Cost against the ${fault} share of demand, for each policy`, HEIGHT, {
    xTicks: x.ticks,
    yTicks: y.ticks,
    shapes: frontiers.map(({ scores, line }) => curve(scores.map(positionOf), line)),
    marks: [rule([goal, 0], [goal, 1], { stroke: COLOUR.axis }), runMarks(runs, positionOf)],
  });
  const key = legend(frontiers.map(({ policy, line, marker }) => [[isSwept && lineSample(line), marker], policy]));
  const hint = isSwept
    ? 'A curve joins the best settings of a policy; the extremes run off the chart.'
    : `Add --sweep to draw each policy over its whole range, and to compare them at the same ${fault} share.`;
  return html`<h2>Cost against ${fault} demand</h2>
    ${aside('Lower and further left is better. Markers are the runs in the table. ', hint)}
    <figure>${key}<small>Cost (log scale)</small>${chart}
    <figcaption class="aside" style="text-align:center">The ${fault} share of demand (log scale)</figcaption></figure>`;
}

/** A log axis has no zero, so a short linear part on its left leads down to zero. */
export function unservedAxis(scores: Score[]): Axis {
  const max = Math.min(1, 1.5 * Math.max(0.07, ...scores.map((score) => score.unserved)));
  const [linear, log] = [scaleLinear([0, MIN_SHARE], [0.03, 0.17]), scaleLog([MIN_SHARE, max], [0.17, 1])];
  const shares = [0, MIN_SHARE, 0.001, 0.01, 0.1, 1].filter((share) => share <= max);
  return axisOf((share) => (share < MIN_SHARE ? linear : log)(share), shares, formatShare);
}

/**
 * Serving the last request can cost a thousand times as much, so the axis ends soon after the `compared` costs.
 * It is a log axis, so that a policy at 60 times does not flatten those near 1.
 */
export function costAxis(scores: Score[], compared: number[]): Axis {
  const costs = scores.map((score) => Math.max(MIN_COST, score.cost));
  const low = Math.max(MIN_COST, 0.85 * Math.min(1, ...compared), Math.min(1, ...costs)) / 1.05;
  const high = 1.1 * Math.min(1.2 * Math.max(1, ...compared), Math.max(1, ...costs));
  const log = scaleLog([low, high], [0, 1]);
  const scale = (cost: number): number => log(Math.max(MIN_COST, cost));
  return axisOf(scale, logValues(low, high), (cost) => `${formatTick(cost)}×`);
}

/** Names each marker, and moves a name down until it covers no other. */
function runMarks(runs: Run[], positionOf: (score: Score) => Position): Content {
  const taken: Position[] = [];
  const isTaken = (x: number, y: number): boolean =>
    taken.some((other) => Math.abs(other[0] - x) <= NAME.width && Math.abs(other[1] - y) <= 0.99 * NAME.height);
  const costliestFirst = runs.toSorted((a, b) => b.score.cost - a.score.cost);
  const names = costliestFirst.map(({ policy, score }) => {
    let [x, y] = positionOf(score);
    while (isTaken(x, y)) y -= NAME.height;
    taken.push([x, y]);
    const side = x > 0.9 ? { dx: -9, 'text-anchor': 'end' } : { dx: 9 };
    const font = { fill: styleOf(policy).colour, 'font-size': 12, 'font-weight': 'bold' };
    return label([x, y], policy, { ...side, dy: -4, ...font, ...HALO });
  });
  return [names, costliestFirst.map(({ policy, score }) => pin(positionOf(score), styleOf(policy).marker))];
}
