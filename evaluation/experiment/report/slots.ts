import { hatching } from '../../backtest/report/chart/hatching.ts';
import { type Attributes, type Content, tag } from '../../backtest/report/chart/markup.ts';
import { seriesStyle } from '../../backtest/report/chart/series-style.ts';
import type { Span } from '../../backtest/report/chart/shapes.ts';
import { hasFailed } from '../results/panels.ts';
import type { SampledPoint } from '../results/summary.ts';
import type { Canvas } from './drawing.ts';
import { failedMark } from './signs.ts';

export interface Slot extends Span {
  middle: number;
  point: SampledPoint;
  look: number;
}

const GROUP_SHARE = 0.82;
const WIDEST = 44;
const GAP = 2.5;

/** Stands the series side by side at each x, and draws each point that did not fail. */
export function inSlots({ series, xs, x, width }: Canvas, draw: (slot: Slot) => Content): Content {
  const pitch = Math.min(GROUP_SHARE / xs.length / series.length, WIDEST / width);
  const half = (pitch - GAP / width) / 2;
  return series.map(({ points, look, name }, index) =>
    [...points].map(([at, point]) => {
      const middle = x.place(at) + (index - (series.length - 1) / 2) * pitch;
      if (hasFailed(point)) return failedMark(middle, name);
      return draw({ left: middle - half, right: middle + half, middle, point, look });
    }),
  );
}

export interface Fills {
  definitions: Content;
  of: (look: number, shade?: number) => Attributes;
}

/** Each series' pattern, in each of these strengths. */
export function fills({ id, series }: Canvas, strengths: number[]): Fills {
  const idOf = (look: number, shade: number): string => `fill-${id}-${look}-${shade}`;
  const patterns = series.map(({ look }) => strengths.map((strength, at) => hatching(idOf(look, at), look, strength)));
  return {
    definitions: tag('defs', {}, patterns),
    of: (look, shade = 0) => ({ fill: `url(#${idOf(look, shade)})`, stroke: seriesStyle(look).colour }),
  };
}

export function swatch(style: Attributes): Content {
  return tag('rect', { x: -14, y: -7, width: 28, height: 14, ...style });
}
