import { EdgetideError } from './errors.ts';

/** One record or directive of a zone file (RFC 1035, 5.1). */
export interface ZoneEntry {
  line: number;
  /** An indented record has the name of the record before it. */
  isIndented: boolean;
  /** As written, with their quotes and escapes. */
  words: string[];
}

const TOKEN = /\n|;[^\n]*|[()]|"(?:[^"\\\n]|\\.)*"|(?:[^\s;()"\\]|\\.)+|[^\S\n]+|./gu;

export function zoneEntriesOf(text: string): ZoneEntry[] {
  const entries: ZoneEntry[] = [];
  let entry: ZoneEntry = { line: 1, isIndented: false, words: [] };
  let [line, isOpen] = [1, false];
  for (const [token] of `${text.replace(/\r\n?/g, '\n')}\n`.matchAll(TOKEN)) {
    if (token === '\n') {
      line += 1;
      if (isOpen) continue;
      if (entry.words.length > 0) entries.push(entry);
      entry = { line, isIndented: false, words: [] };
    } else if (token === '(' || token === ')') {
      if (isOpen === (token === '(')) throw unreadable(line, `a stray ${token}`);
      isOpen = !isOpen;
    } else if (token === '"' || token === '\\') {
      throw unreadable(line, token === '"' ? 'a quote that is not closed' : 'a backslash at its end');
    } else if (token.trim() === '') entry.isIndented ||= entry.words.length === 0;
    else if (!token.startsWith(';')) entry.words.push(token);
  }
  if (isOpen) throw unreadable(entry.line, 'a ( that is not closed');
  return entries;
}

function unreadable(line: number, what: string): EdgetideError {
  return new EdgetideError('invalid', `Line ${line} has ${what}.`, 'Correct it, and try again.');
}

/** Joins words into one text, without quotes or escapes. Returns undefined if that is not UTF-8. */
export function textOf(words: readonly string[]): string | undefined {
  const bytes: number[] = [];
  const encoder = new TextEncoder();
  for (const word of words) {
    const bare = word.startsWith('"') ? word.slice(1, -1) : word;
    for (const [piece, code, escaped] of bare.matchAll(/\\(\d{3})|\\(.)|[^\\]+/gsu)) {
      if (code) bytes.push(Number(code));
      else for (const byte of encoder.encode(escaped ?? piece)) bytes.push(byte);
    }
  }
  if (bytes.some((byte) => byte > 255)) return undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(Uint8Array.from(bytes));
  } catch {
    return undefined;
  }
}
