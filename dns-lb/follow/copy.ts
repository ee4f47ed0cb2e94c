import { AmendedTable } from '../amended-table.ts';
import type { DnsPatch, DnsTable } from '../table.ts';
import type { SyncAnswer } from './wire.ts';

/** Whether a name that has an address or a record in `served` would have none in `next`. */
export function wouldBlank(served: DnsTable, next: DnsTable): boolean {
  const answering = ({ records, statics = [] }: DnsTable): string[] => [...records, ...statics].map(({ name }) => name);
  const kept = new Set(answering(next));
  return answering(served).some((name) => !kept.has(name));
}

/** A follower's copy of an orchestrator's table, and the table that it answers from, which may be an earlier one. */
export class TableCopy {
  readonly #served = new AmendedTable();
  /** The orchestrator's, while that is not the one served. */
  #withheld: AmendedTable | undefined;

  constructor(stored?: DnsTable) {
    if (stored) this.#served.amend(this.#served.patchTo(stored));
  }

  get isWithheld(): boolean {
    return this.#withheld !== undefined;
  }

  whole(): DnsTable {
    return this.#served.whole();
  }

  /** Returns what has changed in the table that is served. */
  take({ table, patches, tentative }: Pick<SyncAnswer, 'table' | 'patches' | 'tentative'>): DnsPatch[] {
    if (table) {
      this.#withheld = new AmendedTable();
      this.#withheld.amend({ ...table, removed: [] });
    }
    for (const patch of patches) (this.#withheld ?? this.#served).amend(patch);
    if (!this.#withheld) return patches;
    const next = this.#withheld.whole();
    if (tentative && wouldBlank(this.#served.whole(), next)) return [];
    this.#withheld = undefined;
    const patch = this.#served.patchTo(next);
    this.#served.amend(patch);
    return [patch];
  }
}
