import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { EdgetideError } from './errors.ts';
import { relativeTo } from './hostname.ts';
import { LONGEST_RECORD_TTL, LONGEST_TEXT_BYTES, RECORD_TYPES, type RecordType } from './record.ts';
import { quote } from './validate.ts';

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
function textOf(words: readonly string[]): string | undefined {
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

const LONGEST_NAME = 253;
const NAME = /^(\*\.)?([\w-]{1,63}\.)*[\w-]{1,63}$/;

/** Completes a name as a zone file does: `@` is the origin, and a name without a final dot is under it. */
export function nameUnder(origin: string, given: string): string {
  const dotted = given.endsWith('.') ? given : `${given}.${origin}`;
  const whole = given === '@' ? origin : dotted.replace(/\.$/, '');
  if (whole.length <= LONGEST_NAME && NAME.test(whole)) return whole.toLowerCase();
  throw new EdgetideError(
    'invalid',
    `${quote(given)} is not a domain name.`,
    `Use labels of up to 63 letters, digits, hyphens and underscores (xn-- for others), ${LONGEST_NAME} characters in all. Only the first label may be *.`,
  );
}

/** Completes a typed record name: it is whole if it ends with a zone, and otherwise under the first zone. */
export function typedName(zones: readonly string[], given: string): string {
  const isWhole = isInZones(zones, given.toLowerCase());
  return nameUnder(zones[0] ?? '', isWhole ? `${given}.` : given);
}

/** Completes the typed name that a record points to. It is whole if it has a dot. */
export function typedTarget(zone: string, given: string): string {
  return nameUnder(zone, /\.[^.]+$/.test(given) ? `${given}.` : given);
}

export function isInZones(zones: readonly string[], name: string): boolean {
  return zones.some((zone) => relativeTo(zone, name) !== undefined);
}

const EXAMPLES: Record<RecordType, string> = {
  A: '192.0.2.1',
  AAAA: '2001:db8::1',
  CNAME: 'other.example.net',
  MX: '10 mail.example.com',
  TXT: '"v=spf1 mx -all"',
  CAA: '0 issue "letsencrypt.org"',
  SRV: '10 5 5222 chat.example.com',
};
const QUOTED = /"(?:[^"\\]|\\.)*"/g;
const CAA = /^(\d+)\s+([a-z0-9]{1,15})\s+("[ !#-~]{0,1024}"|[!#-~]{1,1024})$/i;

/** Turns a relative name into a whole one. */
export type Completer = (given: string) => string;

export function parseRecordType(given: string): RecordType {
  const type = RECORD_TYPES.find((known) => known === given.toUpperCase());
  if (type) return type;
  const problem = `Edgetide holds no records of the type ${quote(given)}.`;
  throw new EdgetideError('invalid', problem, `It holds ${RECORD_TYPES.join(', ')}.`);
}

export function checkTtl(ttl: number): number {
  if (Number.isInteger(ttl) && ttl >= 0 && ttl <= LONGEST_RECORD_TTL) return ttl;
  const remedy = `Give whole seconds, from 0 to ${LONGEST_RECORD_TTL}.`;
  throw new EdgetideError('invalid', `The TTL ${ttl} is not valid.`, remedy);
}

/** Returns a value in the one spelling in which it is stored, compared and shown. */
export function parseRecordValue(type: RecordType, given: string, complete: Completer): string {
  const value = type === 'TXT' ? textValue(given) : fieldsValue(type, given.trim(), complete);
  if (value !== undefined) return value;
  const problem = `${quote(given)} is not a value for a record of the type ${type}.`;
  throw new EdgetideError(
    'invalid',
    problem,
    `Give one such as ${EXAMPLES[type]}${type === 'TXT' ? ', in UTF-8' : ''}.`,
  );
}

function fieldsValue(type: Exclude<RecordType, 'TXT'>, given: string, complete: Completer): string | undefined {
  switch (type) {
    case 'A':
      return z.ipv4().safeParse(given).data;
    case 'AAAA':
      return z.ipv6().safeParse(given).success ? ipaddr.IPv6.parse(given).toRFC5952String() : undefined;
    case 'CNAME':
      return given === '.' ? undefined : numbersAndTarget(0, given, complete);
    case 'MX':
      return numbersAndTarget(1, given, complete);
    case 'SRV':
      return numbersAndTarget(3, given, complete);
    case 'CAA':
      return caaValue(given);
  }
}

function numbersAndTarget(count: number, given: string, complete: Completer): string | undefined {
  const words = given.split(/\s+/);
  const target = words.pop() ?? '';
  if (words.length !== count || !words.every((word) => /^\d+$/.test(word) && Number(word) <= 0xffff)) return undefined;
  if (target === '' || target.includes('*') || /^[\d.]+\.\d+\.?$/.test(target)) return undefined;
  return [...words.map(Number), target === '.' ? target : complete(target)].join(' ');
}

function caaValue(given: string): string | undefined {
  const [, flags, tag, word = ''] = CAA.exec(given) ?? [];
  const value = textOf([word]);
  if (!tag || Number(flags) > 0xff || value === undefined || /[^ !#-[\]-~]/.test(value)) return undefined;
  return `${Number(flags)} ${tag.toLowerCase()} "${value}"`;
}

/** Mail providers show a value bare, or in quoted pieces as in a zone file. */
function textValue(given: string): string | undefined {
  if (given.length > 8 * LONGEST_TEXT_BYTES) throw textTooLong();
  const isQuoted = given.trim().startsWith('"') && given.replace(QUOTED, '').trim() === '';
  const text = isQuoted ? textOf(given.match(QUOTED) ?? []) : given;
  if (new TextEncoder().encode(text).length > LONGEST_TEXT_BYTES) throw textTooLong();
  return text?.isWellFormed() ? text : undefined;
}

function textTooLong(): EdgetideError {
  return new EdgetideError('invalid', `The text is over ${LONGEST_TEXT_BYTES} bytes.`, 'Shorten it.');
}
