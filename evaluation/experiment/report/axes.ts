import { formatShort } from '../../backtest/report/chart/format.ts';
import { linearScale, logScale, type Scale, type Tick } from '../../backtest/report/chart/scale.ts';
import { logTicks, roundStep, ticksEvery } from '../../backtest/report/chart/ticks.ts';
import type { PanelGroup } from '../results/panels.ts';
import type { Label } from '../results/result.ts';
import type { Stats } from '../results/summary.ts';

export interface XAxis {
  place: (x: Label) => number;
  ticks: Tick[];
  kind: 'categories' | 'linear' | 'log';
}

export interface YAxis {
  scale: Scale;
  ticks: Tick[];
}

/** Keeps the first and last marker of a line off the plot's edges. */
const INSET = 0.04;
const MAX_NAMED = 12;
/** The interval of two runs is some 13 standard errors each way, which would flatten every mean. */
const MAX_HEADROOM = 2;

const TICK = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 6 });
const tickWords = (value: number): string => (Math.abs(value) >= 1e5 ? formatShort(value) : TICK.format(value + 0));

export function xAxis({ spec, xs }: PanelGroup): XAxis {
  const numbers = xs.filter((x) => typeof x === 'number');
  if (spec.kind !== 'lines' || numbers.length < Math.max(2, xs.length)) {
    const places = new Map(xs.map((x, index) => [x, (index + 0.5) / xs.length]));
    const ticks = [...places].map(([x, place]) => ({ place, label: String(x) }));
    return { kind: 'categories', place: (x) => places.get(x) ?? 0, ticks };
  }
  const [low = 0, high = 0] = [numbers[0], numbers.at(-1)];
  const kind = growsByFactors(numbers) ? 'log' : 'linear';
  const scale = (kind === 'log' ? logScale : linearScale)(low, high);
  const step = Math.max(roundStep(high - low, 7), numbers.every(Number.isInteger) ? 1 : 0);
  let ticks = numbers.map((x) => ({ place: scale(x), label: tickWords(x) }));
  if (numbers.length > MAX_NAMED) {
    ticks = kind === 'log' ? logTicks(low, high, tickWords) : ticksEvery(step, low, high, tickWords);
  }
  const inset = (place: number): number => INSET + (1 - 2 * INSET) * place;
  return {
    kind,
    place: (x) => inset(scale(Number(x))),
    ticks: ticks.map(({ place, label }) => ({ place: inset(place), label })),
  };
}

/** Whether a log axis would space them more evenly. */
function growsByFactors(sorted: number[]): boolean {
  const [low = 0, high = 0] = [sorted[0], sorted.at(-1)];
  const unevenness = (scale: Scale): number =>
    sorted.reduce((sum, x, index) => sum + Math.abs(scale(x) - index / (sorted.length - 1)), 0);
  return low > 0 && high >= 8 * low && unevenness(logScale(low, high)) < unevenness(linearScale(low, high)) / 2;
}

/** It includes zero, so that heights can be compared. */
export function yAxis({ spec, panels }: PanelGroup): YAxis {
  const points = panels.flatMap((panel) => panel.series).flatMap((series) => [...series.points.values()]);
  const all = points.map((point) => spec.metrics.flatMap((metric) => point.metrics[metric] ?? []));
  const drawn = all.flatMap((parts) =>
    spec.kind === 'boxes' ? parts.flatMap(({ min, max }) => [min, max]) : piled(parts),
  );
  const [least, most] = extent(drawn);
  const hasIntervals = spec.kind === 'bars' || spec.kind === 'lines';
  const [below, above] = extent(hasIntervals ? all.flat().flatMap(({ ci95 }) => ci95 ?? []) : []);
  const low = Math.min(least, Math.max(below, MAX_HEADROOM * least));
  const high = Math.max(most, Math.min(above, MAX_HEADROOM * most)) || (low < 0 ? 0 : 1);
  const step = roundStep(high - low, 6);
  const [bottom, top] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  return { scale: linearScale(bottom, top), ticks: ticksEvery(step, bottom, top, tickWords) };
}

function piled(parts: Stats[]): number[] {
  return parts.map((_, index) => parts.slice(0, index + 1).reduce((sum, { mean }) => sum + mean, 0));
}

function extent(values: number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
}
