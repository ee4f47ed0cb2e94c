import type { Backtest } from '../result.ts';
import { formatNumber, formatShare, formatTime } from './chart/format.ts';
import type { RowRange } from './columns.ts';

export function costWords(cost: number): string {
  return `${cost.toFixed(2)}×`;
}

export function unservedWords(share: number): string {
  if (share === 0) return '0%';
  return share < 0.0001 ? `<${formatShare(0.0001)}` : `${(share * 100).toFixed(2)}%`;
}

export function rowsWords(count: number): string {
  return `${formatNumber(count)} ${count === 1 ? 'row' : 'rows'}`;
}

export function stretchWords({ trace, interval }: Backtest, { from, to }: RowRange): string {
  const start = trace.rows[from]?.time;
  if (start === undefined) return `Rows ${formatNumber(from + 1)} to ${formatNumber(to)}`;
  return `${formatTime(start)} to ${formatTime(start + (to - from) * interval * 1000)} UTC`;
}
