import { formatError, scaleBytes } from '../../../lib/model/units.ts';

/** Shown in place of a missing figure. */
export const NONE = '–';

type Figure = number | null | undefined;

const plain = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
export const formatClock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' }).format;
export const formatDay = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' }).format;

const TIME_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000 });

export function formatCount(value: Figure): string {
  if (typeof value !== 'number') return NONE;
  return (Math.abs(value) < 100 ? plain : whole).format(value);
}

/** Formats a share of 1 as a percentage. A share above zero never reads as zero. */
export function formatShare(share: Figure): string {
  if (typeof share !== 'number') return NONE;
  if (share > 0 && share < 0.001) return `<${plain.format(0.1)}%`;
  return `${formatCount(Number((share * 100).toFixed(share < 0.1 ? 1 : 0)))}%`;
}

export function formatForecastError(share: Figure): string {
  return typeof share === 'number' ? formatError(share, formatShare) : NONE;
}

export function formatBytes(bytes: Figure): string {
  if (typeof bytes !== 'number') return NONE;
  const [amount, unit] = scaleBytes(bytes);
  return `${formatCount(amount)} ${unit.replace(/i$/, 'iB')}`;
}

export function formatDuration(ms: Figure): string {
  if (typeof ms !== 'number') return NONE;
  if (ms < 1000) return `${whole.format(ms)} ms`;
  const [unit, length] = TIME_UNITS.find(([, length]) => ms >= 2 * length) ?? ['s', 1000];
  const amount = ms / length;
  return `${formatCount(Number(amount.toFixed(amount < 10 ? 1 : 0)))} ${unit}`;
}

/** As `formatDuration`, to three figures, since an answer may take under a millisecond. */
export function formatResponseTime(ms: Figure): string {
  if (typeof ms !== 'number') return NONE;
  return ms < 1000 ? `${plain.format(ms)} ms` : `${plain.format(ms / 1000)} s`;
}

/** Formats a time in the browser's zone, with the day unless that is today. */
export function formatTime(time: number, now: number = Date.now()): string {
  return formatDay(time) === formatDay(now) ? formatClock(time) : `${formatDay(time)}, ${formatClock(time)}`;
}
