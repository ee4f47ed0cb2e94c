import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import { type Content, type Markup, tag } from '../../backtest/report/chart/markup.ts';
import { HALO, label, type Position, pin, rule } from '../../backtest/report/chart/plot.ts';
import { hasFailed } from '../results/panels.ts';
import type { Stats } from '../results/summary.ts';
import type { YAxis } from './axes.ts';
import { type Canvas, INK } from './drawing.ts';

export const ALARM = '#b3261e';

const STAR = { fill: ALARM, 'font-size': 18, 'font-weight': 'bold', 'text-anchor': 'middle' };

export const INTERVAL_KEY: LegendEntry = [
  tag('path', { d: 'M-3 -6h6M0 -6v12M-3 6h6', stroke: INK }),
  'Mean, with 95% interval',
];

export function clamp(place: number): number {
  return Math.min(1, Math.max(0, place));
}

/** An end that lies beyond the axis has no cap. */
export function interval(x: number, { ci95 }: Stats, y: YAxis, colour = INK): Content {
  if (!ci95) return false;
  const [low, high] = [y.scale(ci95[0]), y.scale(ci95[1])];
  const stem = (stroke: string, width: number): Markup =>
    rule([x, clamp(low)], [x, clamp(high)], { stroke, 'stroke-width': width });
  const caps = [low, high].map((end) => end === clamp(end) && cap([x, end], colour));
  return [colour === INK && stem('#fff', 3), stem(colour, 1.2), caps];
}

export function cap(point: Position, colour: string): Markup {
  return pin(point, tag('path', { d: 'M-3 0h6', stroke: colour, 'stroke-width': 1.2 }));
}

export function cross(colour: string): Markup {
  return tag('path', { d: 'M-4.5 -4.5l9 9m0 -9l-9 9', stroke: colour, 'stroke-width': 2.2 });
}

/** Stands where the bar or box would have. */
export function failedMark(x: number, name: string): Markup {
  const word = tag('text', { transform: 'rotate(-90)', x: 19, y: 4, fill: ALARM, ...HALO }, 'failed');
  return pin([x, 0], [tag('title', {}, name), tag('g', { transform: 'translate(0 -9)' }, cross(ALARM)), word]);
}

/** Above a point that rests on fewer runs than were made. */
export function star([x, y]: Position, lift = 0): Markup {
  return label([x, clamp(y)], '*', { ...STAR, ...HALO, dy: 2 - lift });
}

export function failureKey({ spec, series }: Canvas): LegendEntry[] {
  const points = series.flatMap((one) => [...one.points.values()]);
  const entries: (LegendEntry | false)[] = [
    spec.kind !== 'lines' && points.some(hasFailed) && [cross(ALARM), 'All runs failed'],
    points.some((point) => point.failed > 0 && !hasFailed(point)) && [
      tag('text', { ...STAR, y: 9 }, '*'),
      'Some runs failed',
    ],
  ];
  return entries.filter((entry) => entry !== false);
}
