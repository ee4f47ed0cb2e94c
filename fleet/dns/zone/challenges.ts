import type { StaticRecord } from '../../../lib/model/record.ts';

/** TXT records that prove the zone is ours. They are never stored, and never cached. */
export class Challenges {
  readonly #all = new Set<StaticRecord>();

  /** Returns the function that takes it away, and leaves any other with the same value. */
  add(name: string, value: string): () => void {
    const record: StaticRecord = { name, type: 'TXT', ttl: 0, value };
    this.#all.add(record);
    return () => void this.#all.delete(record);
  }

  at(name: string): StaticRecord[] {
    return [...this.#all].filter((record) => record.name === name);
  }
}
