import { DATE_ORDERS, type DateOrder } from './options.ts';

/** The midnight, as if in UTC, that a date means in each order that makes a real day of it. */
export type DateReadings = Partial<Record<DateOrder, number>>;

const MONTH_LANGUAGES = ['en', 'en-GB', 'de', 'es', 'fr', 'it', 'nl', 'pt'];
const FILLER = /\b((mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|at|of|de)\b|(?<=\d)(st|nd|rd|th|t)\b/g;
let monthNumbers: Map<string, number> | undefined;

/** Undefined if the text is not shaped like a date; empty if it is, but no such day exists. */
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
