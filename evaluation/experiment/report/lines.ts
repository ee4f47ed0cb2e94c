import { type LegendEntry, lineSample } from '../../backtest/report/chart/legend.ts';
import { type Content, tag } from '../../backtest/report/chart/markup.ts';
import { type Position, pin } from '../../backtest/report/chart/plot.ts';
import { seriesStyle } from '../../backtest/report/chart/series-style.ts';
import { hasFailed } from '../results/panels.ts';
import type { Label } from '../results/result.ts';
import type { Stats } from '../results/summary.ts';
import { type Canvas, type Drawing, type NamedSeries, PLOT_HEIGHT } from './drawing.ts';
import { clamp, cross, INTERVAL_KEY, interval, star } from './signs.ts';
import { swatch } from './slots.ts';

interface Vertex {
  at: number;
  stats: Stats;
  failed: number;
}

/** With more x values than this, intervals become a band and only a few points have markers. */
const MAX_MARKED = 24;
const MARKERS_WHEN_DENSE = 4;
const CROSS_PITCH = 12;
const BAND_KEY: LegendEntry = [swatch({ fill: '#555', 'fill-opacity': 0.18 }), '95% interval of the mean'];

export function lines(canvas: Canvas): Drawing {
  const { series, xs, y, width } = canvas;
  const dense = xs.length > MAX_MARKED;
  const path = (points: Position[]): string =>
    `M${points.map(([at, level]) => `${(at * width).toFixed(1)} ${((1 - clamp(level)) * PLOT_HEIGHT).toFixed(1)}`).join('L')}`;
  const meanOf = ({ at, stats }: Vertex): Position => [at, y.scale(stats.mean)];
  const band = (stretch: Vertex[]): string => {
    const edge = (end: 0 | 1): Position[] =>
      stretch.map(({ at, stats }) => [at, y.scale(stats.ci95?.[end] ?? stats.mean)]);
    return `${path([...edge(0), ...edge(1).reverse()])}z`;
  };
  const layers = series.map((one, index) => {
    const { colour, line, marker } = seriesStyle(one.look);
    const stretches = stretchesOf(one, canvas);
    const vertices = stretches.flat();
    const spread = vertices.some(({ stats }) => stats.ci95);
    // Staggered, so that the markers of lines that run together do not hide each other.
    const every = dense ? Math.ceil(vertices.length / MARKERS_WHEN_DENSE) : 1;
    const marked = vertices.filter((_, at) => at % every === Math.floor(((index + 0.5) / series.length) * every));
    const sized = dense ? tag('g', { transform: 'scale(.75)' }, marker) : marker;
    const stroke = { ...line, fill: 'none', 'stroke-linejoin': 'round', ...(dense && { 'stroke-width': 1.3 }) };
    return {
      spread,
      below: dense
        ? spread && tag('path', { d: stretches.map(band).join(''), fill: colour, 'fill-opacity': 0.14 })
        : vertices.map(({ at, stats }) => interval(at, stats, y, colour)),
      line: tag('path', { d: stretches.map((stretch) => path(stretch.map(meanOf))).join(''), ...stroke }),
      above: marked.map((vertex) => [pin(meanOf(vertex), sized), vertex.failed > 0 && star(meanOf(vertex), 5)]),
    };
  });
  return {
    marks: [(['below', 'line', 'above'] as const).map((part) => layers.map((layer) => layer[part])), failures(canvas)],
    sample: ({ look }) => [lineSample(seriesStyle(look).line), seriesStyle(look).marker],
    key: [...(layers.some(({ spread }) => spread) ? [dense ? BAND_KEY : INTERVAL_KEY] : []), ...failuresKey(series)],
  };
}

/** A line breaks at a point that failed. */
function stretchesOf({ points }: NamedSeries, { spec, x }: Canvas): Vertex[][] {
  const stretches: Vertex[][] = [[]];
  for (const [at, { metrics, failed }] of points) {
    const stats = metrics[spec.metrics[0] ?? ''];
    if (stats) stretches.at(-1)?.push({ at: x.place(at), stats, failed });
    else stretches.push([]);
  }
  return stretches.filter((stretch) => stretch.length > 0);
}

function failedAt({ points }: NamedSeries): Label[] {
  return [...points].filter(([, point]) => hasFailed(point)).map(([at]) => at);
}

/** Along the top, where none can be taken for a low value. */
function failures({ series, x }: Canvas): Content {
  const piled = new Map<Label, number>();
  return series.map((one) =>
    failedAt(one).map((at) => {
      const above = piled.get(at) ?? 0;
      piled.set(at, above + 1);
      return pin([x.place(at), 1 - (above * CROSS_PITCH) / PLOT_HEIGHT], cross(seriesStyle(one.look).colour));
    }),
  );
}

/** In words, since only its colour ties a cross to its series. */
function failuresKey(series: NamedSeries[]): LegendEntry[] {
  return series.flatMap((one): LegendEntry[] => {
    const places = failedAt(one).join(', ');
    return places ? [[cross(seriesStyle(one.look).colour), `${one.name || 'All runs'} failed at ${places}`]] : [];
  });
}
