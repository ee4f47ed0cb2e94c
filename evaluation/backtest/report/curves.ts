import {
  type Backtest,
  COMPARED_AT,
  costAt,
  EVERY_POLICY_NAME,
  frontierOf,
  type PolicyName,
  type Run,
  type Score,
} from '../result.ts';
import { legend, lineSample } from './chart/legend.ts';
import { type Content, tag } from './chart/markup.ts';
import { HALO, label, type Position, pin, plot, rule } from './chart/plot.ts';
import { type SeriesStyle, seriesStyle } from './chart/series-style.ts';
import { line } from './chart/shapes.ts';
import { costAxis, unservedAxis } from './curve-axes.ts';

const HEIGHT = 360;
const LABEL_HEIGHT = 14 / HEIGHT;
/** Of a phone's plot. */
const LABEL_WIDTH = 0.17;

export function curves({ runs, sweep }: Backtest): Content {
  const policies = [...new Set([...runs, ...sweep].map((run) => run.policy))];
  const frontiers = policies.map((policy) => ({ policy, scores: frontierOf(sweep, policy) }));
  const marked = runs.map((run) => run.score);
  const all = [...marked, ...frontiers.flatMap(({ scores }) => scores)];
  const tuned = frontiers.flatMap(({ scores }) => costAt(scores, COMPARED_AT) ?? []);
  const y = costAxis(all, [...tuned, ...marked.map((score) => score.cost)]);
  const x = unservedAxis(all.filter(({ cost }) => y.scale(cost) >= 0));
  const pointOf = ({ unserved, cost }: Score): Position => [x.scale(unserved), y.scale(cost)];
  const goal = x.scale(COMPARED_AT);
  const chart = plot({
    description: 'Cost against the share of demand left unserved, for each policy',
    height: HEIGHT,
    xTicks: x.ticks,
    yTicks: y.ticks,
    shapes: frontiers.map(({ policy, scores }) => scores.length > 0 && line(scores.map(pointOf), styleOf(policy).line)),
    marks: [rule([goal, 0], [goal, 1], { stroke: '#8b949e' }), runMarks(runs, pointOf)],
  });
  return [
    tag('h2', {}, 'Cost against unserved demand'),
    tag(
      'p',
      { class: 'aside' },
      'Lower and further left is better. Markers are the runs in the table. ',
      sweep.length > 0
        ? 'A curve joins the best settings of a policy; the extremes run off the chart.'
        : 'Add --sweep to draw each policy over its whole range, and to compare them at the same unserved share.',
    ),
    tag(
      'figure',
      {},
      legend(
        policies.map((policy) => [
          [sweep.length > 0 && lineSample(styleOf(policy).line), styleOf(policy).marker],
          policy,
        ]),
      ),
      tag('small', {}, 'Cost (log scale)'),
      chart,
      tag('figcaption', { class: 'aside', style: 'text-align:center' }, 'Unserved share of demand (log scale)'),
    ),
  ];
}

/** A policy looks the same in every report. */
function styleOf(policy: PolicyName): SeriesStyle {
  return seriesStyle(EVERY_POLICY_NAME.indexOf(policy));
}

function runMarks(runs: Run[], pointOf: (score: Score) => Position): Content {
  const taken: Position[] = [];
  const placed = runs
    .toSorted((a, b) => b.score.cost - a.score.cost)
    .map(({ policy, score }) => {
      const [x, y] = pointOf(score);
      const isFree = (level: number): boolean =>
        taken.every(
          (other) => Math.abs(other[0] - x) > LABEL_WIDTH || Math.abs(other[1] - level) > 0.99 * LABEL_HEIGHT,
        );
      let level = y;
      while (!isFree(level)) level -= LABEL_HEIGHT;
      taken.push([x, level]);
      const { colour, marker } = styleOf(policy);
      const side = x > 0.9 ? { dx: -9, 'text-anchor': 'end' } : { dx: 9 };
      const style = { ...side, dy: -4, fill: colour, 'font-size': 12, 'font-weight': 'bold', ...HALO };
      return { marker: pin([x, y], marker), name: label([x, level], policy, style) };
    });
  return [placed.map(({ name }) => name), placed.map(({ marker }) => marker)];
}
