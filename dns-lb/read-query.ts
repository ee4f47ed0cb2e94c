import { type Header, Packet, type Reader } from 'dns2';
import type { SubnetEcho } from './edns-options.ts';

export interface Question {
  /** Lower case. A byte that no host name has, such as a dot inside a label, reads as "?" and so matches nothing. */
  name: string;
  type: number;
  class: number;
  /** The question as it was sent. */
  bytes: Buffer;
}

interface Edns {
  version: number;
  payloadSize: number;
  dnssecOk: boolean;
  /** The record's data, if it is of version 0 and its lengths add up. */
  options?: Buffer;
  /** The client subnet to return, which the caller fills in. */
  echo?: SubnetEcho;
}

export interface Query {
  header: Header;
  /** A malformed query keeps whichever of `question` and `edns` came before the fault. */
  malformed: boolean;
  question?: Question;
  edns?: Edns;
}

const MAX_LABEL_BYTES = 63;
const MAX_NAME_BYTES = 255;
const DNSSEC_OK = 0x8000;
const OPT_TYPE = 41;
const CLASS_IN = 1;
export const HEADER_BYTES = 12;
const TYPE_AND_CLASS_BYTES = 4;
const OPT_BYTES = 11;

/** QR and the opcode, in the header's third byte. */
const NOT_A_STANDARD_QUERY = 0xf8;

/**
 * Returns undefined for what must get no reply: less than a header, or a response, which could start a loop.
 *
 * `Packet.parse` does not fit here. It loses label boundaries, follows compression pointers at a cost that
 * the sender chooses, and rejects the valid /56 client-subnet option that public resolvers send.
 */
export function readQuery(message: Buffer): Query | undefined {
  if (message.length < HEADER_BYTES) return undefined;
  const reader = new Packet.Reader(message);
  const header = Packet.Header.parse(reader);
  if (header.qr) return undefined;

  const query: Query = { header, malformed: false };
  try {
    for (let index = 0; index < header.qdcount; index++) {
      if (header.qdcount === 1) query.question = readQuestion(reader);
      else {
        readName(reader);
        readBytes(reader, TYPE_AND_CLASS_BYTES);
      }
    }
    const beforeAdditional = header.ancount + header.nscount;
    for (let index = 0; index < beforeAdditional + header.arcount; index++) {
      readRecord(reader, query, index >= beforeAdditional);
    }
    query.malformed = reader.remaining() > 0;
  } catch {
    query.malformed = true;
  }
  return query;
}

function readQuestion(reader: Reader): Question {
  const start = reader.offset / 8;
  const { labels, compressed } = readName(reader);
  if (compressed) throw new RangeError('The first name in a message has nothing to point back to.');
  const name = labels.map((label) => label.replace(/[^\w*-]/g, '?').toLowerCase()).join('.');
  const type = reader.read(16);
  const queryClass = reader.read(16);
  return { name, type, class: queryClass, bytes: reader.buffer.subarray(start, reader.offset / 8) };
}

function readRecord(reader: Reader, query: Query, additional: boolean): void {
  const { labels, compressed } = readName(reader);
  const type = reader.read(16);
  if (type !== OPT_TYPE) {
    readBytes(reader, 6);
    readBytes(reader, reader.read(16));
    return;
  }
  if (query.edns) throw new RangeError('A message has at most one OPT record.');
  const payloadSize = reader.read(16);
  readBytes(reader, 1);
  const version = reader.read(8);
  query.edns = { version, payloadSize, dnssecOk: (reader.read(16) & DNSSEC_OK) !== 0 };
  if (!additional || compressed || labels.length > 0) throw new RangeError('The OPT record is misplaced.');

  // The options' lengths must add up. Later versions may lay them out differently.
  const options = new Packet.Reader(readBytes(reader, reader.read(16)));
  while (version === 0 && options.remaining() > 0) {
    readBytes(options, 2);
    readBytes(options, options.read(16));
  }
  if (version === 0) query.edns.options = options.buffer;
}

/** Stops at a compression pointer without following it. */
function readName(reader: Reader): { labels: string[]; compressed: boolean } {
  const labels: string[] = [];
  let size = 1;
  for (let length = reader.read(8); length > 0; length = reader.read(8)) {
    if (length >= Packet.Name.COPY) {
      readBytes(reader, 1);
      return { labels, compressed: true };
    }
    size += length + 1;
    if (length > MAX_LABEL_BYTES || size > MAX_NAME_BYTES) throw new RangeError('A name is too long.');
    labels.push(readBytes(reader, length).toString('latin1'));
  }
  return { labels, compressed: false };
}

function readBytes(reader: Reader, count: number): Buffer {
  if (count * 8 > reader.remaining()) throw new RangeError('The message ends early.');
  const start = reader.offset / 8;
  reader.offset += count * 8;
  return reader.buffer.subarray(start, start + count);
}

function wordAt(message: Buffer, at: number): number {
  return ((message[at] ?? 0) << 8) | (message[at + 1] ?? 0);
}

/**
 * The fast path's reader, for a well-formed query with one question of class IN and at most an OPT record of version 0.
 * One object is filled in again for each message, so that reading allocates nothing.
 */
export class PlainQuery {
  nameEnd = 0;
  questionEnd = 0;
  type = 0;
  edns = false;
  dnssecOk = false;

  /** Returns false for any other message, and the fields then mean nothing. */
  read(message: Buffer): boolean {
    if ((message[2] ?? 0) & NOT_A_STANDARD_QUERY) return false;
    const additionals = wordAt(message, 10);
    if (wordAt(message, 4) !== 1 || wordAt(message, 6) !== 0 || wordAt(message, 8) !== 0 || additionals > 1)
      return false;

    let at = HEADER_BYTES;
    for (let length = message[at] ?? 0; length > 0; length = message[at] ?? 0) {
      if (length > MAX_LABEL_BYTES) return false;
      at += length + 1;
    }
    this.nameEnd = at + 1;
    this.questionEnd = this.nameEnd + TYPE_AND_CLASS_BYTES;
    this.type = wordAt(message, this.nameEnd);
    if (wordAt(message, this.nameEnd + 2) !== CLASS_IN) return false;

    this.edns = additionals === 1;
    return this.edns ? this.#readOpt(message, this.questionEnd) : this.questionEnd === message.length;
  }

  /** The data of the OPT record of the message that was read last, if there is any. */
  optionsOf(message: Buffer): Buffer | undefined {
    const start = this.questionEnd + OPT_BYTES;
    return this.edns && start < message.length ? message.subarray(start) : undefined;
  }

  #readOpt(message: Buffer, start: number): boolean {
    const version = message[start + 6];
    if (message[start] !== 0 || wordAt(message, start + 1) !== OPT_TYPE || version !== 0) return false;
    this.dnssecOk = (wordAt(message, start + 7) & DNSSEC_OK) !== 0;
    let at = start + OPT_BYTES;
    if (at + wordAt(message, start + 9) !== message.length) return false;
    // The options' lengths must add up.
    while (at < message.length) at += 4 + wordAt(message, at + 2);
    return at === message.length;
  }
}
