import type { Scale } from '../../charts/axis.ts';
import { PLOT_HEIGHT } from '../../charts/figure.ts';
import { type Attributes, type Content, type Markup, tag } from '../../charts/markup.ts';
import type { Extent, LegendEntry, Position } from '../../charts/plot.ts';
import * as draw from '../../charts/plot.ts';
import { hatching, seriesStyle } from '../../charts/series-style.ts';
import { hasFailed, type PanelSeries } from '../results/panels.ts';
import { titleOf } from '../results/quantities.ts';
import type { FigureSpec, Label, Quantities } from '../results/result.ts';
import type { SampledPoint, Stats } from '../results/summary.ts';
import type { XAxis } from './axes.ts';

/** What each kind of figure is drawn from. */
export interface FigureData {
  /** Unique in the report, which holds the fill patterns of many figures. */
  id: string;
  spec: FigureSpec;
  quantities: Quantities;
  /** `style` is the number that chooses a series' colour, dashes, marker and pattern. */
  series: (PanelSeries<SampledPoint> & { name: string; style: number })[];
  xs: Label[];
  x: XAxis;
  y: Scale;
  /** The plot's width, in pixels. */
  width: number;
}

interface Drawing {
  marks: Content;
  /** Draws a series as the legend shows it. */
  sample(style: number): Content;
  /** Explains the figure's other symbols. */
  key: (LegendEntry | false)[];
}

const { ink, alarm } = draw.COLOUR;
const STAR = { fill: alarm, 'font-size': 18, 'font-weight': 'bold', 'text-anchor': 'middle' };
const MEDIAN = { stroke: ink, 'stroke-width': 1.6 };
const INTERVAL_KEY: LegendEntry = [draw.path('M-3 -6h6M0 -6v12M-3 6h6', { stroke: ink }), 'Mean, with 95% interval'];
const BAND_KEY: LegendEntry = [draw.areaSample({ fill: '#555', 'fill-opacity': 0.18 }), '95% interval of the mean'];
export const STAR_KEY: LegendEntry = [tag('text', { ...STAR, y: 9 }, '*'), 'Some runs failed'];

/** The bars at one x fill at most this share of its room. The other two are in pixels. */
const BAR = { groupShare: 0.82, maxWidth: 44, gap: 2.5 };
const LIGHTEST_SHADE = 0.22;
/** With more x values than this, a line's intervals become a band, and only a few points get markers. */
const DENSE = { above: 24, markers: 4 };
const CROSS_SPACING = 12 / PLOT_HEIGHT;

export const cross = (stroke: string): Markup => draw.path('M-4.5 -4.5l9 9m0 -9l-9 9', { stroke, 'stroke-width': 2.2 });
const cap = (at: Position, stroke: string): Markup =>
  draw.pin(at, draw.path('M-3 0h6', { stroke, 'stroke-width': 1.2 }));
const outlier = (stroke: string): Markup => tag('circle', { r: 2, fill: 'none', stroke });
const transformed = (transform: string, content: Content): Markup => tag('g', { transform }, content);
const clamp = (place: number): number => Math.min(1, Math.max(0, place));

/** Stands above a point that rests on fewer runs than were made. */
function star({ failed }: SampledPoint, [x, y]: Position, lift = 0): Content {
  return failed > 0 && draw.label([x, clamp(y)], '*', { ...STAR, ...draw.HALO, dy: 2 - lift });
}

/** Draws a confidence interval. An end that lies beyond the axis gets no cap. */
function errorBar(x: number, { ci95 }: Stats, y: Scale, colour = ink): Content {
  if (!ci95) return false;
  const [low, high] = [y(ci95[0]), y(ci95[1])];
  const stem = (stroke: string, width: number): Markup =>
    draw.rule([x, clamp(low)], [x, clamp(high)], { stroke, 'stroke-width': width });
  const caps = [low, high].map((end) => end === clamp(end) && cap([x, end], colour));
  return [colour === ink && stem('#fff', 3), stem(colour, 1.2), caps];
}

function fillOf({ id }: FigureData, style: number, shade = 0): Attributes {
  return { fill: `url(#fill-${id}-${style}-${shade})`, stroke: seriesStyle(style).colour };
}

type Slot = Extent & { middle: number; point: SampledPoint; style: number };

/** Stands the series side by side at each x, and defines their fills in each of the `shades`. */
function sideBySide(
  { id, series, xs, x, width }: FigureData,
  shades: number[],
  mark: (slot: Slot) => Content,
): Content {
  const pitch = Math.min(BAR.groupShare / xs.length / series.length, BAR.maxWidth / width);
  const half = (pitch - BAR.gap / width) / 2;
  const word = tag('text', { transform: 'rotate(-90)', x: 19, y: 4, fill: alarm, ...draw.HALO }, 'failed');
  return series.map(({ points, style, name }, index) => {
    const patterns = shades.map((strength, shade) => hatching(`fill-${id}-${style}-${shade}`, style, strength));
    const marks = [...points].map(([at, point]) => {
      const middle = x.place(at) + (index - (series.length - 1) / 2) * pitch;
      if (!hasFailed(point)) return mark({ left: middle - half, right: middle + half, middle, point, style });
      return draw.pin([middle, 0], [tag('title', {}, name), transformed('translate(0 -9)', cross(alarm)), word]);
    });
    return [tag('defs', {}, patterns), marks];
  });
}

export function bars(data: FigureData): Drawing {
  const { spec, y } = data;
  let hasIntervals = false;
  const marks = sideBySide(data, [0.85], ({ middle, point, style, ...extent }) => {
    const stats = point.metrics[spec.metrics[0] ?? ''];
    if (!stats) return false;
    hasIntervals ||= stats.ci95 !== null;
    const bar = draw.rectangle(extent, y(0), y(stats.mean), fillOf(data, style));
    return [bar, errorBar(middle, stats, y), star(point, [middle, y(stats.ci95?.[1] ?? stats.mean)])];
  });
  return { marks, sample: (style) => draw.areaSample(fillOf(data, style)), key: [hasIntervals && INTERVAL_KEY] };
}

/** The first metric is at the bottom, in the lightest shade. */
export function stacked(data: FigureData): Drawing {
  const { spec, y, quantities } = data;
  const last = spec.metrics.length - 1;
  const shades = spec.metrics.map((_, index) => (last ? LIGHTEST_SHADE + ((1 - LIGHTEST_SHADE) * index) / last : 1));
  const marks = sideBySide(data, shades, ({ middle, point, style, ...extent }) => {
    let total = 0;
    const parts = spec.metrics.map((metric, shade) => {
      const stats = point.metrics[metric];
      total += stats?.mean ?? 0;
      return stats && draw.rectangle(extent, y(total - stats.mean), y(total), fillOf(data, style, shade));
    });
    return [parts, star(point, [middle, y(total)])];
  });
  const key = spec.metrics.map((metric, shade): LegendEntry => {
    const grey = draw.areaSample({ fill: '#555', stroke: '#555', 'fill-opacity': shades[shade] });
    return [grey, titleOf(metric, quantities) + (shade === last ? ' (dark)' : shade === 0 ? ' (light)' : '')];
  });
  return { marks, sample: (style) => draw.areaSample(fillOf(data, style, last)), key };
}

/** Returns Tukey's whiskers, which end at the furthest values within 1.5 interquartile ranges of the box. */
export function whiskersOf(values: number[], { q1, q3 }: Stats): { low: number; high: number; outliers: number[] } {
  const reach = 1.5 * (q3 - q1);
  const isNear = (value: number): boolean => value >= q1 - reach && value <= q3 + reach;
  const near = values.filter(isNear);
  return { low: Math.min(q1, ...near), high: Math.max(q3, ...near), outliers: values.filter((one) => !isNear(one)) };
}

export function boxes(data: FigureData): Drawing {
  const { spec, y, series } = data;
  const metric = spec.metrics[0] ?? '';
  // The mean gets its series' marker, because a box of steady runs is too flat to show its pattern.
  const meanMarker = (style: number): Markup => transformed('scale(.7)', seriesStyle(style).marker);
  const marks = sideBySide(data, [0.25], ({ left, right, middle, point, style }) => {
    const stats = point.metrics[metric];
    if (!stats) return false;
    const { low, high, outliers } = whiskersOf(point.samples.get(metric) ?? [], stats);
    const { colour } = seriesStyle(style);
    const at = (value: number): Position => [middle, y(value)];
    return [
      [draw.rule(at(low), at(high), { stroke: colour }), cap(at(low), colour), cap(at(high), colour)],
      draw.rectangle({ left, right }, y(stats.q1), y(stats.q3), fillOf(data, style)),
      draw.rule([left, y(stats.median)], [right, y(stats.median)], MEDIAN),
      outliers.map((value) => draw.pin(at(value), outlier(colour))),
      draw.pin(at(stats.mean), meanMarker(style)),
      star(point, at(stats.max), 2),
    ];
  });
  const shown = series.slice(0, 3).map(({ style }) => meanMarker(style));
  const key: LegendEntry[] = [
    [shown.map((marker, index) => transformed(`translate(${10 * index - 5 * (shown.length - 1)})`, marker)), 'Mean'],
    [draw.path('M-9 0h18', MEDIAN), 'Median'],
    [outlier(ink), 'Outlier'],
  ];
  return { marks, sample: (style) => [draw.areaSample(fillOf(data, style)), meanMarker(style)], key };
}

type Vertex = { at: Position; stats: Stats; point: SampledPoint };

export function lines(data: FigureData): Drawing {
  const { spec, series, xs, x, y, width } = data;
  const isDense = xs.length > DENSE.above;
  const through = (positions: Position[]): string => draw.polyline(positions, width, PLOT_HEIGHT);
  const edge = (segment: Vertex[], end: 0 | 1): Position[] =>
    segment.map(({ at, stats }) => [at[0], clamp(y(stats.ci95?.[end] ?? stats.mean))]);
  const band = (segment: Vertex[]): string => `${through([...edge(segment, 0), ...edge(segment, 1).reverse()])}z`;

  const layers = series.map(({ points, style }, index) => {
    const { colour, line, marker } = seriesStyle(style);
    // The line breaks at a point that failed.
    const segments: Vertex[][] = [[]];
    for (const [label, point] of points) {
      const stats = point.metrics[spec.metrics[0] ?? ''];
      if (stats) segments.at(-1)?.push({ at: [x.place(label), y(stats.mean)], stats, point });
      else segments.push([]);
    }
    const vertices = segments.flat();
    const hasIntervals = vertices.some(({ stats }) => stats.ci95);
    const bands = segments.filter((segment) => segment.length > 0).map(band);
    const intervals = isDense
      ? hasIntervals && draw.path(bands.join(''), { fill: colour, 'fill-opacity': 0.14 })
      : vertices.map(({ at, stats }) => errorBar(at[0], stats, y, colour));
    const stroke = { ...line, fill: 'none', 'stroke-linejoin': 'round', ...(isDense && { 'stroke-width': 1.3 }) };
    const curve = draw.path(segments.map((segment) => through(segment.map(({ at }) => at))).join(''), stroke);
    // The markers are staggered, so that those of lines that run together do not hide each other.
    const every = isDense ? Math.ceil(vertices.length / DENSE.markers) : 1;
    const markers = vertices
      .filter((_, nth) => nth % every === Math.floor(((index + 0.5) / series.length) * every))
      .map(({ at, point }) => [draw.pin(at, isDense ? transformed('scale(.75)', marker) : marker), star(point, at, 5)]);
    return { hasIntervals, intervals, curve, markers };
  });
  const failures = lineFailures(data);
  const inOrder = (['intervals', 'curve', 'markers'] as const).map((part) => layers.map((layer) => layer[part]));
  return {
    marks: [inOrder, failures.marks],
    sample: (style) => [draw.lineSample(seriesStyle(style).line), seriesStyle(style).marker],
    key: [layers.some(({ hasIntervals }) => hasIntervals) && (isDense ? BAND_KEY : INTERVAL_KEY), ...failures.key],
  };
}

/** Crosses hang from the top, where none looks like a low value. The key names them, as only their colours differ. */
function lineFailures({ series, x }: FigureData): Omit<Drawing, 'sample'> {
  const crosses = new Map<Label, number>();
  const marks: Content[] = [];
  const key = series.map(({ name, points, style }): LegendEntry | false => {
    const failedAt = [...points].filter(([, point]) => hasFailed(point)).map(([at]) => at);
    const sign = cross(seriesStyle(style).colour);
    for (const at of failedAt) {
      const above = crosses.get(at) ?? 0;
      crosses.set(at, above + 1);
      marks.push(draw.pin([x.place(at), 1 - above * CROSS_SPACING], sign));
    }
    return failedAt.length > 0 && [sign, `${name || 'All runs'} failed at ${failedAt.join(', ')}`];
  });
  return { marks, key };
}
