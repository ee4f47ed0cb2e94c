import { EdgetideError } from '../../../lib/model/errors.ts';
import type { TraceOptions } from '../../../lib/model/trace-options.ts';

export interface ReadOptions extends TraceOptions {
  /** Keeps the single requests of a log, or of a table that has a row for each, with a column of the table if named. */
  keep?: { column?: string };
}

/** The file being read, with the user's options and the notes that the reader adds for the user. */
export interface TraceSource {
  path: string;
  options: ReadOptions;
  notes: string[];
}

export const TOO_LONG_REMEDY = 'Use a shorter period, or sum the demand over longer intervals.';
export const ROWS_REMEDY = 'If each row is one request, add --values rows.';
/** The limit counts gaps too, so that one mistyped year cannot fill the memory. */
export const MAX_TRACE_ROWS = 1_100_000;

/** A piece of a trace file, with the line that an error about it names. */
export interface Cell {
  line: number;
  text: string;
  /** Replaces the line number for JSON, which is often all on one line. */
  place?: string;
}

export interface TimeCell extends Cell {
  /** Unix milliseconds. */
  time: number;
}

const SHOWN_CHARACTERS = 60;

/** `fault` completes a sentence whose subject is the cell's text. */
export function cellError(path: string, cell: Cell, fault: string, remedy: string): EdgetideError {
  const { text } = cell;
  const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
  return invalid(`${path}, ${placeOf(cell)}: ${JSON.stringify(shown)} ${fault}.`, remedy);
}

export function placeOf({ line, place }: Cell): string {
  return place ?? `line ${line}`;
}

/** Recognises numbers and times, even damaged ones, so that they are not skipped as headings. */
export function startsLikeData(text: string): boolean {
  return /^['"]?[-+\u2212(]?[.,]?\p{Nd}/u.test(text) || /^\p{L}{3,9}\.?,? (\p{L}{3,9} )? ?\d.*\d:\d\d/u.test(text);
}

/** Recognises the ways in which exporters and people write "no value". */
export function meansGap(text: string): boolean {
  return /^(|[-\u2013\u2014]+|\?|#?n\/?a|nan|null|none|undefined|no data)$/i.test(text);
}

/** The demand of each interval. Null is a gap. */
export type Demands = (number | null)[];

export function invalid(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('invalid', problem, remedy);
}
