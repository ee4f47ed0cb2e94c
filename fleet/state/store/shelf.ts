import type { Change, Kind } from './mirror.ts';

/** One kind of thing in the catalogue, by key. */
export interface Shelf<Value> {
  readonly all: ReadonlyMap<string, Value>;
  put(key: string, value: Value): Promise<void>;
  delete(key: string): Promise<void>;
  /** Stores all of them or none. */
  putAll(entries: ReadonlyMap<string, Value>): Promise<void>;
}

/** `write` must also bring `all` up to date. */
export function shelfOf<Value>(
  kind: Kind,
  all: ReadonlyMap<string, Value>,
  write: (changes: Change[]) => Promise<void>,
): Shelf<Value> {
  return {
    all,
    put: (key, value) => write([{ kind, key, value }]),
    putAll: (entries) => write([...entries].map(([key, value]) => ({ kind, key, value }))),
    delete: (key) => write([{ kind, key }]),
  };
}
