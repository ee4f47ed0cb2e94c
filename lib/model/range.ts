import { EdgetideError } from './errors.ts';
import { DAY_MS } from './units.ts';

/** What a request for history covers if it names no range. */
export const DEFAULT_RANGE_INTERVALS = 60;
const LONGEST_RANGE_DAYS = 366;
/** The limits of one timeline. */
export const MOST_SPANS = 2000;
export const MOST_DECISIONS = 200;

/** In Unix milliseconds. */
export interface Range {
  from: number;
  to: number;
}

/** Returns the range that a request asks for. `last` is in seconds, and counts back from `to`, by default now. */
export function rangeAsked(asked: Partial<Range & { last: number }>, interval: number, now: number): Range {
  const remedy = 'Give from and to in Unix milliseconds, or last in seconds.';
  if (asked.from !== undefined && asked.last !== undefined) {
    throw new EdgetideError('invalid', 'The range has both a start and a length.', remedy);
  }
  const { to = now, last = DEFAULT_RANGE_INTERVALS * interval, from = to - Math.round(last * 1000) } = asked;
  if (from >= to) throw new EdgetideError('invalid', 'The range does not start before it ends.', remedy);
  if (to - from > LONGEST_RANGE_DAYS * DAY_MS) {
    throw new EdgetideError('invalid', `The range is over the limit of ${LONGEST_RANGE_DAYS} days.`, 'Ask for less.');
  }
  return { from, to };
}
