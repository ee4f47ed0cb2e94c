import { type Header, Packet, type Reader } from 'dns2';
import type { SubnetEcho } from './client-subnet.ts';

export interface Question {
  /** Lower case. A byte that no host name has, such as a dot inside a label, reads as "?" and so matches nothing. */
  name: string;
  type: number;
  class: number;
  /** The question as it was sent. */
  bytes: Buffer;
}

export interface Edns {
  version: number;
  payloadSize: number;
  dnssecOk: boolean;
  /** The record's data, if it is of version 0 and its lengths add up. */
  options?: Buffer;
  /** Not read, but set for the reply. */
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

/**
 * Undefined for what must get no reply: a scrap, or a response, which could start a loop between two servers.
 *
 * `Packet.parse` does not fit here. It loses label boundaries, follows compression pointers at a cost that
 * the sender chooses, and rejects the valid /56 client-subnet option that public resolvers send.
 */
export function readQuery(message: Buffer): Query | undefined {
  if (message.length < Packet.HEADER_SIZE) return undefined;
  const reader = new Packet.Reader(message);
  const header = Packet.Header.parse(reader);
  if (header.qr) return undefined;

  const query: Query = { header, malformed: false };
  try {
    for (let index = 0; index < header.qdcount; index++) {
      if (header.qdcount === 1) query.question = readQuestion(reader);
      else skipQuestion(reader);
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

function skipQuestion(reader: Reader): void {
  readName(reader);
  readBytes(reader, 4);
}

function readRecord(reader: Reader, query: Query, additional: boolean): void {
  const { labels, compressed } = readName(reader);
  const type = reader.read(16);
  if (type !== Packet.TYPE.EDNS) {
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
