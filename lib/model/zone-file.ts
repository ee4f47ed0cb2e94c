import { EdgetideError } from './errors.ts';
import { relativeTo } from './hostname.ts';
import { LARGEST_ZONE_FILE_BYTES, RecordFaults, type WantedRecord } from './record.ts';
import {
  checkTtl,
  nameUnder,
  parseRecordType,
  parseRecordValue,
  type ZoneEntry,
  zoneEntriesOf,
} from './record-value.ts';
import { quote } from './validate.ts';

const SECONDS_IN: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
const TTL = /^(\d+[smhdw])*\d+[smhdw]?$/i;
const SIGNING = ['DNSKEY', 'RRSIG', 'NSEC', 'NSEC3', 'NSEC3PARAM', 'CDS', 'CDNSKEY'];
const OWN = 'Edgetide gives its own';
/** The record types that an import skips, and why the zone does not need them. */
const SKIPPED_TYPES = new Map<string, string>([
  ['SOA', OWN],
  ['SPF', 'mail servers read only the TXT record'],
  ...SIGNING.map((type): [string, string] => [type, 'Edgetide does not sign the zone']),
]);

export interface ZoneFile {
  records: WantedRecord[];
  /** What was passed over or changed, each with its line. */
  warnings: string[];
}

export function checkZoneFileSize(bytes: number): void {
  if (bytes <= LARGEST_ZONE_FILE_BYTES) return;
  throw new EdgetideError('invalid', 'The zone file is over 1 MiB.', 'Import it in parts.');
}

/** Reads the BIND format that registrars export. `zone` is the origin until the file names another. */
export function parseZoneFile(text: string, zone: string): ZoneFile {
  checkZoneFileSize(new TextEncoder().encode(text).length);
  const entries = zoneEntriesOf(text.replace(/^\uFEFF/, ''));
  const reader = new ZoneReader(zone);
  const faults = new RecordFaults();
  for (const entry of entries) faults.check(entry.line, () => reader.read(entry));
  const { records, warnings, undotted } = reader;
  const names = new Set(records.map(({ name }) => name));
  for (const { line, given, whole } of undotted) faults.check(line, () => names.has(whole) || lacksDot(given, whole));
  faults.throwIfAny();
  if (records.length + warnings.length > 0) return { records, warnings };
  throw new EdgetideError('invalid', 'The zone file has no records.', 'Export the zone in BIND format.');
}

class ZoneReader implements ZoneFile {
  readonly records: WantedRecord[] = [];
  readonly warnings: string[] = [];
  /** Targets such as mx.example.net, which most likely lack their final dot. */
  readonly undotted: { line: number; given: string; whole: string }[] = [];
  readonly #zone: string;
  #origin: string;
  #owner: { given: string; origin: string } | undefined;
  #defaultTtl: number | undefined;
  #lastTtl: number | undefined;

  constructor(zone: string) {
    this.#zone = zone;
    this.#origin = zone;
  }

  read({ line, isIndented, words }: ZoneEntry): void {
    const [first = '', ...others] = words;
    if (first.startsWith('$')) this.#readDirective(first, others);
    else {
      if (!isIndented) this.#owner = { given: first, origin: this.#origin };
      this.#readRecord(line, isIndented ? words : others);
    }
  }

  #readRecord(line: number, words: string[]): void {
    if (!this.#owner) throw invalid('It is indented, so it has no name.', 'Begin the line with one.');
    const { ttl, type, data } = fieldsOf(words);
    this.#lastTtl = ttl ?? this.#lastTtl;
    const { given, origin } = this.#owner;
    const name = nameUnder(origin, given);
    const reason = type === 'NS' && name === this.#zone ? OWN : SKIPPED_TYPES.get(type);
    if (reason) {
      this.warnings.push(`Line ${line}: passed over the ${type} record, since ${reason}.`);
      return;
    }
    const typed = given.toLowerCase();
    if (relativeTo(this.#zone, typed) !== undefined && name !== typed) lacksDot(given, name);
    if (type === 'NS') throw invalid(`Edgetide cannot delegate ${name} to other servers.`, 'Add its records instead.');

    const known = parseRecordType(type);
    const text = known === 'TXT' ? this.#quoted(line, data) : data.join(' ');
    const value = parseRecordValue(known, text, (target) => this.#target(line, target));
    const seconds = ttl ?? this.#defaultTtl ?? this.#lastTtl;
    this.records.push({ line, name, type: known, value, ttl: seconds === undefined ? undefined : checkTtl(seconds) });
  }

  #readDirective(directive: string, [value = '', ...rest]: string[]): void {
    const name = rest.length === 0 && directive.toUpperCase();
    if (name === '$TTL' && TTL.test(value)) this.#defaultTtl = secondsOf(value);
    else if (name === '$ORIGIN' && value === '.') this.#origin = '';
    else if (name === '$ORIGIN') {
      const isWhole = relativeTo(this.#zone, value.toLowerCase()) !== undefined;
      this.#origin = nameUnder(this.#origin, isWhole ? `${value}.` : value);
    } else throw invalid(`${quote(directive)} cannot be followed.`, 'Only $ORIGIN NAME and $TTL SECONDS are read.');
  }

  #target(line: number, given: string): string {
    const whole = nameUnder(this.#origin, given);
    if (this.#origin !== '' && /\.[^.]+$/.test(given)) this.undotted.push({ line, given, whole });
    return whole;
  }

  #quoted(line: number, data: string[]): string {
    const [first = ''] = data;
    if (data.length === 1 && !first.startsWith('"')) return `"${first}"`;
    if (data.length === 0 || data.some((word) => !word.startsWith('"'))) {
      throw invalid('The text is not in quotes, so its spaces would be lost.', 'Put it in double quotes.');
    }
    if (data.length > 1 && data.join('').length < 255) {
      this.warnings.push(`Line ${line}: joined the ${data.length} strings of the TXT record into one.`);
    }
    return data.join(' ');
  }
}

/** The TTL and the class are optional, and come in either order. */
function fieldsOf(words: string[]): { ttl: number | undefined; type: string; data: string[] } {
  const typeAt = words.findIndex((word) => !TTL.test(word) && word.toUpperCase() !== 'IN');
  const [type, ...data] = typeAt < 0 ? [] : words.slice(typeAt);
  const ttls = words.slice(0, typeAt).filter((word) => TTL.test(word));
  if (!type || ttls.length > 1) throw invalid('It is not a record.', 'Write one as: www 3600 IN A 192.0.2.1');
  return { ttl: ttls.map(secondsOf)[0], type: type.toUpperCase(), data };
}

function secondsOf(ttl: string): number {
  const parts = [...ttl.toLowerCase().matchAll(/(\d+)(\D?)/g)];
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (SECONDS_IN[unit] ?? 1), 0);
}

function lacksDot(given: string, whole: string): never {
  throw invalid(`${given} has no final dot, so it means ${whole}.`, 'Write the whole name, with a dot at its end.');
}

function invalid(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('invalid', problem, remedy);
}
