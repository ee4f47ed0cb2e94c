// Plain address queries are answered from pre-encoded bytes. A property test holds them equal to what `dns2` writes.

import { Buffer } from 'node:buffer';
import { Packet } from 'dns2';
import { addressLimit, answer, familyOf, kindOf, lookupOf, resolveQuery } from './answer.ts';
import { LONGEST_OPTION_BYTES } from './edns-options.ts';
import type { Lookup } from './lookup-counter.ts';
import type { ReplyKind } from './rate-limiter.ts';
import { HEADER_BYTES, type PlainQuery, type Query, type Question, readQuery } from './read-query.ts';
import type { Rotation } from './rotation.ts';
import { EDNS_UDP_BYTES, PLAIN_UDP_BYTES, writeReply } from './write-reply.ts';
import { isHeld, type Zone, type ZoneNode } from './zone.ts';

const RESPONSE_AND_AUTHORITATIVE = 0x84;
const TRUNCATED = 0x02;
const RECURSION_DESIRED = 0x01;
const CHECKING_DISABLED = 0x10;
const POINTER_TO_QUESTION = 0xc000 | HEADER_BYTES;
/** A record's owner, type, class, TTL and length. */
const RECORD_HEAD_BYTES = 12;
/** An SOA ends with the serial and four timers. */
const SERIAL_FROM_END = 20;
const CLASS_IN = Packet.CLASS.IN;

function optRecord(flags: number): string {
  return String.fromCharCode(0, 0, Packet.TYPE.EDNS, EDNS_UDP_BYTES >> 8, EDNS_UDP_BYTES & 0xff, 0, 0, flags, 0, 0, 0);
}
const OPT = optRecord(0);
const OPT_DNSSEC_OK = optRecord(0x80);

/** Scratch space for the addresses of each reply. */
const listed: string[] = [];

/** Bytes are kept as strings, which lie in one piece of memory where a typed array takes two or three. */
function put(reply: Buffer, start: number, bytes: string): void {
  for (let at = 0; at < bytes.length; at++) reply[start + at] = bytes.charCodeAt(at);
}

function putWord(reply: Buffer, at: number, word: number): void {
  reply[at] = word >> 8;
  reply[at + 1] = word;
}

/** A reply's header, question and OPT record, around room for its other records. */
function frame(message: Buffer, query: PlainQuery, flags: number, recordsBytes: number): Buffer {
  const optStart = query.questionEnd + recordsBytes;
  // A slice of Node's pool. One buffer for all would be overwritten while the system still had it queued.
  const reply = Buffer.allocUnsafe(optStart + (query.edns ? OPT.length : 0));
  for (let at = 0; at < query.questionEnd; at++) reply[at] = message[at] ?? 0;
  reply[2] = flags | ((message[2] ?? 0) & RECURSION_DESIRED);
  reply[3] = (message[3] ?? 0) & CHECKING_DISABLED;
  if (query.edns) put(reply, optStart, query.dnssecOk ? OPT_DNSSEC_OK : OPT);
  return reply;
}

/** The reply to a rate-limited query: its question alone, marked truncated. In a flood, most replies are these. */
export function writeSlip(message: Buffer, query: PlainQuery): Buffer {
  return frame(message, query, RESPONSE_AND_AUTHORITATIVE | TRUNCATED, 0);
}

/** The reply for one name and type, encoded in advance. It is valid until the name or the settings change. */
class PrecompiledReply {
  readonly name: string;
  readonly kind: ReplyKind;
  readonly lookup: Lookup | undefined;
  /** Whether it always fits in a UDP reply. */
  readonly fits: boolean;
  /** Whether it still fits with a client subnet option. */
  readonly fitsEcho: boolean;
  readonly #zone: Zone;
  readonly #type: number;
  /** Unset for an empty answer. */
  readonly #rotation: Rotation | undefined;
  readonly #recordBytes: number;
  readonly #soa: string = '';

  constructor(zone: Zone, node: ZoneNode, query: Query, question: Question) {
    const { header } = query;
    const resolved = resolveQuery(zone, query);
    const family = familyOf(question.type);
    this.name = node.name;
    this.kind = kindOf(resolved);
    this.lookup = lookupOf(resolved);
    this.#zone = zone;
    this.#type = question.type;
    this.#rotation = family && node[family].size > 0 ? node[family] : undefined;
    this.#recordBytes = RECORD_HEAD_BYTES + (family === 'ipv4' ? 4 : 16);
    const questionEnd = HEADER_BYTES + question.bytes.length;
    if (!this.#rotation) {
      // Its names are compressed against the question, so dns2 writes it once.
      const { bytes } = writeReply({ header, question, malformed: false }, answer(zone, resolved), 'tcp');
      this.#soa = bytes.toString('latin1', questionEnd);
    }
    this.fits = questionEnd + this.#soa.length + OPT.length <= PLAIN_UDP_BYTES;
    const recordsBytes = this.#rotation ? addressLimit(zone) * this.#recordBytes : this.#soa.length;
    this.fitsEcho = questionEnd + recordsBytes + OPT.length + LONGEST_OPTION_BYTES <= PLAIN_UDP_BYTES;
  }

  /** Advances the rotation. */
  write(message: Buffer, query: PlainQuery): Buffer {
    const answers = this.#rotation?.draw(addressLimit(this.#zone), listed) ?? 0;
    const recordsBytes = answers * this.#recordBytes + this.#soa.length;
    const reply = frame(message, query, RESPONSE_AND_AUTHORITATIVE, recordsBytes);
    // The low bytes of the answer and authority counts. The other counts are the query's.
    reply[7] = answers;
    reply[9] = answers === 0 ? 1 : 0;
    for (let index = 0; index < answers; index++) {
      this.#writeRecord(reply, query.questionEnd + index * this.#recordBytes, listed[index] ?? '');
    }
    if (answers === 0) {
      put(reply, query.questionEnd, this.#soa);
      reply.writeUInt32BE(this.#zone.serial >>> 0, query.questionEnd + recordsBytes - SERIAL_FROM_END);
    }
    return reply;
  }

  #writeRecord(reply: Buffer, at: number, address: string): void {
    const { ttl } = this.#zone;
    putWord(reply, at, POINTER_TO_QUESTION);
    putWord(reply, at + 2, this.#type);
    putWord(reply, at + 4, CLASS_IN);
    putWord(reply, at + 6, ttl >>> 16);
    putWord(reply, at + 8, ttl);
    putWord(reply, at + 10, address.length);
    put(reply, at + RECORD_HEAD_BYTES, address);
  }
}

const HTTPS = 65;
/** What a browser asks before it connects. */
const TYPES: number[] = [Packet.TYPE.A, Packet.TYPE.AAAA, HTTPS];
const HOST_NAME = /^(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

interface Entry {
  readonly name: string;
  /** For an alias, the node of its service. */
  readonly node: ZoneNode;
  /** The whole name in wire format, in lower case. */
  readonly wire: string;
  /** In the order of `TYPES`, each made when it is first asked for. */
  readonly replies: (PrecompiledReply | undefined)[];
}

/** Finds the reply to a plain address query from its bytes, without building strings or packets. */
export class FastPath {
  readonly #zone: Zone;

  readonly #byHash = new Map<number, Entry[]>();

  constructor(zone: Zone) {
    this.#zone = zone;
  }

  /** Call this for each name that has changed in the zone. */
  refresh(name: string): void {
    const whole = name === '' ? this.#zone.origin : `${name}.${this.#zone.origin}`;
    if (!HOST_NAME.test(whole)) return;
    const labels = [...whole.split('.'), ''];
    const bytes = Buffer.from(labels.map((label) => String.fromCharCode(label.length) + label).join(''));
    const hash = hashOf(bytes, 0, bytes.length);
    const wire = bytes.toString('latin1');
    const entries = this.#byHash.get(hash)?.filter((entry) => entry.name !== name) ?? [];
    const owner = this.#zone.nodes.get(name);
    const node = owner && this.#zone.addressNode(owner);
    if (node?.counted && !isHeld(node)) entries.push({ name, node, wire, replies: TYPES.map(() => undefined) });
    if (entries.length > 0) this.#byHash.set(hash, entries);
    else this.#byHash.delete(hash);
  }

  refreshAll(): void {
    this.#byHash.clear();
    for (const name of this.#zone.nodes.keys()) this.refresh(name);
  }

  /** Returns undefined if the full path must answer. It advances no rotation and counts nothing. */
  match(message: Buffer, query: PlainQuery): PrecompiledReply | undefined {
    const slot = TYPES.indexOf(query.type);
    const entries = slot < 0 ? undefined : this.#byHash.get(hashOf(message, HEADER_BYTES, query.nameEnd));
    if (!entries) return undefined;
    for (const { wire, node, replies } of entries) {
      if (!asksFor(wire, message)) continue;
      const reply = replies[slot] ?? precompile(this.#zone, node, message);
      replies[slot] = reply;
      return reply?.fits ? reply : undefined;
    }
    return undefined;
  }
}

function precompile(zone: Zone, node: ZoneNode, message: Buffer): PrecompiledReply | undefined {
  const query = readQuery(message);
  return query?.question && new PrecompiledReply(zone, node, query, query.question);
}

function asksFor(wire: string, message: Buffer): boolean {
  for (let at = 0; at < wire.length; at++) {
    if (wire.charCodeAt(at) !== lowerCase(message[HEADER_BYTES + at] ?? 0)) return false;
  }
  return true;
}

function lowerCase(byte: number): number {
  return byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte;
}

/** Hashes a name in wire format, ignoring case. Thirty bits, so that V8 need not box the result. */
function hashOf(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + ((bytes[at] ?? 0) | 0x20)) | 0;
  return hash & 0x3fffffff;
}
