const HEADER_BYTES = 12;
const TYPE_AND_CLASS_BYTES = 4;
const OPT_BYTES = 11;
const OPT_TYPE = 41;
const CLASS_IN = 1;
const MAX_LABEL_BYTES = 63;
/** QR and the opcode, in the header's third byte. */
const NOT_A_STANDARD_QUERY = 0xf8;
const DNSSEC_OK = 0x8000;

export function lowerCase(byte: number): number {
  return byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte;
}

/** Of a name in wire format, whatever its case. Thirty bits, so that V8 need not box it. */
export function hashOf(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + ((bytes[at] ?? 0) | 0x20)) | 0;
  return hash & 0x3fffffff;
}

function wordAt(message: Buffer, at: number): number {
  return ((message[at] ?? 0) << 8) | (message[at + 1] ?? 0);
}

/**
 * A well-formed query with one question of class IN and at most an OPT record of version 0. One object is filled in
 * again for each message, so that reading allocates nothing.
 */
export class PlainQuery {
  readonly nameStart: number = HEADER_BYTES;
  nameEnd = 0;
  questionEnd = 0;
  type = 0;
  edns = false;
  dnssecOk = false;

  /** False for any other message, and the fields then mean nothing. */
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
