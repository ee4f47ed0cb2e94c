import { numberBetween } from './fields.ts';
import { validateNumber } from './validate.ts';

export const DEFAULT_INTERVAL = 30;

/** The length of an interval in seconds, to the millisecond, from a flag or a form. */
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
