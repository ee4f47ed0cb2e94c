import type { Tick } from '../../charts/axis.ts';
import { figureSvg, marginsOf, textWidth } from '../../charts/figure.ts';
import { COLOUR, HALO, type LegendEntry, label } from '../../charts/plot.ts';
import { hasFailed, type PanelGroup, panelGroups } from '../results/panels.ts';
import { headingOf, labelsText, shortLabelsText } from '../results/quantities.ts';
import { combinations, EMULATION_NOTE, type FigureSpec, keyOf, type Quantities } from '../results/result.ts';
import type { SampledPoint } from '../results/summary.ts';
import { xAxis, yAxis } from './axes.ts';
import { bars, boxes, cross, type FigureData, lines, STAR_KEY, stacked } from './marks.ts';

export interface Figure {
  /** Unique in its report, and fit to name a file. It has no extension. */
  name: string;
  svg: string;
  /** In pixels. */
  width: number;
  data: FigureData;
}

type FigureGroup = PanelGroup & { figures: Figure[] };

/** When a figure of this width shrinks to fit a phone, its text is still 11 pixels high. */
export const USUAL_WIDTH = 430;
const MIN_BAR_WIDTH = 14;
const MAX_NAME_WIDTH = 90;

export function figureGroups(specs: FigureSpec[], points: SampledPoint[], quantities: Quantities): FigureGroup[] {
  const groups = specs.flatMap((spec) => panelGroups(spec, points, quantities));
  const styles = numberSeries(groups);
  const names = new Set<string>();
  return groups.map((group) => {
    const { spec, emulated, xs, panels } = group;
    const [x, { scale: y, ticks }] = [xAxis(group), yAxis(group)];
    const width = Math.max(USUAL_WIDTH - marginsOf(ticks), minWidth(group));
    const figures = panels.map(({ labels, series: all }) => {
      const name = uniqueName(names, [
        spec.title,
        spec.kind,
        ...Object.entries(labels).flat(),
        emulated ? 'emulated' : '',
      ]);
      const series = all.map((one) => {
        return { ...one, name: shortLabelsText(one.labels, quantities), style: styles.get(keyOf(one.labels)) ?? 0 };
      });
      const data = { id: name, spec, quantities, series, xs, x, y, width };
      const svg = drawFigure(data, ticks, labelsText(labels, quantities), emulated);
      return { name, svg, width: width + marginsOf(ticks), data };
    });
    return { ...group, figures };
  });
}

/** Leaves room at each x for its bars, and for its name if it is not a number. */
function minWidth({ spec, xs, panels }: PanelGroup): number {
  const barCount = spec.kind === 'lines' ? 0 : Math.max(...panels.map(({ series }) => series.length));
  const names = xs.filter((x) => typeof x === 'string').map((x) => Math.min(MAX_NAME_WIDTH, textWidth(x) + 6));
  return Math.ceil(xs.length * Math.max(barCount * MIN_BAR_WIDTH, ...names));
}

function drawFigure(data: FigureData, yTicks: Tick[], caption: string, emulated: boolean): string {
  const { spec, quantities, x, width } = data;
  const { drawn = [], failed = [] } = Object.groupBy(data.series, ({ allFailed }) => (allFailed ? 'failed' : 'drawn'));
  const { marks, sample, key } = { bars, boxes, stacked, lines }[spec.kind]({ ...data, series: drawn });
  const points = drawn.flatMap((series) => [...series.points.values()]);
  if (spec.kind !== 'lines' && points.some(hasFailed)) key.push([cross(COLOUR.alarm), 'All runs failed']);
  if (points.some((point) => point.failed > 0 && !hasFailed(point))) key.push(STAR_KEY);
  const xTitle = headingOf([spec.x], quantities) + (x.kind === 'log' ? ', log scale' : '');
  const centred = { fill: COLOUR.alarm, 'text-anchor': 'middle', ...HALO };
  return figureSvg({
    title: spec.title,
    caption,
    warning: emulated ? EMULATION_NOTE : undefined,
    x: { title: xTitle, ticks: x.ticks, isCategorical: x.kind === 'categories' },
    y: { title: headingOf(spec.metrics, quantities), ticks: yTicks },
    width,
    marks: drawn.length > 0 ? marks : label([0.5, 0.5], 'failed', centred),
    legends: [
      drawn.filter(({ name }) => name).map(({ name, style }): LegendEntry => [sample(style), name]),
      failed.map(({ name }) => [cross(COLOUR.alarm), name ? `${name}: all runs failed` : 'All runs failed']),
      key.filter((entry) => entry !== false),
    ],
  });
}

/** Numbers the series of all figures together, so that each keeps its style in a figure that lacks the others. */
function numberSeries(groups: PanelGroup[]): Map<string, number> {
  const series = groups.flatMap(({ panels }) => panels.flatMap((panel) => panel.series));
  const all = series.filter(({ allFailed }) => !allFailed).map(({ labels }) => labels);
  const families = [...Map.groupBy(all, (labels) => JSON.stringify(Object.keys(labels).sort())).values()];
  const ordered = families.map((family) => combinations(family, Object.keys(family[0] ?? {})));
  return new Map(ordered.flatMap((family) => family.map((labels, index) => [keyOf(labels), index] as const)));
}

function uniqueName(taken: Set<string>, parts: (string | number)[]): string {
  const words = parts.join(' ').toLowerCase();
  const stem = (words.match(/[a-z0-9]+/g) ?? []).join('-').slice(0, 120);
  let name = stem;
  for (let copy = 2; taken.has(name); copy++) name = `${stem}-${copy}`;
  taken.add(name);
  return name;
}
