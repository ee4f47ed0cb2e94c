import { EdgetideError } from '../../model/errors.ts';

/** A piece of a trace file, with the line that an error about it names. */
export interface Cell {
  line: number;
  text: string;
}

const SHOWN_CHARACTERS = 60;

/** `fault` completes a sentence whose subject is the cell's text. */
export function cellError(path: string, { line, text }: Cell, fault: string, remedy: string): EdgetideError {
  const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
  return new EdgetideError('invalid', `${path}, line ${line}: ${JSON.stringify(shown)} ${fault}.`, remedy);
}

/** True of numbers and times, even damaged ones, which must not be skipped as headings. */
export function startsLikeData(text: string): boolean {
  return /^['"]?[-+\u2212(]?[.,]?\p{Nd}/u.test(text);
}
