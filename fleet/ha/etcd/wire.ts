// The gateway writes bytes in base64 and 64-bit numbers as strings, and leaves out whatever is zero, false or empty.

export interface Entry {
  /** Without the client's prefix. */
  key: string;
  value: string;
  createRevision: number;
  modRevision: number;
  /** A lease's id does not fit a number. */
  lease?: string;
}

/** A revision of 0 means that the key does not exist. */
export type Guard = { key: string } & ({ createRevision: number } | { modRevision: number } | { value: string });

export type Operation =
  | { put: string; value: string; lease?: string }
  | { delete: string }
  | { deletePrefix: string }
  | { get: string }
  | { getPrefix: string };

interface WireEntry {
  key: string;
  value?: string;
  create_revision?: string;
  mod_revision?: string;
  lease?: string;
}

export interface WireRange {
  header: { revision?: string };
  kvs?: WireEntry[];
  more?: boolean;
  count?: string;
}

export interface WireTransaction {
  header: { revision?: string };
  succeeded?: boolean;
  responses?: { response_range?: WireRange }[];
}

export interface WireWatch {
  canceled?: boolean;
  cancel_reason?: string;
  compact_revision?: string;
  events?: { type?: 'DELETE'; kv: WireEntry }[];
}

/** Any answer. A streamed one has its content in `result`. */
export interface WireEnvelope {
  header?: object;
  result?: WireWatch;
  error?: string | { message?: string };
  message?: string;
}

export function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}

export const EVERY_KEY: { key: string; range_end: string } = { key: encode('\0'), range_end: encode('\0') };

export function spanOf(prefix: string): { key: string; range_end: string } {
  const end = Buffer.from(prefix);
  // No byte of UTF-8 is 0xff, so this never carries.
  end.writeUInt8(end.readUInt8(end.length - 1) + 1, end.length - 1);
  return { key: encode(prefix), range_end: end.toString('base64') };
}

export function entryFrom(wire: WireEntry, prefix: string): Entry {
  return {
    key: Buffer.from(wire.key, 'base64').toString().slice(prefix.length),
    value: Buffer.from(wire.value ?? '', 'base64').toString(),
    createRevision: Number(wire.create_revision ?? 0),
    modRevision: Number(wire.mod_revision ?? 0),
    ...(wire.lease && wire.lease !== '0' && { lease: wire.lease }),
  };
}

export function wireGuard(guard: Guard, prefix: string): object {
  const common = { key: encode(prefix + guard.key), result: 'EQUAL' };
  if ('value' in guard) return { ...common, target: 'VALUE', value: encode(guard.value) };
  if ('modRevision' in guard) return { ...common, target: 'MOD', mod_revision: String(guard.modRevision) };
  return { ...common, target: 'CREATE', create_revision: String(guard.createRevision) };
}

export function wireOperation(operation: Operation, prefix: string): object {
  if ('put' in operation) {
    const { put, value, lease } = operation;
    return { request_put: { key: encode(prefix + put), value: encode(value), lease } };
  }
  if ('delete' in operation) return { request_delete_range: { key: encode(prefix + operation.delete) } };
  if ('deletePrefix' in operation) return { request_delete_range: spanOf(prefix + operation.deletePrefix) };
  if ('get' in operation) return { request_range: { key: encode(prefix + operation.get) } };
  return { request_range: spanOf(prefix + operation.getPrefix) };
}
