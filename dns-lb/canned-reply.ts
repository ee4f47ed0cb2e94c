import { Buffer } from 'node:buffer';
import { Packet } from 'dns2';
import { addressLimit, answer, familyOf, kindOf, lookupOf, subjectOf } from './answer.ts';
import { LONGEST_OPTION_BYTES } from './client-subnet.ts';
import type { Lookup } from './lookup-counter.ts';
import type { PlainQuery } from './plain-query.ts';
import type { ReplyKind } from './rate-limiter.ts';
import type { Query, Question } from './read-query.ts';
import type { Rotation } from './rotation.ts';
import { EDNS_UDP_BYTES, PLAIN_UDP_BYTES, writeReply } from './write-reply.ts';
import type { Zone, ZoneNode } from './zone.ts';

const RESPONSE_AND_AUTHORITATIVE = 0x84;
const TRUNCATED = 0x02;
const RECURSION_DESIRED = 0x01;
const CHECKING_DISABLED = 0x10;
const POINTER_TO_QUESTION = 0xc000 | Packet.HEADER_SIZE;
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

/** Reused by every reply. */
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

/** For a limited query, which in a flood is most of them. */
export function writeTruncatedEcho(message: Buffer, query: PlainQuery): Buffer {
  return frame(message, query, RESPONSE_AND_AUTHORITATIVE | TRUNCATED, 0);
}

/** The reply for one name and type, encoded ahead. It lasts until the name or the settings change. */
export class CannedReply {
  readonly name: string;
  readonly kind: ReplyKind;
  readonly lookup: Lookup | undefined;
  /** False if it might have to be truncated. */
  readonly fits: boolean;
  /** The same, with a client subnet after it. */
  readonly fitsEcho: boolean;
  readonly #zone: Zone;
  readonly #type: number;
  /** Unset for an empty answer. */
  readonly #rotation: Rotation | undefined;
  readonly #recordBytes: number;
  readonly #soa: string = '';

  constructor(zone: Zone, node: ZoneNode, query: Query, question: Question) {
    const { header } = query;
    const subject = subjectOf(zone, query);
    const family = familyOf(question.type);
    this.name = node.name;
    this.kind = kindOf(subject);
    this.lookup = lookupOf(subject);
    this.#zone = zone;
    this.#type = question.type;
    this.#rotation = family && node[family].size > 0 ? node[family] : undefined;
    this.#recordBytes = RECORD_HEAD_BYTES + (family === 'ipv4' ? 4 : 16);
    const questionEnd = Packet.HEADER_SIZE + question.bytes.length;
    if (!this.#rotation) {
      // Its names are compressed against the question, so dns2 writes it once.
      const { bytes } = writeReply({ header, question, malformed: false }, answer(zone, subject), 'tcp');
      this.#soa = bytes.toString('latin1', questionEnd);
    }
    this.fits = questionEnd + this.#soa.length + OPT.length <= PLAIN_UDP_BYTES;
    const recordsBytes = this.#rotation ? addressLimit(zone) * this.#recordBytes : this.#soa.length;
    this.fitsEcho = questionEnd + recordsBytes + OPT.length + LONGEST_OPTION_BYTES <= PLAIN_UDP_BYTES;
  }

  /** Takes a turn of the rotation. */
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
