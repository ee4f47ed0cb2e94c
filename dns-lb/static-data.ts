import { Packet, type Resource } from 'dns2';
import { caaOf, type StaticRecord, targetOf } from '../lib/model/record.ts';

const LONGEST_STRING_BYTES = 255;

/** One name's static records, ready to be copied into replies. */
export interface StaticData {
  /** By type. Each is a record in wire format, without its owner. */
  sets: Map<number, Buffer[]>;
  /** The target of its CNAME. */
  target: string | undefined;
}

export function staticDataOf(records: readonly StaticRecord[]): StaticData {
  const sets = new Map<number, Buffer[]>();
  for (const [type, set] of Map.groupBy(records, (record) => Packet.TYPE[record.type])) {
    // A set has one TTL (RFC 2181, 5.2).
    const ttl = Math.min(...set.map((record) => record.ttl));
    const resources = set.map((record) => ({ type, class: Packet.CLASS.IN, ttl, ...fieldsOf(record) }) as Resource);
    sets.set(type, resources.map(withoutOwner));
  }
  return { sets, target: records.find(({ type }) => type === 'CNAME')?.value };
}

/** Checks records from another process, since one that cannot be encoded would stop the name server's thread. */
export function isEncodable(records: readonly StaticRecord[]): boolean {
  try {
    staticDataOf(records);
    return true;
  } catch {
    return false;
  }
}

/** Encodes a record without compression, so that it can stand anywhere in a message. */
export function withoutOwner(resource: Resource): Buffer {
  return Packet.Resource.encode(new Packet.Resource({ ...resource, name: '' })).subarray(1);
}

function fieldsOf(record: StaticRecord): object {
  const { type, value } = record;
  const [priority, weight, port] = value.split(' ').map(Number);
  switch (type) {
    case 'A':
    case 'AAAA':
      return { address: value };
    case 'CNAME':
      return { domain: value };
    case 'MX':
      return { priority, exchange: targetOf(record) };
    case 'SRV':
      return { priority, weight, port, target: targetOf(record) };
    case 'CAA':
      return caaOf(record);
    case 'TXT':
      return { data: stringsOf(Buffer.from(value)) };
  }
}

/** Readers join the strings before they decode them, so a cut may fall inside a character. */
function stringsOf(text: Buffer): Buffer[] {
  const count = Math.max(1, Math.ceil(text.length / LONGEST_STRING_BYTES));
  const starts = Array.from({ length: count }, (_, at) => at * LONGEST_STRING_BYTES);
  return starts.map((start) => text.subarray(start, start + LONGEST_STRING_BYTES));
}
