import { scaleLinear, scaleLog, scalePoint } from 'd3-scale';
import { type Axis, axisOf, logValues, roundValues, type Scale, type Tick } from '../../charts/axis.ts';
import type { PanelGroup } from '../results/panels.ts';
import type { Label } from '../results/result.ts';

export interface XAxis {
  kind: 'categories' | 'linear' | 'log';
  place(x: Label): number;
  ticks: Tick[];
}

/** Keeps the first and the last marker of a line off the plot's edges. */
const INSET = [0.04, 0.96];
/** Up to this many x values each get a tick of their own. */
const MAX_OWN_TICKS = 12;
/** The confidence interval of two runs is 13 standard errors each way, and showing it all would flatten the means. */
const MAX_HEADROOM = 2;

export function xAxis({ spec, xs }: PanelGroup): XAxis {
  const numbers = xs.filter((x) => typeof x === 'number');
  if (spec.kind !== 'lines' || numbers.length < Math.max(2, xs.length)) {
    const scale = scalePoint(xs, [0, 1]).padding(0.5);
    const place = (x: Label): number => scale(x) ?? 0;
    return { kind: 'categories', place, ticks: xs.map((x) => ({ place: place(x), label: String(x) })) };
  }
  const [low = 0, high = 0] = [numbers[0], numbers.at(-1)];
  const unevenness = (scale: Scale): number =>
    numbers.reduce((sum, x, index) => sum + Math.abs(scale(x) - index / (numbers.length - 1)), 0);
  const [linear, log] = [scaleLinear([low, high], [0, 1]), scaleLog([low, high], [0, 1])];
  const isLog = low > 0 && high >= 8 * low && unevenness(log) < unevenness(linear) / 2;
  const scale = (isLog ? log : linear).range(INSET);
  const round = isLog ? logValues(low, high) : roundValues(linear, 8);
  const { ticks } = axisOf(scale, numbers.length > MAX_OWN_TICKS ? round : numbers);
  return { kind: isLog ? 'log' : 'linear', place: (x) => scale(Number(x)), ticks };
}

/** The axis includes zero, so that heights can be compared. */
export function yAxis({ spec, panels }: PanelGroup): Axis {
  const points = panels.flatMap((panel) => panel.series).flatMap((series) => [...series.points.values()]);
  const stacks = points.map((point) => spec.metrics.flatMap((metric) => point.metrics[metric] ?? []));
  const drawn = stacks.flatMap((stack) => {
    const sumUpTo = (index: number): number => stack.slice(0, index + 1).reduce((sum, { mean }) => sum + mean, 0);
    return stack.flatMap(({ min, max }, index) => (spec.kind === 'boxes' ? [min, max] : sumUpTo(index)));
  });
  const hasIntervals = spec.kind === 'bars' || spec.kind === 'lines';
  const [min, max] = extentWithZero(drawn);
  const [below, above] = extentWithZero(hasIntervals ? stacks.flat().flatMap(({ ci95 }) => ci95 ?? []) : []);
  const low = Math.min(min, Math.max(below, MAX_HEADROOM * min));
  const high = Math.max(max, Math.min(above, MAX_HEADROOM * max)) || (low < 0 ? 0 : 1);
  const scale = scaleLinear([low, high], [0, 1]).nice(5);
  return axisOf(scale, scale.ticks(5));
}

function extentWithZero(values: number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
}
