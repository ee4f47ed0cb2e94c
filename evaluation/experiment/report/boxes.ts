import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import { type Markup, tag } from '../../backtest/report/chart/markup.ts';
import { pin, rectangle, rule } from '../../backtest/report/chart/plot.ts';
import { seriesStyle } from '../../backtest/report/chart/series-style.ts';
import type { Stats } from '../results/summary.ts';
import { type Canvas, type Drawing, INK } from './drawing.ts';
import { cap, star } from './signs.ts';
import { fills, inSlots, swatch } from './slots.ts';

const MEDIAN = { stroke: INK, 'stroke-width': 1.6 };

/** Tukey's: they end at the furthest values within 1.5 interquartile ranges of the box. */
export function whiskersOf(values: number[], { q1, q3 }: Stats): { low: number; high: number; outliers: number[] } {
  const reach = 1.5 * (q3 - q1);
  const isNear = (value: number): boolean => value >= q1 - reach && value <= q3 + reach;
  const near = values.filter(isNear);
  return { low: Math.min(q1, ...near), high: Math.max(q3, ...near), outliers: values.filter((one) => !isNear(one)) };
}

export function boxes(canvas: Canvas): Drawing {
  const { spec, y, series } = canvas;
  const metric = spec.metrics[0] ?? '';
  const fill = fills(canvas, [0.25]);
  const marks = inSlots(canvas, ({ left, right, middle, point, look }) => {
    const stats = point.metrics[metric];
    if (!stats) return false;
    const { low, high, outliers } = whiskersOf(point.samples.get(metric) ?? [], stats);
    const { colour } = seriesStyle(look);
    return [
      rule([middle, y.scale(low)], [middle, y.scale(high)], { stroke: colour }),
      [low, high].map((end) => cap([middle, y.scale(end)], colour)),
      rectangle([left, y.scale(stats.q1)], [right, y.scale(stats.q3)], fill.of(look)),
      rule([left, y.scale(stats.median)], [right, y.scale(stats.median)], MEDIAN),
      outliers.map((value) => pin([middle, y.scale(value)], outlier(colour))),
      pin([middle, y.scale(stats.mean)], meanMarker(look)),
      point.failed > 0 && star([middle, y.scale(stats.max)], 2),
    ];
  });
  const key: LegendEntry[] = [
    [series.slice(0, 3).map(({ look }, at, shown) => spread(meanMarker(look), at, shown.length)), 'Mean'],
    [tag('path', { d: 'M-9 0h18', ...MEDIAN }), 'Median'],
    [outlier(INK), 'Outlier'],
  ];
  return { marks: [fill.definitions, marks], sample: ({ look }) => [swatch(fill.of(look)), meanMarker(look)], key };
}

/** The series' own marker, since a box of steady runs is too flat to show its pattern. */
function meanMarker(look: number): Markup {
  return tag('g', { transform: 'scale(.7)' }, seriesStyle(look).marker);
}

function spread(marker: Markup, index: number, count: number): Markup {
  return tag('g', { transform: `translate(${10 * index - 5 * (count - 1)})` }, marker);
}

function outlier(colour: string): Markup {
  return tag('circle', { r: 2, fill: 'none', stroke: colour });
}
