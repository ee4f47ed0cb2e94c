import { EdgetideError } from '../../model/errors.ts';
import { quote } from '../../model/validate.ts';
import { parseOrNothing } from '../../support/parse-json.ts';

const PROTOCOL = 1;
/** In characters. An answer with the most steps that can be asked for takes half of this. */
const LONGEST_LINE = 4 * 2 ** 20;

/** One line to the command, without `protocol` and `id`. */
export interface CommandRequest {
  series: string;
  /** Whether the command must first drop what it has learned of the series. */
  reset: boolean;
  /** Oldest first; null is an interval that was not counted. */
  values: (number | null)[];
  /** The time and the interval of the last value. */
  time: number | null;
  interval: number | null;
  steps: number;
  /** Series that have ended. */
  forget: string[];
}

export type CommandReply = Record<string, unknown>;

export function requestLine(id: number, request: CommandRequest): string {
  return `${JSON.stringify({ protocol: PROTOCOL, id, ...request })}\n`;
}

export function commandError(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('unavailable', `The command ${problem}.`, remedy);
}

/** Throws unless the line answers the request `id`, which is undefined if none is open. */
export function replyOf(line: string, id: number | undefined): CommandReply {
  const reply = parseOrNothing(line) as CommandReply | undefined;
  // Python writes NaN and Infinity, though JSON has no such numbers.
  const word = reply === undefined && /"forecast".*?\b(NaN|Infinity)\b/.exec(line.slice(0, 10_000))?.[1];
  if (word) throw commandError(`forecast ${word}`, 'Make it answer with finite numbers.');
  if (typeof reply !== 'object' || reply === null || Array.isArray(reply)) {
    const remedy = 'Write one JSON object for each request, and anything else to standard error.';
    throw commandError(`wrote ${quote(line)}, which is no answer`, remedy);
  }
  if (reply.protocol !== PROTOCOL) {
    const problem = reply.protocol === undefined ? 'names no protocol' : `speaks protocol ${quote(reply.protocol)}`;
    throw commandError(problem, `This Edgetide needs "protocol": ${PROTOCOL} in each answer.`);
  }
  if (id === undefined || reply.id !== id) {
    throw commandError('answered a request that is not open', 'Answer each request once, with its "id".');
  }
  return reply;
}

/** Returns a function that takes text in pieces and returns the lines that each completes. Blank lines are dropped. */
export function lineSplitter(longest: number = LONGEST_LINE): (text: string) => string[] {
  let begun = '';
  return (text) => {
    const lines = text.split('\n');
    lines[0] = begun + lines[0];
    if (lines.some((line) => line.length > longest)) {
      throw commandError(`wrote a line of over ${longest} characters`, 'End each answer with a line break.');
    }
    begun = lines.pop() ?? '';
    return lines.filter((line) => line.trim() !== '');
  };
}
