import { formatShare } from './chart/format.ts';
import { type Attributes, type Content, tag } from './chart/markup.ts';
import { HALO, label, pin, plot, rule } from './chart/plot.ts';
import { bars, steps } from './chart/shapes.ts';
import type { ChartColumn } from './columns.ts';
import type { TimelineAxes } from './timeline-axes.ts';

/** They differ in lightness as well as hue. */
export const PAINT = {
  demand: { fill: '#a3c4e0' },
  peak: { fill: '#d9e7f3' },
  capacity: { stroke: '#1c2228', 'stroke-width': 1 },
  unserved: { fill: '#c93c00' },
  gap: { stroke: '#6b747d', 'stroke-width': 6, 'stroke-dasharray': '1.5 1.5' },
  training: { fill: '#6b747d', 'fill-opacity': 0.13 },
} satisfies Record<string, Attributes>;

export const OFF_CHART = tag('path', { d: 'M0 -5L3.5 1H-3.5z', fill: '#525c66' });

/** Of the strip's height: the least shortfall still shows. */
const MIN_BAR = 0.05;

export function demandChart(name: string, columns: ChartColumn[], axes: TimelineAxes): Content {
  const { top, thinned, trained } = axes;
  const known = columns.filter((column) => column.known > 0);
  const area = (level: 'peak' | 'demand'): Content =>
    bars(
      known.map((column) => ({ ...column, bottom: 0, top: column[level] / top })),
      PAINT[level],
    );
  const short = known
    .filter((column) => column.unserved > 0)
    .map((column) => ({ ...column, bottom: column.capacity / top, top: column.demand / top }));
  const gaps = columns.filter((column) => column.gaps > 0).map((column) => ({ ...column, level: 0.03 }));
  return plot({
    description: `Demand against the capacity of ${name}`,
    height: 130,
    xTicks: axes.xTicks.map((tick) => ({ ...tick, label: '' })),
    yTicks: axes.yTicks,
    shapes: [
      thinned && area('peak'),
      area('demand'),
      !thinned && bars(short, PAINT.unserved),
      steps(
        known.map((column) => ({ ...column, level: column.capacity / top })),
        PAINT.capacity,
      ),
      gaps.length > 0 && steps(gaps, PAINT.gap),
      trainingShade(axes),
    ],
    marks: [
      trained > 0.2 && label([0, 1], 'training', { dx: 4, dy: 12, ...HALO }),
      trained > 0 && rule([trained, 0], [trained, 1], { stroke: '#6b747d', 'stroke-dasharray': '3 3' }),
      offChartMarks(known, top),
    ],
  });
}

export function shortfallStrip(name: string, columns: ChartColumn[], axes: TimelineAxes): Content {
  const short = columns
    .filter((column) => column.unserved > 0)
    .map((column) => ({ ...column, bottom: 0, top: Math.max(MIN_BAR, column.unserved / axes.topShare) }));
  return plot({
    description: `The share of demand that ${name} leaves unserved`,
    height: 38,
    xTicks: axes.xTicks,
    yTicks: [{ place: 1, label: `${formatShare(axes.topShare)}${axes.topShare < 1 ? '+' : ''}` }],
    shapes: [trainingShade(axes), bars(short, PAINT.unserved)],
    marks: axes.trained > 0.2 && label([0, 1], 'not scored', { dx: 4, dy: 12, ...HALO }),
  });
}

function trainingShade({ trained }: TimelineAxes): Content {
  return trained > 0 && bars([{ left: 0, right: trained, bottom: 0, top: 1 }], PAINT.training);
}

function offChartMarks(columns: ChartColumn[], top: number): Content {
  const over = columns.filter(({ peak, capacity }) => Math.max(peak, capacity) > top);
  const spaced = Map.groupBy(over, ({ left }) => Math.floor(left * 50));
  return [...spaced.values()].map(([first]) => first && pin([(first.left + first.right) / 2, 1], OFF_CHART));
}
