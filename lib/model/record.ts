import { z } from 'zod';
import { EdgetideError } from './errors.ts';

const MOST_SHOWN = 10;

/** Collects the faults of a file's records, so that one attempt shows them all. */
export class RecordFaults {
  readonly #faults: string[] = [];

  /** A record without a line is not from a file, and its fault is thrown as it is. */
  check(line: number | undefined, work: () => void): void {
    try {
      work();
    } catch (error) {
      if (line === undefined || !(error instanceof EdgetideError)) throw error;
      this.#faults.push(`Line ${line}: ${error.message}`);
    }
  }

  throwIfAny(): void {
    if (this.#faults.length === 0) return;
    const more = this.#faults.length - MOST_SHOWN;
    const lines = [...this.#faults.slice(0, MOST_SHOWN), ...(more > 0 ? [`And ${more} more.`] : [])];
    const problem = `Nothing was imported.\n${lines.map((line) => `  ${line}\n`).join('')}`;
    throw new EdgetideError('invalid', problem, 'Correct or remove those lines, and import the file again.');
  }
}

export const RECORD_TYPES = ['A', 'AAAA', 'CNAME', 'MX', 'TXT', 'CAA', 'SRV'] as const;
export type RecordType = (typeof RECORD_TYPES)[number];

export const DEFAULT_RECORD_TTL = 3600;
export const LONGEST_RECORD_TTL = 604_800;
export const MOST_RECORDS = 5000;
/** The limit on records of one name and type. With `LARGEST_SET_BYTES`, any answer easily fits a TCP message. */
export const MOST_RECORDS_IN_SET = 100;
export const LARGEST_SET_BYTES = 16_384;
export const LONGEST_TEXT_BYTES = 4096;
export const LARGEST_ZONE_FILE_BYTES: number = 1024 * 1024;
/** How many CNAME records one answer follows. */
export const LONGEST_CHAIN = 8;

export const recordSchema = z.object({
  name: z.string().describe('Whole, in lower case, with no final dot'),
  type: z.enum(RECORD_TYPES),
  ttl: z.number().describe('In seconds; the same for all records of a name and type'),
  value: z.string().describe('Such as 192.0.2.1, 10 mail.example.com or 0 issue "ca.example"; of TXT, the bare text'),
});
export type StaticRecord = z.output<typeof recordSchema>;

/** A record to be added. Without a TTL, it takes that of the others of its name and type. */
export interface WantedRecord extends Omit<StaticRecord, 'ttl'> {
  ttl: number | undefined;
  /** Its line in the zone file, if it is from one. */
  line?: number;
}

export const recordListSchema = z.object({
  zones: z.array(z.object({ zone: z.string(), nameServer: z.string() })).describe('Those being served'),
  records: z.array(recordSchema),
});
export type RecordList = z.output<typeof recordListSchema>;

export const recordRequestSchema = z.strictObject({
  name: z.string('must be a name such as @, www or www.example.com'),
  type: z.string('must be a type such as A'),
  value: z.string('must be text'),
  ttl: z.number('must be a number of seconds').optional(),
});
export type RecordRequest = z.output<typeof recordRequestSchema>;

export const recordsAddedSchema = z.object({
  added: z.array(recordSchema).describe('Those that are new, or have a new TTL'),
  unchanged: z.array(recordSchema),
  warnings: z.array(z.string()),
});
export type RecordsAdded = z.output<typeof recordsAddedSchema>;

export interface RecordFilter {
  name: string;
  type: string;
  /** If left out, all records of that name and type match. */
  value?: string;
}

/** Whether the record says where a name's clients go, as a service does. */
export function givesAddress({ type }: Pick<StaticRecord, 'type'>): boolean {
  return type === 'A' || type === 'AAAA' || type === 'CNAME';
}

/** Returns the name that a CNAME, MX or SRV record points to, which is "." for none. */
export function targetOf({ type, value }: StaticRecord): string | undefined {
  return type === 'CNAME' || type === 'MX' || type === 'SRV' ? value.slice(value.lastIndexOf(' ') + 1) : undefined;
}

/** The fields of a CAA record. */
export function caaOf(record: Pick<StaticRecord, 'value'>): { flags: number; tag: string; value: string } {
  const [flags, tag = '', ...quoted] = record.value.split(' ');
  return { flags: Number(flags), tag, value: quoted.join(' ').slice(1, -1) };
}
