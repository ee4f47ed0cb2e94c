import { setOrDelete } from '../../lib/support/counts.ts';
import type { JsonTable } from '../../lib/support/json-table.ts';

/** A table that is read from memory, and stored only when `write` is called. The entry that was set last comes last. */
export class DeferredTable<Value> {
  readonly entries: Map<string, Value>;
  readonly #table: JsonTable<Value>;
  readonly #unwritten = new Set<string>();

  constructor(table: JsonTable<Value>, order: (a: Value, b: Value) => number = () => 0) {
    this.#table = table;
    this.entries = new Map([...table.all()].sort(([, a], [, b]) => order(a, b)));
  }

  /** With no `value` it deletes the key. `isStored` is for what another orchestrator has learned. */
  set(key: string, value: Value | undefined, isStored = false): void {
    this.entries.delete(key);
    setOrDelete(this.entries, key, value);
    if (isStored) this.#unwritten.delete(key);
    else this.#unwritten.add(key);
  }

  write(): void {
    for (const key of this.#unwritten) this.#table.put(key, this.entries.get(key));
    this.#unwritten.clear();
  }
}
