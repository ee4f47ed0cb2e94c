import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import { HALO, label } from '../../backtest/report/chart/plot.ts';
import { type PanelGroup, panelGroups } from '../results/panels.ts';
import { labelsText, shortLabelsText } from '../results/quantities.ts';
import { combinations, type FigureSpec, keyOf, type Labels, type Quantities, type Result } from '../results/result.ts';
import { pointsOf, type SampledPoint } from '../results/summary.ts';
import { xAxis, yAxis } from './axes.ts';
import { bars, stacked } from './bars.ts';
import { boxes } from './boxes.ts';
import { type Canvas, type Drawing, FONT_SIZE } from './drawing.ts';
import { frame, marginsOf } from './frame.ts';
import { lines } from './lines.ts';
import { ALARM, cross, failureKey } from './signs.ts';
import { textWidth } from './wrap.ts';

export interface Figure {
  /** Unique in its result, and fit to name a file; it has no extension. */
  name: string;
  svg: string;
  /** In pixels. */
  width: number;
  canvas: Canvas;
}

export interface FigureGroup {
  spec: FigureSpec;
  emulated: boolean;
  figures: Figure[];
}

/** Shrunk to a phone, its text is still 11 pixels high. */
export const USUAL_WIDTH = 430;
const MIN_SLOT = 14;
const WIDEST_NAME = 90;
const KINDS: Record<FigureSpec['kind'], (canvas: Canvas) => Drawing> = { bars, boxes, stacked, lines };

/** Every figure of the report, each a whole SVG document. */
export function figureSvgs(result: Result): { name: string; svg: string }[] {
  const groups = figureGroups(result.figures, pointsOf(result), result.quantities);
  return groups.flatMap(({ figures }) => figures.map(({ name, svg }) => ({ name, svg })));
}

export function figureGroups(specs: FigureSpec[], points: SampledPoint[], quantities: Quantities): FigureGroup[] {
  const groups = specs.flatMap((spec) => panelGroups(spec, points, quantities));
  const lookOf = looks(groups);
  const names = new Set<string>();
  return groups.map((group) => {
    const { spec, emulated, xs, panels } = group;
    const [x, y] = [xAxis(group), yAxis(group)];
    const width = Math.max(USUAL_WIDTH - marginsOf(y), leastWidth(group));
    const figures = panels.map((panel) => {
      const name = claim(names, [
        spec.title,
        spec.kind,
        ...Object.entries(panel.labels).flat(),
        emulated && 'emulated',
      ]);
      const series = panel.series.map((one) => ({
        ...one,
        name: shortLabelsText(one.labels, quantities),
        look: one.lost ? 0 : lookOf(one.labels),
      }));
      const canvas = { id: name, spec, quantities, series, xs, x, y, width };
      const svg = draw(canvas, labelsText(panel.labels, quantities), emulated);
      return { name, svg, width: width + marginsOf(y), canvas };
    });
    return { spec, emulated, figures };
  });
}

/** Room at each x for its bars, and for its name if it is not a number. */
function leastWidth({ spec, xs, panels }: PanelGroup): number {
  const slots = spec.kind === 'lines' ? 0 : Math.max(...panels.map(({ series }) => series.length));
  const names = xs.filter((x) => typeof x === 'string').map((x) => Math.min(WIDEST_NAME, textWidth(x, FONT_SIZE) + 6));
  return Math.ceil(xs.length * Math.max(slots * MIN_SLOT, ...names));
}

function draw(canvas: Canvas, caption: string, emulated: boolean): string {
  const drawn = canvas.series.filter(({ lost }) => !lost);
  const { marks, sample, key } = KINDS[canvas.spec.kind]({ ...canvas, series: drawn });
  const named = drawn.filter(({ name }) => name).map((one): LegendEntry => [sample(one), one.name]);
  const lost = canvas.series
    .filter((one) => one.lost)
    .map(({ name }): LegendEntry => [cross(ALARM), name ? `${name}: all runs failed` : 'All runs failed']);
  const blank = drawn.length === 0 && label([0.5, 0.5], 'failed', { fill: ALARM, 'text-anchor': 'middle', ...HALO });
  const legends = [named, lost, [...key, ...failureKey(canvas)]];
  return frame(canvas, { caption, emulated, marks: [marks, blank], legends });
}

/** Numbers the series of all figures at once, so that each keeps its look where others are missing. */
function looks(groups: PanelGroup[]): (labels: Labels) => number {
  const series = groups.flatMap(({ panels }) => panels.flatMap((panel) => panel.series));
  const all = series.filter(({ lost }) => !lost).map(({ labels }) => labels);
  const numbers = new Map<string, number>();
  for (const alike of Map.groupBy(all, (labels) => JSON.stringify(Object.keys(labels).sort())).values()) {
    const ordered = combinations(alike, Object.keys(alike[0] ?? {}));
    for (const [index, labels] of ordered.entries()) numbers.set(keyOf(labels), index);
  }
  return (labels) => numbers.get(keyOf(labels)) ?? 0;
}

function claim(taken: Set<string>, parts: (string | number | false)[]): string {
  const words = parts.filter((part) => part !== false).join(' ');
  const stem = (words.toLowerCase().match(/[a-z0-9]+/g) ?? []).join('-').slice(0, 120);
  let name = stem;
  for (let copy = 2; taken.has(name); copy++) name = `${stem}-${copy}`;
  taken.add(name);
  return name;
}
