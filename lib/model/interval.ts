import { numberBetween } from './fields.ts';
import { validateNumber } from './validate.ts';

/** Five weeks: enough to train a predictor on a weekly season. */
export const DEFAULT_RETENTION_DAYS = 35;
export const MOST_RETENTION_DAYS = 3650;

/** Parses the days of history to keep, from a flag or a setting. Undefined leaves the stored retention in force. */
export function parseRetentionDays(value: unknown): number | undefined {
  if (value === undefined) return undefined;
  return validateNumber(numberBetween(1, MOST_RETENTION_DAYS), value, {
    name: 'The retention',
    remedy: 'Give it in days.',
  });
}

export const DEFAULT_INTERVAL = 30;

/** Parses an interval's length in seconds from a flag or a form, and rounds it to the millisecond. */
export function parseInterval(value: unknown): number {
  const subject = { name: 'The interval', remedy: 'Give it in seconds.' };
  return Math.round(validateNumber(numberBetween(0.2, 86_400), value, subject) * 1000) / 1000;
}

/** Intervals start at multiples of their length since the Unix epoch, so no time zone moves them. */
export function intervalStart(time: number, seconds: number): number {
  const length = Math.round(seconds * 1000);
  return Math.floor(time / length) * length;
}

export function intervalEnd(time: number, seconds: number): number {
  return intervalStart(time, seconds) + Math.round(seconds * 1000);
}
