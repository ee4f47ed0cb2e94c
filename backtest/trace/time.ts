import { type Cell, cellError } from './cell.ts';

export interface TimeCell extends Cell {
  /** Unix milliseconds. */
  time: number;
}

type TimeForm = 'a time with a zone' | 'a time without a zone' | 'in Unix seconds' | 'in Unix milliseconds';

interface Reading {
  time: number;
  form: TimeForm;
}

const DATE = String.raw`(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)`;
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?`;
const ZONE = String.raw`(?<zone>Z|UTC|GMT|(?<sign>[-+])(?<hours>[01]\d)(?::?(?<minutes>[0-5]\d))?)`;
const ISO_TIME = new RegExp(`^${DATE}(?:[T ]${CLOCK} ?${ZONE}?)?$`, 'i');
const PACKED_DATE = /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}$/;
/** 1985 to 2128: narrow enough that seconds, milliseconds and row numbers cannot be confused. */
const UNIX_SECONDS = { min: 5e8, max: 5e9 };
const REMEDY = 'Write times like 2025-03-01T14:30:00Z, or as Unix seconds or milliseconds.';

export function looksLikeTime(text: string): boolean {
  return /^\d{1,4}[-/.]\d\d?[-/.]\d\d?|^\d\d?:\d\d/.test(text) || readUnix(text, false) !== undefined;
}

export function readTimes(path: string, cells: Cell[]): TimeCell[] {
  const first = cells[0];
  if (first && cells.every(({ text }) => PACKED_DATE.test(text))) {
    throw cellError(path, first, 'could be a date without separators or a Unix time', REMEDY);
  }
  const countsFromZero = first?.text === '0';
  let firstForm: TimeForm | undefined;
  return cells.map((cell) => {
    const reading = readIso(cell.text) ?? readUnix(cell.text, countsFromZero);
    if (reading === undefined) throw cellError(path, cell, faultOf(cell.text), REMEDY);
    firstForm ??= reading.form;
    if (reading.form !== firstForm) {
      throw cellError(path, cell, `is ${reading.form}, but the first is ${firstForm}`, 'Write all times in one form.');
    }
    return { line: cell.line, text: cell.text, time: reading.time };
  });
}

function readIso(text: string): Reading | undefined {
  const parts = ISO_TIME.exec(text)?.groups;
  if (parts === undefined) return undefined;
  const part = (name: string): number => Number(parts[name] ?? 0);
  const midnight = new Date(Date.UTC(part('year'), part('month') - 1, part('day')));
  // Date rolls 30 February over into March, and reads the year 0025 as 1925.
  if (midnight.getUTCMonth() !== part('month') - 1 || midnight.getUTCFullYear() !== part('year')) return undefined;
  if (part('hour') > 23 || part('minute') > 59 || part('second') > 59) return undefined;
  const offset = (parts.sign === '-' ? -1 : 1) * (part('hours') * 60 + part('minutes'));
  const seconds = (part('hour') * 60 + part('minute') - offset) * 60 + part('second');
  return {
    time: midnight.getTime() + seconds * 1000 + Math.round(Number(`0.${parts.fraction ?? 0}`) * 1000),
    form: parts.zone ? 'a time with a zone' : 'a time without a zone',
  };
}

function readUnix(text: string, countsFromZero: boolean): Reading | undefined {
  if (!/^\d+(\.\d+)?$/.test(text)) return undefined;
  const value = Number(text);
  const { min, max } = UNIX_SECONDS;
  if (value < max && (value >= min || countsFromZero))
    return { time: Math.round(value * 1000), form: 'in Unix seconds' };
  if (value < max * 1000 && value >= min * 1000) return { time: Math.round(value), form: 'in Unix milliseconds' };
  return undefined;
}

function faultOf(text: string): string {
  const dayOrMonthFirst = /^\d\d?[-/.]\d\d?[-/.]\d\d/.test(text);
  return dayOrMonthFirst ? 'does not start with the year, so day and month could be confused' : 'is not a valid time';
}
