/** What stands where there is no figure. */
export const NONE = '–';

type Figure = number | null | undefined;

const plain = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const day = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export function formatCount(value: Figure): string {
  if (value === null || value === undefined) return NONE;
  return (Math.abs(value) < 100 ? plain : whole).format(value);
}

/** A share of 1. One that is not zero never reads as zero. */
export function formatShare(share: Figure): string {
  if (share === null || share === undefined) return NONE;
  if (share > 0 && share < 0.001) return `<${plain.format(0.1)}%`;
  return `${formatCount(Number((share * 100).toFixed(share < 0.1 ? 1 : 0)))}%`;
}

export function formatBytes(bytes: Figure): string {
  if (bytes === null || bytes === undefined) return NONE;
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${formatCount(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function formatDuration(ms: Figure): string {
  if (ms === null || ms === undefined) return NONE;
  if (ms < 1000) return `${whole.format(ms)} ms`;
  const seconds = ms / 1000;
  const [amount, unit]: [number, string] =
    seconds < 120
      ? [seconds, 's']
      : seconds < 7200
        ? [seconds / 60, 'min']
        : seconds < 172_800
          ? [seconds / 3600, 'h']
          : [seconds / 86_400, 'd'];
  return `${formatCount(Number(amount.toFixed(amount < 10 ? 1 : 0)))} ${unit}`;
}

export function formatDay(time: number): string {
  return day.format(time);
}

export function formatClock(time: number): string {
  return clock.format(time);
}

/** In the browser's zone, with the day unless that is today. */
export function formatTime(time: number, now: number = Date.now()): string {
  return formatDay(time) === formatDay(now) ? formatClock(time) : `${formatDay(time)}, ${formatClock(time)}`;
}
