import { type LegendEntry, lineSample } from '../../backtest/report/chart/legend.ts';
import { type Content, tag } from '../../backtest/report/chart/markup.ts';
import { type Point, pin } from '../../backtest/report/chart/plot.ts';
import { styleAmongMany } from '../../backtest/report/chart/series-style.ts';
import { hasFailed } from '../results/panels.ts';
import type { Stats } from '../results/stats.ts';
import { type Canvas, type Drawing, type NamedSeries, PLOT_HEIGHT } from './drawing.ts';
import { ALARM, clamp, cross, INTERVAL_KEY, interval, star } from './signs.ts';
import { swatch } from './slots.ts';

interface Vertex {
  at: number;
  stats: Stats;
  failed: number;
}

/** With more x values than this, intervals become a band and only a few points have markers. */
const MOST_MARKED = 24;
const MARKERS_WHEN_DENSE = 5;
const BAND_KEY: LegendEntry = [swatch({ fill: '#555', 'fill-opacity': 0.18 }), '95% interval of the mean'];

export function lines(canvas: Canvas): Drawing {
  const { series, xs, y, width } = canvas;
  const dense = xs.length > MOST_MARKED;
  const path = (points: Point[]): string =>
    `M${points.map(([at, level]) => `${(at * width).toFixed(1)} ${((1 - clamp(level)) * PLOT_HEIGHT).toFixed(1)}`).join('L')}`;
  const meanOf = ({ at, stats }: Vertex): Point => [at, y.scale(stats.mean)];
  const band = (stretch: Vertex[]): string => {
    const edge = (end: 0 | 1): Point[] =>
      stretch.map(({ at, stats }) => [at, y.scale(stats.ci95?.[end] ?? stats.mean)]);
    return `${path([...edge(0), ...edge(1).reverse()])}z`;
  };
  const layers = series.map((one, index) => {
    const { colour, line, marker } = styleAmongMany(one.look);
    const stretches = stretchesOf(one, canvas);
    const vertices = stretches.flat();
    const spread = vertices.some(({ stats }) => stats.ci95);
    // Staggered, so that the markers of lines that run together do not hide each other.
    const every = dense ? Math.ceil(vertices.length / MARKERS_WHEN_DENSE) : 1;
    const marked = vertices.filter((_, at) => at % every === Math.floor(((index + 0.5) / series.length) * every));
    const stroke = { ...line, fill: 'none', 'stroke-linejoin': 'round', ...(dense && { 'stroke-width': 1.3 }) };
    return {
      spread,
      below: dense
        ? spread && tag('path', { d: stretches.map(band).join(''), fill: colour, 'fill-opacity': 0.14 })
        : vertices.map(({ at, stats }) => interval(at, stats, y, colour)),
      line: tag('path', { d: stretches.map((stretch) => path(stretch.map(meanOf))).join(''), ...stroke }),
      above: marked.map((vertex) => [pin(meanOf(vertex), marker), vertex.failed > 0 && star(meanOf(vertex), 5)]),
    };
  });
  return {
    marks: [(['below', 'line', 'above'] as const).map((part) => layers.map((layer) => layer[part])), failures(canvas)],
    sample: ({ look }) => [lineSample(styleAmongMany(look).line), styleAmongMany(look).marker],
    key: layers.some(({ spread }) => spread) ? [dense ? BAND_KEY : INTERVAL_KEY] : [],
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

/** Along the top, where none can be taken for a low value: a cross, beside the marker of each series that failed. */
function failures({ series, xs, x }: Canvas): Content {
  return xs.map((at) => {
    const failed = series.filter(({ points }) => {
      const point = points.get(at);
      return point && hasFailed(point);
    });
    const markers = failed.map(({ look }, index) =>
      tag('g', { transform: `translate(0 ${13 * (index + 1)}) scale(.8)` }, styleAmongMany(look).marker),
    );
    return failed.length > 0 && pin([x.place(at), 1], [cross(ALARM), markers]);
  });
}
