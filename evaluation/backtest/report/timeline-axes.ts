import type { Backtest } from '../result.ts';
import { formatNumber, formatShort } from './chart/format.ts';
import { quantile, type Tick } from './chart/scale.ts';
import { roundStep, TICKS_ACROSS, ticksEvery, timeTicks } from './chart/ticks.ts';
import type { ChartColumn, RowRange } from './columns.ts';

/** Shared by the charts of one stretch, so that they can be compared by eye. */
export interface TimelineAxes {
  xTicks: Tick[];
  yTicks: Tick[];
  top: number;
  topShare: number;
  /** The place where training ends. */
  trained: number;
  /** Whether a column stands for several rows. */
  thinned: boolean;
}

/** How far the axis may reach beyond the demand that nine columns in ten stay under. */
const REACH = 2.5;

export function timelineAxes(backtest: Backtest, stretch: RowRange, columns: ChartColumn[]): TimelineAxes {
  const peaks = columns.map((column) => column.peak).filter((peak) => peak > 0);
  const highest = Math.max(backtest.capacity, ...columns.map(({ peak, capacity }) => Math.max(peak, capacity)));
  const limit = REACH * Math.max(backtest.capacity, quantile(peaks, 0.9));
  // Cutting off what nearly fits would gain little.
  const top = 1.05 * (highest < 1.3 * limit ? highest : limit);
  const shares = columns.map((column) => column.unserved).filter((share) => share > 0);
  return {
    xTicks: rowTicks(backtest, stretch),
    yTicks: ticksEvery(roundStep(top, 5), 0, top, formatShort),
    top,
    topShare: roundStep(quantile(shares, 0.95), 1),
    trained: Math.min(1, (backtest.firstScored - stretch.from) / (stretch.to - stretch.from)),
    thinned: columns.some(({ known, gaps }) => known + gaps > 1),
  };
}

function rowTicks({ trace, interval }: Backtest, { from, to }: RowRange): Tick[] {
  const start = trace.rows[from]?.time;
  if (start !== undefined) return timeTicks(start, start + (to - from) * interval * 1000);
  // Rows count from 1, and a row's number stands under its middle.
  const step = Math.max(1, roundStep(to - from, TICKS_ACROSS));
  return ticksEvery(step, from + 0.5, to + 0.5, formatNumber);
}
