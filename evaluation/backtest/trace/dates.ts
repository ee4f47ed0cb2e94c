import { DATE_ORDERS, type DateOrder } from '../../../lib/model/trace-options.ts';
import { DAY_MS } from '../../../lib/model/units.ts';
import { type Cell, cellError, type TraceSource } from './source.ts';

/** A written time, taken apart. */
export interface TimeParts {
  /** The text that is left without the time of day and the zone. */
  date: string;
  /** Milliseconds since midnight. */
  clock: number;
  /** Milliseconds east of UTC, if the text says. */
  offset?: number;
  /** A zone abbreviation such as CST, which means one zone in Chicago and another in Shanghai. */
  abbreviation?: string;
}

const LONGEST_TIME = 100;
const CLOCK = String.raw`(?<!\d)(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?|(?=\s?[ap]\.?m\b))`;
const HALF = String.raw`(?:\s?(?<half>[ap])\.?m\b\.?)?`;
const OFFSET = String.raw`(?:\s?(?:UTC|GMT)?(?<sign>[-+\u2212])(?<hours>[01]?\d)(?::?(?<minutes>00|30|45))?(?!:?\d))?`;
const ZONE_NAME = String.raw`(?:\s?(?<name>Z|UTC|(?!sat|oct|okt|sept|mrt|out|set)[a-z]{1,4}T)\b(?!\.))?(?:\s?\([^()]*\)|\[[^\]]*\])?`;
const TIME_OF_DAY = new RegExp(CLOCK + HALF + OFFSET + ZONE_NAME, 'i');
const PACKED = /^(\d{8})T?(\d\d)(\d\d)?(\d\d)?(?=$|[Z+-])/;
const DOTTED_CLOCK = /(?<=\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?$/;

/** Returns undefined if the time of day is impossible. */
export function splitTime(written: string): TimeParts | undefined {
  if (written.length > LONGEST_TIME) return undefined;
  const text = written.includes(':') ? written : withColons(written);
  const match = TIME_OF_DAY.exec(text);
  if (!match?.groups) return { date: text, clock: 0 };
  const { hour, minute = 0, second = 0, fraction = 0, half, sign, hours, minutes = 0, name } = match.groups;
  if (Number(hour) > (half ? 12 : 24) || Number(minute) > 59 || Number(second) > 59) return undefined;
  const fullHour = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour);
  const clock = ((fullHour * 60 + Number(minute)) * 60 + Number(second)) * 1000;
  if (clock > DAY_MS) return undefined;
  const parts: TimeParts = {
    date: `${text.slice(0, match.index)} ${text.slice(match.index + match[0].length)}`,
    clock: clock + Math.round(Number(`0.${fraction}`) * 1000),
  };
  if (sign) parts.offset = (sign === '+' ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  else if (name && /^(Z|UTC|GMT)$/i.test(name)) parts.offset = 0;
  else if (name) parts.abbreviation = name;
  return parts;
}

/** Adds the colons that 20250301T143000Z and 1.3.2025 14.30 lack. */
function withColons(text: string): string {
  return text
    .replace(PACKED, (_, date, hour, minute = '00', second = '00') => `${date} ${hour}:${minute}:${second}`)
    .replace(DOTTED_CLOCK, (_, hour, minute, second = '00') => `${hour}:${minute}:${second}`);
}

/** A date's midnight, as if in UTC, for each order of day, month and year in which the date exists. */
export type DateReadings = Partial<Record<DateOrder, number>>;

const MONTH_LANGUAGES = ['en', 'en-GB', 'de', 'es', 'fr', 'it', 'nl', 'pt'];
const FILLER = /\b((mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|at|of|de)\b|(?<=\d)(st|nd|rd|th|t)\b/g;
let monthNumbers: Map<string, number> | undefined;

/** Returns undefined if the text is not shaped like a date, and no readings if it is but no such day exists. */
export function readDate(text: string): DateReadings | undefined {
  const parts = text
    .toLowerCase()
    .replace(FILLER, ' ')
    .replace(/^(\d{4})(\d\d)(\d\d) *$/, '$1-$2-$3')
    .split(/[-/.,:_@\s]+/)
    .filter((part) => part !== '');
  if (parts.length !== 3) return undefined;
  const numbers = parts.map((part) => (/^\d{1,4}$/.test(part) ? Number(part) : monthNamed(part)));
  if (numbers.includes(undefined)) return undefined;
  const named = parts.findIndex((part) => !/^\d/.test(part));
  const readings: DateReadings = {};
  for (const order of DATE_ORDERS) {
    const [year = 0, month = 0, day = 0] = [...'ymd'].map((letter) => numbers[order.indexOf(letter)]);
    const yearDigits = parts[order.indexOf('y')]?.length;
    if (yearDigits !== 2 && yearDigits !== 4) continue;
    // 01-Mar-25 is how spreadsheets write 1 March, and never means the year 2001.
    if (named >= 0 && (order[named] !== 'm' || (order === 'ymd' && yearDigits === 2))) continue;
    const midnight = midnightOf(yearDigits === 2 ? year + (year < 69 ? 2000 : 1900) : year, month, day);
    if (midnight !== undefined) readings[order] = midnight;
  }
  // A month's name or a leading year leaves no doubt, whatever order the other dates are in.
  const [certain] = named >= 0 || parts[0]?.length === 4 ? Object.values(readings) : [];
  return certain === undefined ? readings : { dmy: certain, mdy: certain, ymd: certain };
}

function midnightOf(year: number, month: number, day: number): number | undefined {
  const date = new Date(Date.UTC(year, month - 1, day));
  // Date rolls 30 February over into March, and reads the year 0025 as 1925.
  return date.getUTCMonth() === month - 1 && date.getUTCFullYear() === year ? date.getTime() : undefined;
}

function monthNamed(name: string): number | undefined {
  monthNumbers ??= new Map(MONTH_LANGUAGES.flatMap(monthsIn));
  return monthNumbers.get(name);
}

function monthsIn(language: string): [string, number][] {
  return (['short', 'long'] as const).flatMap((month) => {
    const { format } = new Intl.DateTimeFormat(language, { month, timeZone: 'UTC' });
    return Array.from({ length: 12 }, (_, index): [string, number] => [
      format(Date.UTC(2000, index)).toLowerCase().replace('.', ''),
      index + 1,
    ]);
  });
}

export type DatedCell = { cell: Cell; dates: DateReadings; clock: number };

const WORDS: Record<DateOrder, string> = { dmy: 'day first', mdy: 'month first', ymd: 'year first' };

/** Returns the one order of day, month and year that fits the whole column. */
export function detectDateOrder({ path, options, notes }: TraceSource, cells: DatedCell[]): DateOrder {
  let orders: DateOrder[] = options.dateOrder ? [options.dateOrder] : [...DATE_ORDERS];
  for (const { cell, dates } of cells) {
    const [before = 'ymd'] = orders;
    orders = orders.filter((order) => order in dates);
    if (orders.length > 0) continue;
    const [cause, remedy] = options.dateOrder
      ? ['--date-order says', 'Correct the date or the option.']
      : ['the lines above are', 'Write all dates in one order.'];
    throw cellError(path, cell, `is not a date when read ${WORDS[before]}, as ${cause}`, remedy);
  }
  const [first = 'ymd'] = orders;
  const ambiguous = cells.find(({ dates }) => orders.some((order) => dates[order] !== dates[first]));
  if (!ambiguous) return first;

  // 01/03 23:59 runs on into 02/03 00:00 in one order, and jumps a month in the other.
  const [unbroken, rival] = orders.filter((order) => longestJump(cells, order) < DAY_MS);
  if (unbroken && !rival) {
    notes.push(`Dates are read ${WORDS[unbroken]}, the only order in which the days follow one another.`);
    return unbroken;
  }
  const fault = `could be ${orders.map((order) => WORDS[order]).join(' or ')}, and no other line settles it`;
  throw cellError(path, ambiguous.cell, fault, `Add ${orders.map((order) => `--date-order ${order}`).join(' or ')}.`);
}

function longestJump(cells: DatedCell[], order: DateOrder): number {
  const times = Float64Array.from(cells, ({ dates, clock }) => (dates[order] ?? 0) + clock).sort();
  return times.reduce((longest, time, index) => Math.max(longest, time - (times[index - 1] ?? time)), 0);
}
