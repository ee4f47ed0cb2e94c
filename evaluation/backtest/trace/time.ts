import { instantsAt } from '../../../lib/model/time-zone.ts';
import { type DatedCell, type DateReadings, detectDateOrder, readDate, splitTime, type TimeParts } from './dates.ts';
import { type Cell, cellError, type TimeCell, type TraceSource } from './source.ts';

/** Turns the times of `local` cells, which are clock readings, into Unix times. `cells` is the whole column. */
function placeInZone(path: string, timeZone: string, cells: TimeCell[], local: Set<TimeCell>): void {
  const newestFirst = (cells[0]?.time ?? 0) > (cells.at(-1)?.time ?? 0);
  let previous = -Infinity;
  let repeated: TimeCell | undefined;
  let inOrder = true;
  for (const cell of newestFirst ? cells.toReversed() : cells) {
    const [early, late] = local.has(cell) ? instantsAt(timeZone, cell.time) : [cell.time];
    if (early === undefined) {
      const fault = `never happened in ${timeZone}, whose clocks went forward then`;
      throw cellError(path, cell, fault, 'Give the zone that the file was written in with --time-zone.');
    }
    // Only the order of the rows tells the two passes through autumn's repeated hour apart.
    if (late !== undefined) repeated ??= cell;
    cell.time = late !== undefined && early <= previous ? late : early;
    inOrder &&= cell.time >= previous;
    previous = cell.time;
  }
  if (repeated && !inOrder) {
    const fault = `happened twice in ${timeZone}, and rows out of order do not show which is meant`;
    throw cellError(path, repeated, fault, 'Export the rows in order, or with times in UTC.');
  }
}

const PACKED_DATE = /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?$/;
/** 1985 to 2128: narrow enough that seconds, milliseconds and row numbers cannot be confused. */
const UNIX_SECONDS = { min: 5e8, max: 5e9 };
const UNITS_PER_SECOND = [1, 1e3, 1e6, 1e9];
/** Spreadsheets count days from 1899. This matches 1982 to 2064. */
const SERIAL_DAY = /^[3-5]\d{4}([.,]\d+)?$/;
const SERIAL_DAY_OF_1970 = 25_569;
const TIME_REMEDY = 'Write times like 2025-03-01T14:30:00Z, or as Unix seconds or milliseconds.';

export function looksLikeTime(text: string): boolean {
  if (/^\d+([.,]\d+)?$/.test(text)) return readUnix(text, false) !== undefined;
  if (/^\d{1,3}(\.\d{3})+$/.test(text)) return false;
  return /^\d\d?:\d\d/.test(text) || readDate(splitTime(text)?.date ?? text.slice(0, 10)) !== undefined;
}

export function readTimes(source: TraceSource, cells: Cell[], heading: string): TimeCell[] {
  const [first] = cells;
  const packed = cells.every(({ text }) => PACKED_DATE.test(text));
  if (packed && first?.text.length === 10 && source.options.dateOrder !== 'ymd') {
    const remedy = 'Add --date-order ymd if it is a date, or else write the times in milliseconds.';
    throw cellError(source.path, first, 'could be a date without separators or a Unix time', remedy);
  }
  const serial = cells.every(({ text }) => SERIAL_DAY.test(text)) && cells.some(({ text }) => /[.,]/.test(text));
  const countsFromZero = cells.some(({ text }) => text === '0');
  const dated: (DatedCell & TimeParts & { cell: TimeCell })[] = [];
  const knownDates = new Map<string, DateReadings | undefined>();

  const times = cells.map(({ line, text }) => {
    const unix = packed || serial ? undefined : readUnix(text, countsFromZero);
    const cell = { line, text, time: unix ?? 0 };
    if (unix !== undefined) return cell;
    const parts = splitTime(serial ? fromSerialDay(text) : text);
    if (parts && !knownDates.has(parts.date)) knownDates.set(parts.date, readDate(parts.date));
    const dates = parts && knownDates.get(parts.date);
    if (!dates || Object.keys(dates).length === 0)
      throw cellError(source.path, cell, timeFault(text, parts), TIME_REMEDY);
    dated.push({ cell, dates, ...parts });
    return cell;
  });

  const order = detectDateOrder(source, dated);
  for (const { cell, dates, clock, offset = 0 } of dated) cell.time = (dates[order] ?? 0) + clock - offset;
  const local = dated.filter(({ offset }) => offset === undefined);
  const timeZone = source.options.timeZone ?? (/\b(UTC|GMT)\b(?! ?[-+])/i.test(heading) ? 'UTC' : undefined);
  if (timeZone === undefined) assumeUtc(source, local, cells.length);
  else if (timeZone !== 'UTC') placeInZone(source.path, timeZone, times, new Set(local.map(({ cell }) => cell)));
  return times;
}

function assumeUtc({ path, notes }: TraceSource, local: (DatedCell & TimeParts)[], all: number): void {
  const [first] = local;
  if (!first) return;
  const remedy = 'Name the zone with --time-zone, such as --time-zone Europe/Athens.';
  const abbreviated = local.find(({ abbreviation }) => abbreviation);
  if (abbreviated) throw cellError(path, abbreviated.cell, 'abbreviates its zone, which can mean several', remedy);
  if (local.length < all) throw cellError(path, first.cell, 'has no zone, though other times have one', remedy);
  notes.push('The times have no zone and are read as UTC. If they are local, add --time-zone.');
}

function readUnix(text: string, countsFromZero: boolean): number | undefined {
  const digits = /^\d{1,3}([,.'’\s]\d{3}){3,}$/.test(text) ? text.replace(/\D/g, '') : text.replace(',', '.');
  // With fewer digits before the exponent, a spreadsheet has rounded the time away.
  if (!/^\d+(\.\d+)?$|^\d\.\d{7,}e\+?\d\d?$/i.test(digits)) return undefined;
  const value = Number(digits);
  const { min, max } = UNIX_SECONDS;
  const perSecond = UNITS_PER_SECOND.find((units) => value < max * units && (value >= min * units || countsFromZero));
  return perSecond && Math.round(value * (1000 / perSecond));
}

function fromSerialDay(text: string): string {
  const seconds = Math.round((Number(text.replace(',', '.')) - SERIAL_DAY_OF_1970) * 86_400);
  return new Date(seconds * 1000).toISOString().slice(0, 19);
}

function timeFault(text: string, parts: TimeParts | undefined): string {
  if (/^\d[.,]\d+e\+?\d+$/i.test(text)) return 'is a time that a spreadsheet has rounded';
  return text !== '' && parts?.date.trim() === '' ? 'has no date' : 'is not a valid time';
}
