/** Queries are built byte by byte, so that tests can send what no library would. */

export const TYPE = { A: 1, NS: 2, SOA: 6, TXT: 16, AAAA: 28, HTTPS: 65, IXFR: 251, AXFR: 252, ANY: 255 };
export const FLAG = { QR: 0x8000, AA: 0x400, TC: 0x200, RD: 0x100, RA: 0x80, Z: 0x40, AD: 0x20, CD: 0x10 };
export const RCODE = { NOERROR: 0, FORMERR: 1, NXDOMAIN: 3, NOTIMP: 4, REFUSED: 5, BADVERS: 16 };

export interface QueryOptions {
  id?: number;
  flags?: number;
  class?: number;
  additionals?: Buffer[];
}

export function words(...values: number[]): Buffer {
  return Buffer.from(values.flatMap((value) => [value >> 8, value & 0xff]));
}

/** A name is dotted text, or a list of labels that may hold any byte. */
export function query(name: string | string[], type = TYPE.A, options: QueryOptions = {}): Buffer {
  const { id = 1, flags = 0, additionals = [] } = options;
  const labels = typeof name === 'string' ? name.split('.') : name;
  return Buffer.concat([
    words(id, flags, 1, 0, 0, additionals.length),
    ...[...labels, ''].map((label) => Buffer.from([label.length, ...Buffer.from(label, 'latin1')])),
    words(type, options.class ?? 1),
    ...additionals,
  ]);
}

export function opt({ size = 1232, version = 0, flags = 0, data = words() } = {}): Buffer {
  return Buffer.concat([Buffer.of(0), words(41, size, version, flags, data.length), data]);
}

export function framed(message: Buffer): Buffer {
  return Buffer.concat([words(message.length), message]);
}
