import {
  combinations,
  compareLabel,
  type FigureSpec,
  keyOf,
  type Label,
  type Labels,
  namesIn,
  pick,
  type Quantities,
  valuesOf,
} from './result.ts';
import type { Point } from './summary.ts';

export interface PanelSeries<P extends Point = Point> {
  labels: Labels;
  /** The points by their x label, in order. A point without metrics failed. */
  points: Map<Label, P>;
  /** All of the series' runs failed before they had an x label. */
  allFailed: boolean;
}

/** Panels that may be compared, and so share their axes. */
export interface PanelGroup<P extends Point = Point> {
  spec: FigureSpec;
  emulated: boolean;
  xs: Label[];
  /** Each is one drawing. Its labels are those that the figure does not name, and that vary. */
  panels: { labels: Labels; series: PanelSeries<P>[] }[];
}

export function hasFailed({ failed, metrics }: Point): boolean {
  return failed > 0 && Object.keys(metrics).length === 0;
}

/** Returns the labels that have the same value wherever they occur. */
export function constantLabels(points: readonly Point[], quantities: Quantities): Labels {
  const all = points.map((point) => point.labels);
  const entries = namesIn(all, quantities).flatMap((name) => {
    const [value, other] = valuesOf(all, name);
    return name !== 'timing' && value !== undefined && other === undefined ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}

/** Returns a group for native timings and then one for emulated timings. A group with nothing to show is left out. */
export function panelGroups<P extends Point>(spec: FigureSpec, points: P[], quantities: Quantities): PanelGroup<P>[] {
  const constant = constantLabels(points, quantities);
  const isShown = (point: P): boolean =>
    hasFailed(point) || (spec.x in point.labels && spec.metrics.some((metric) => point.metrics[metric]));
  return [false, true].flatMap((emulated) => {
    const shown = points.filter((point) => isShown(point) && (point.labels.timing === 'emulated') === emulated);
    const all = shown.map((point) => point.labels);
    const variesAcrossPanels = (name: string): boolean =>
      name === 'timing'
        ? valuesOf(all, name).length > 1
        : !(name in constant) || shown.some((point) => !hasFailed(point) && !(name in point.labels));
    const free = namesIn(all, quantities).filter((name) => name !== spec.x && !spec.series.includes(name));
    const members = split(shown, free.filter(variesAcrossPanels));
    const panels = members.map(([labels, points]) => ({ labels, series: seriesOf(spec, points) }));
    return panels.length > 0 ? [{ spec, emulated, xs: valuesOf(all, spec.x), panels }] : [];
  });
}

/** A failed condition lacks its measurements' labels, so it goes in every panel that it could have been in. */
function split<P extends Point>(points: P[], names: string[]): [Labels, P[]][] {
  const keyIn = (point: P): string => keyOf(pick(point.labels, names));
  const failed = points.filter(hasFailed);
  const measured = points.filter((point) => !hasFailed(point));
  const members = Map.groupBy(measured, keyIn);
  const fits = (point: P, panel: Labels): boolean =>
    names.every((name) => !(name in point.labels) || point.labels[name] === panel[name]);
  const panels = [...members.values()].map(([first]) => first?.labels ?? {});
  const unplaced = failed.filter((point) => !panels.some((panel) => fits(point, panel)));
  return combinations([...panels, ...unplaced.map((point) => point.labels)], names).map((labels) => [
    labels,
    [...(members.get(keyOf(labels)) ?? []), ...failed.filter((point) => fits(point, labels))],
  ]);
}

function seriesOf<P extends Point>({ x, series }: FigureSpec, points: P[]): PanelSeries<P>[] {
  const members = Map.groupBy(points, (point) => keyOf(pick(point.labels, series)));
  const all = points.map((point) => point.labels);
  return combinations(all, series).map((labels) => {
    const own = members.get(keyOf(labels)) ?? [];
    const placed = own.filter((point) => x in point.labels).map((point) => [point.labels[x] as Label, point] as const);
    return { labels, points: new Map(placed.sort(([a], [b]) => compareLabel(a, b))), allFailed: placed.length === 0 };
  });
}
