import { randomInt } from 'node:crypto';
import { Packet } from 'dns2';
import ipaddr from 'ipaddr.js';
import { writeSiteOption } from '../../dns-lb/edns-options.ts';
import type { Query } from '../../dns-lb/read-query.ts';
import { wireName } from './firewall.ts';

export const TYPE = { A: 1, CNAME: 5, SOA: 6, AAAA: 28, OPT: 41 } as const;
export const CODE = { ok: 0, malformed: 1, failure: 2, notImplemented: 4, refused: 5 } as const;
const FLAG = { response: 0x8000, truncated: 0x200, recursionDesired: 0x100, recursionAvailable: 0x80 } as const;
const CLASS_IN = 1;
const POINTER_TO_QUESTION = 0xc00c;
const PLAIN_UDP_BYTES = 512;
const EDNS_BYTES = 1232;
const EMPTY_OPT_BYTES = 11;
/** This many always fit a plain UDP reply, whatever the name. */
const MOST_ADDRESSES = 8;

export interface Address {
  address: string;
  ttl: number;
}

interface Findings {
  addresses: Address[];
  /** The end of its chain of CNAME records. */
  alias?: { name: string; ttl: number };
  /** The name server that an SOA answer names. */
  primary?: string;
}

function words(...values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 2);
  for (const [index, value] of values.entries()) bytes.writeUInt16BE(value, index * 2);
  return bytes;
}

function optRecord(payloadSize: number, options: Buffer = Buffer.alloc(0)): Buffer {
  return Buffer.concat([Buffer.of(0), words(TYPE.OPT, payloadSize, 0, 0, options.length), options]);
}

export const codeOfReply = (reply: Buffer): number => reply.readUInt8(3) & 0xf;
export const hasAnswers = (reply: Buffer): boolean => reply.readUInt16BE(6) > 0;
export const isTruncated = (reply: Buffer): boolean => (reply.readUInt16BE(2) & FLAG.truncated) !== 0;

export function questionFor(name: string, type: number): Buffer {
  return Buffer.concat([wireName(name), words(type, CLASS_IN)]);
}

/** A query with a `site` is for one of the fleet's name servers. `asker` sets how large the reply may be. */
export function writeQuery(question: Buffer, site?: string, asker?: Query): Buffer {
  const size = asker ? (asker.edns?.payloadSize ?? PLAIN_UDP_BYTES) : EDNS_BYTES;
  const header = words(randomInt(0x10000), FLAG.recursionDesired, 1, 0, 0, 1);
  return Buffer.concat([header, question, optRecord(size, site === undefined ? undefined : writeSiteOption(site))]);
}

/** Turns a name server's reply to `writeQuery` into a resolver's reply to the instance that asked. */
export function passOn({ header, edns }: Query, reply: Buffer): Buffer {
  const endsInOpt = reply.readUInt16BE(10) > 0 && reply.readUInt16BE(reply.length - EMPTY_OPT_BYTES + 1) === TYPE.OPT;
  const losesOpt = endsInOpt && !edns;
  const copy = Buffer.from(losesOpt ? reply.subarray(0, -EMPTY_OPT_BYTES) : reply);
  const flags = (copy.readUInt16BE(2) & ~FLAG.recursionDesired) | (header.rd ? FLAG.recursionDesired : 0);
  words(header.id, flags | FLAG.recursionAvailable).copy(copy);
  if (losesOpt) copy.writeUInt16BE(copy.readUInt16BE(10) - 1, 10);
  return copy;
}

/** The addresses go under the name that was asked for. */
export function writeReply({ header, question, edns }: Query, code: number, found: readonly Address[] = []): Buffer {
  const records = found.slice(0, MOST_ADDRESSES).map(({ address, ttl }) => {
    const bytes = Buffer.from(ipaddr.parse(address).toByteArray());
    const type = bytes.length === 4 ? TYPE.A : TYPE.AAAA;
    return Buffer.concat([words(POINTER_TO_QUESTION, type, CLASS_IN, ttl >>> 16, ttl & 0xffff, bytes.length), bytes]);
  });
  const echoed = (header.opcode << 11) | (header.rd ? FLAG.recursionDesired : 0);
  const flags = FLAG.response | FLAG.recursionAvailable | echoed | code;
  return Buffer.concat([
    words(header.id, flags, question ? 1 : 0, records.length, 0, edns ? 1 : 0),
    ...(question ? [question.bytes] : []),
    ...records,
    ...(edns ? [optRecord(EDNS_BYTES)] : []),
  ]);
}

export function readFindings(reply: Buffer): Findings {
  type Answer = Partial<Address> & { type: number; domain?: string; primary?: string };
  const answers = Packet.parse(reply).answers as Answer[];
  const alias = answers.findLast(({ type }) => type === TYPE.CNAME);
  return {
    addresses: answers.flatMap(({ address, ttl = 0 }) => (address ? { address, ttl } : [])),
    alias: alias?.domain ? { name: alias.domain.toLowerCase(), ttl: alias.ttl ?? 0 } : undefined,
    primary: answers.find(({ type }) => type === TYPE.SOA)?.primary,
  };
}
