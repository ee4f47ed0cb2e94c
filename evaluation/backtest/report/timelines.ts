import { scaleLinear } from 'd3-scale';
import { axisOf, roundValues, type Tick, timeAxis } from '../../charts/axis.ts';
import { formatNumber, formatShare, formatTime } from '../../charts/format.ts';
import { type Attributes, type Content, html, tag } from '../../charts/markup.ts';
import { aside } from '../../charts/page.ts';
import * as draw from '../../charts/plot.ts';
import { type Backtest, costText, faultOf, type Run, unservedText } from '../result.ts';
import { type ChartColumn, closeUps, columnsOf, mergeRows, type RowRange } from './columns.ts';

/** The charts of one range of rows share their axes, so that they can be compared by eye. */
interface TimelineAxes {
  xTicks: Tick[];
  /** The demand at the top of a chart. */
  top: number;
  /** The unserved share at the top of the strip under it. */
  topShare: number;
  /** The place where training ends. */
  trainingEnd: number;
  /** Whether a column stands for several rows. */
  isMerged: boolean;
  fault: string;
}

/** These differ in lightness as well as in hue. */
const PAINT = {
  demand: { fill: '#a3c4e0' },
  peak: { fill: '#d9e7f3' },
  capacity: { stroke: draw.COLOUR.ink, 'stroke-width': 1 },
  unserved: { fill: '#c93c00' },
  gap: { stroke: '#6b747d', 'stroke-width': 6, 'stroke-dasharray': '1.5 1.5' },
  training: { fill: '#6b747d', 'fill-opacity': 0.13 },
} satisfies Record<string, Attributes>;
const OFF_CHART = draw.path('M0 -5L3.5 1H-3.5z', { fill: draw.COLOUR.muted });
/** The axis ends at this multiple of the demand that nine columns in ten stay under. */
const MAX_HEADROOM = 2.5;
/** As a share of the strip's height, so that the smallest shortfall still shows. */
const MIN_BAR = 0.05;
const STARTUP_NOTE =
  'These charts count instances as soon as they are ordered. The scores wait until they are ready, so they show more unserved.';

const heightOf = ({ peak, capacity }: ChartColumn): number => Math.max(peak, capacity);

/** Draws each policy's capacity against the demand: over the whole trace, and then close up. */
export function timelines(backtest: Backtest): Content {
  const whole = { from: 0, to: backtest.trace.rows.length };
  const fault = faultOf(backtest);
  const unservedIn = (range: RowRange, run: Run): number => mergeRows(backtest, run, range).unserved;
  const hasStartup = backtest.runs.some((run) => run.score.unserved > unservedIn(whole, run) + 1e-6);
  return [
    html`<h2>Demand against capacity</h2>${hasStartup && html`<p>${STARTUP_NOTE}</p>`}`,
    section(backtest, whole, ({ score }) => `${unservedText(score.unserved)} ${fault}, cost ${costText(score.cost)}`),
    closeUps(backtest).map((range) => [
      html`<h2>${range.heading}, row by row</h2>`,
      section(backtest, range, (run) => `${unservedText(unservedIn(range, run))} ${fault} here`, 'panels'),
    ]),
  ];
}

export function rangeText({ trace, interval }: Backtest, { from, to }: RowRange): string {
  const start = trace.rows[from]?.time;
  if (start === undefined) return `Rows ${formatNumber(from + 1)} to ${formatNumber(to)}`;
  return `${formatTime(start)} to ${formatTime(start + (to - from) * interval * 1000)} UTC`;
}

function section(backtest: Backtest, range: RowRange, scoreText: (run: Run) => string, layout?: string): Content {
  const charts = backtest.runs.map((run) => ({ run, columns: columnsOf(backtest, run, range) }));
  const all = charts.flatMap((chart) => chart.columns);
  const axes = timelineAxes(backtest, range, all);
  const mean = axes.isMerged ? 'mean ' : '';
  const peak = formatNumber(Math.max(0, ...all.map((column) => column.peak)));
  const figures = charts.map(({ run, columns }) => {
    const capacity = Math.max(0, ...columns.map((column) => column.capacity));
    const offChart = capacity > axes.top && `; ${mean}capacity reaches ${formatNumber(capacity)}`;
    return html`<figure>
      <figcaption><b>${run.policy}</b> <small>${run.words}: ${scoreText(run)}${offChart}</small></figcaption>
      ${demandChart(run.policy, columns, axes)}${shortfallStrip(run.policy, columns, axes)}</figure>`;
  });
  return [
    aside(
      `${rangeText(backtest, range)}. Demand peaks at ${peak} per ${formatNumber(backtest.interval)} s. `,
      axes.isMerged &&
        `Each column stands for several rows. The strip under a chart is the share of their demand that was ${axes.fault}.`,
    ),
    draw.legend([
      [draw.areaSample(PAINT.demand), `${mean}demand`],
      axes.isMerged && [draw.areaSample(PAINT.peak), 'peak demand'],
      [draw.lineSample(PAINT.capacity), `${mean}capacity`],
      [draw.areaSample(PAINT.unserved), axes.fault],
      axes.trainingEnd > 0 && [draw.areaSample(PAINT.training), 'training rows'],
      all.some(({ gaps }) => gaps > 0) && [draw.lineSample(PAINT.gap), 'gap in the trace'],
      all.some((column) => heightOf(column) > axes.top) && [OFF_CHART, 'off the chart'],
    ]),
    tag('div', { class: layout }, figures),
  ];
}

export function timelineAxes(backtest: Backtest, { from, to }: RowRange, columns: ChartColumn[]): TimelineAxes {
  const quantile = (key: 'peak' | 'unserved', share: number): number => {
    const values = columns.map((column) => column[key]).filter((value) => value > 0);
    return values.sort((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? 0;
  };
  const highest = Math.max(backtest.capacity, ...columns.map(heightOf));
  const limit = MAX_HEADROOM * Math.max(backtest.capacity, quantile('peak', 0.9));
  const shares = scaleLinear([0, quantile('unserved', 0.95) || 1], [0, 1]).nice(1);
  // Without times, the axis counts rows from 1, and a row's number stands under its middle.
  const rows = scaleLinear([from + 0.5, to + 0.5], [0, 1]);
  const start = backtest.trace.rows[from]?.time;
  const { ticks } =
    start === undefined
      ? axisOf(rows, roundValues(rows).filter(Number.isInteger), formatNumber)
      : timeAxis(start, start + (to - from) * backtest.interval * 1000);
  return {
    xTicks: ticks,
    // Cutting off what nearly fits would gain little.
    top: 1.05 * (highest < 1.3 * limit ? highest : limit),
    topShare: shares.invert(1),
    trainingEnd: Math.min(1, (backtest.firstScored - from) / (to - from)),
    isMerged: columns.some(({ known, gaps }) => known + gaps > 1),
    fault: faultOf(backtest),
  };
}

function demandChart(policy: string, columns: ChartColumn[], axes: TimelineAxes): Content {
  const { top, isMerged, trainingEnd } = axes;
  const y = scaleLinear([0, top], [0, 1]);
  const known = columns.filter((column) => column.known > 0);
  const short = known.filter((column) => column.unserved > 0);
  const gaps = columns.filter((column) => column.gaps > 0);
  const tall = known.filter((column) => heightOf(column) > top);
  // At most 50 marks across, so that they do not run together.
  const marked = [...Map.groupBy(tall, ({ left }) => Math.floor(left * 50)).values()].flatMap(([first]) => first ?? []);
  return draw.plot(`Demand against the capacity of ${policy}`, 130, {
    xTicks: axes.xTicks.map((tick) => ({ ...tick, label: '' })),
    yTicks: axisOf(y, roundValues(y)).ticks,
    shapes: [
      isMerged && draw.bars(known, ({ peak }) => [0, y(peak)], PAINT.peak),
      draw.bars(known, ({ demand }) => [0, y(demand)], PAINT.demand),
      !isMerged && draw.bars(short, ({ unserved, demand }) => [y(demand * (1 - unserved)), y(demand)], PAINT.unserved),
      draw.steps(known, ({ capacity }) => y(capacity), PAINT.capacity),
      draw.steps(gaps, () => 0.03, PAINT.gap),
    ],
    marks: [
      trainingShade(axes, 'training'),
      trainingEnd > 0 && draw.rule([trainingEnd, 0], [trainingEnd, 1], { stroke: '#6b747d', 'stroke-dasharray': 3 }),
      marked.map(({ left, right }) => draw.pin([(left + right) / 2, 1], OFF_CHART)),
    ],
  });
}

function shortfallStrip(policy: string, columns: ChartColumn[], axes: TimelineAxes): Content {
  const short = columns.filter((column) => column.unserved > 0);
  return draw.plot(`The share of demand that ${policy} leaves ${axes.fault}`, 38, {
    xTicks: axes.xTicks,
    yTicks: [{ place: 1, label: `${formatShare(axes.topShare)}${axes.topShare < 1 ? '+' : ''}` }],
    shapes: draw.bars(short, ({ unserved }) => [0, Math.max(MIN_BAR, unserved / axes.topShare)], PAINT.unserved),
    marks: trainingShade(axes, 'not scored'),
  });
}

function trainingShade({ trainingEnd }: TimelineAxes, text: string): Content {
  return [
    trainingEnd > 0 && draw.rectangle({ left: 0, right: trainingEnd }, 0, 1, PAINT.training),
    trainingEnd > 0.2 && draw.label([0, 1], text, { dx: 4, dy: 12, ...draw.HALO }),
  ];
}
