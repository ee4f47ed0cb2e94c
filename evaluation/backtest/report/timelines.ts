import type { Backtest, Run } from '../result.ts';
import { formatNumber } from './chart/format.ts';
import { areaSample, legend, lineSample } from './chart/legend.ts';
import { type Content, tag } from './chart/markup.ts';
import { closeUps } from './close-ups.ts';
import { type ChartColumn, columnsOf, merge, type RowRange } from './columns.ts';
import { type TimelineAxes, timelineAxes } from './timeline-axes.ts';
import { demandChart, OFF_CHART, PAINT, shortfallStrip } from './timeline-chart.ts';
import { costWords, stretchWords, unservedWords } from './words.ts';

export function timelines(backtest: Backtest): Content {
  const whole = { from: 0, to: backtest.trace.rows.length };
  // A start-up delay parts the instances that are ordered from those that are ready.
  const isLate = backtest.runs.some((run) => run.score.unserved > merge(backtest, run, whole).unserved + 1e-6);
  const overall = ({ score }: Run): string =>
    `${unservedWords(score.unserved)} unserved, cost ${costWords(score.cost)}`;
  return [
    tag('h2', {}, 'Demand against capacity'),
    isLate &&
      tag(
        'p',
        {},
        'These charts count instances as soon as they are ordered. The scores wait until they are ready, so they show more unserved.',
      ),
    section(backtest, whole, overall),
    closeUps(backtest).map((stretch) => [
      tag('h2', {}, `${stretch.heading}, row by row`),
      section(
        backtest,
        stretch,
        (run) => `${unservedWords(merge(backtest, run, stretch).unserved)} unserved here`,
        'panels',
      ),
    ]),
  ];
}

function section(backtest: Backtest, stretch: RowRange, result: (run: Run) => string, layout?: string): Content {
  const charts = backtest.runs.map((run) => ({ run, columns: columnsOf(backtest, run, stretch) }));
  const all = charts.flatMap((chart) => chart.columns);
  const axes = timelineAxes(backtest, stretch, all);
  const peak = Math.max(0, ...all.map((column) => column.peak));
  const figures = charts.map(({ run, columns }) =>
    tag(
      'figure',
      {},
      tag(
        'figcaption',
        {},
        tag('b', {}, run.policy),
        ' ',
        tag('small', {}, `${run.words}: ${result(run)}`, offChartWords(columns, axes)),
      ),
      demandChart(run.policy, columns, axes),
      shortfallStrip(run.policy, columns, axes),
    ),
  );
  return [
    tag(
      'p',
      { class: 'aside' },
      `${stretchWords(backtest, stretch)}. Demand peaks at ${formatNumber(peak)} per ${formatNumber(backtest.interval)} s. `,
      axes.thinned &&
        'Each column stands for several rows. The strip under a chart is the share of their demand that went unserved.',
    ),
    key(all, axes),
    tag('div', { class: layout }, figures),
  ];
}

function offChartWords(columns: ChartColumn[], { top, thinned }: TimelineAxes): Content {
  const capacity = Math.max(0, ...columns.map((column) => column.capacity));
  return capacity > top && `; ${thinned ? 'mean ' : ''}capacity reaches ${formatNumber(capacity)}`;
}

function key(columns: ChartColumn[], { thinned, trained, top }: TimelineAxes): Content {
  return legend([
    [areaSample(PAINT.demand), thinned ? 'mean demand' : 'demand'],
    thinned && [areaSample(PAINT.peak), 'peak demand'],
    [lineSample(PAINT.capacity), thinned ? 'mean capacity' : 'capacity'],
    [areaSample(PAINT.unserved), 'unserved'],
    trained > 0 && [areaSample(PAINT.training), 'training rows'],
    columns.some(({ gaps }) => gaps > 0) && [lineSample(PAINT.gap), 'gap in the trace'],
    columns.some(({ peak, capacity }) => Math.max(peak, capacity) > top) && [OFF_CHART, 'off the chart'],
  ]);
}
