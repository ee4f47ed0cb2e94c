import { EdgetideError } from '../../model/errors.ts';

/** The time limit for one answer, in seconds. */
export const TIME_LIMIT = { default: 5, least: 0.05, most: 3600 } as const;
/** How many intervals of history are sent when a series begins. */
export const HISTORY = { default: 2000, least: 1, most: 100_000, whole: true } as const;

const LONGEST_COMMAND = 10_000;
// Single quotes, double quotes, an escaped character, spaces, or any other character.
const PART = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|(\s+)|(.)/gs;
const SHELL_SYNTAX = /[|&;<>$`]/;

function refusal(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('invalid', `The command ${problem}.`, remedy);
}

/** Splits a command into words, with a shell's quoting. Other shell syntax is refused rather than passed on as text. */
export function splitCommand(text: string): [string, ...string[]] {
  if (text.length > LONGEST_COMMAND) throw refusal(`has over ${LONGEST_COMMAND} characters`, 'Put it in a script.');
  if (text.includes('\0')) throw refusal('has a NUL character', 'Remove it.');
  const words: string[] = [];
  let word: string | undefined;
  for (const [, single, double, escaped, space, plain = ''] of `${text} `.matchAll(PART)) {
    if (plain === '"' || plain === "'") throw refusal('has a quote that is not closed', 'Close it.');
    if (SHELL_SYNTAX.test(plain) || (plain === '~' && word === undefined)) {
      throw refusal(`has ${plain}, but no shell runs it`, 'Put that in quotes, write it out, or run a script.');
    }
    if (space === undefined) {
      word = (word ?? '') + (single ?? double?.replace(/\\(["\\])/g, '$1') ?? escaped ?? plain);
    } else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  if (word !== undefined) throw refusal('ends in a backslash', 'Remove it.');
  const [program, ...rest] = words;
  if (!program) throw refusal('names no program', 'Give one, such as python3 predict.py.');
  return [program, ...rest];
}

/** Returns the command without its folders, short enough for a label. */
export function shortName(words: readonly string[]): string {
  const name = words.map((word) => word.replace(/^.*\/(?=.)/s, '')).join(' ');
  return name.length > 40 ? `${name.slice(0, 39)}…` : name;
}
