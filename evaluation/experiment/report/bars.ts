import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import { rectangle } from '../../backtest/report/chart/plot.ts';
import { titleOf } from '../results/quantities.ts';
import type { Canvas, Drawing } from './drawing.ts';
import { INTERVAL_KEY, interval, star } from './signs.ts';
import { fills, inSlots, swatch } from './slots.ts';

const LIGHTEST = 0.22;

export function bars(canvas: Canvas): Drawing {
  const { spec, y } = canvas;
  const fill = fills(canvas, [0.85]);
  const key = new Set<LegendEntry>();
  const marks = inSlots(canvas, ({ left, right, middle, point, look }) => {
    const stats = point.metrics[spec.metrics[0] ?? ''];
    if (stats?.ci95) key.add(INTERVAL_KEY);
    return (
      stats && [
        rectangle([left, y.scale(0)], [right, y.scale(stats.mean)], fill.of(look)),
        interval(middle, stats, y),
        point.failed > 0 && star([middle, y.scale(stats.ci95?.[1] ?? stats.mean)]),
      ]
    );
  });
  return { marks: [fill.definitions, marks], sample: ({ look }) => swatch(fill.of(look)), key: [...key] };
}

/** The first metric is lightest, at the bottom. */
export function stacked(canvas: Canvas): Drawing {
  const { spec, y, quantities } = canvas;
  const last = spec.metrics.length - 1;
  const strengths = spec.metrics.map((_, index) => (last ? LIGHTEST + ((1 - LIGHTEST) * index) / last : 1));
  const fill = fills(canvas, strengths);
  const marks = inSlots(canvas, ({ left, right, middle, point, look }) => {
    let total = 0;
    const parts = spec.metrics.map((metric, shade) => {
      const stats = point.metrics[metric];
      if (!stats) return false;
      total += stats.mean;
      return rectangle([left, y.scale(total - stats.mean)], [right, y.scale(total)], fill.of(look, shade));
    });
    return [parts, point.failed > 0 && star([middle, y.scale(total)])];
  });
  const key = spec.metrics.map((metric, shade): LegendEntry => {
    const tone = shade === last ? ' (dark)' : shade === 0 ? ' (light)' : '';
    const grey = swatch({ fill: '#555', stroke: '#555', 'fill-opacity': strengths[shade] });
    return [grey, titleOf(metric, quantities) + tone];
  });
  return { marks: [fill.definitions, marks], sample: ({ look }) => swatch(fill.of(look, last)), key };
}
