import { type DnsPatch, type DnsTable, entriesOf, type TableEntry } from './table.ts';

/** The sum of all patches so far, for a server that starts later. */
export class AmendedTable {
  readonly #entries = new Map<string, TableEntry>();
  #serial = 0;

  amend(patch: DnsPatch): void {
    this.#serial = patch.serial;
    for (const name of patch.removed) this.#entries.delete(name);
    for (const [name, entry] of entriesOf(patch)) this.#entries.set(name, entry);
  }

  /** The patch that turns this table into `table`. */
  patchTo(table: DnsTable): DnsPatch {
    const kept = new Set(table.names);
    return { ...table, removed: [...this.#entries.keys()].filter((name) => !kept.has(name)) };
  }

  whole(): DnsTable {
    const entries = [...this.#entries.values()];
    return {
      serial: this.#serial,
      names: [...this.#entries.keys()],
      records: entries.flatMap(({ records }) => records),
      held: entries.flatMap(({ held }) => held ?? []),
    };
  }
}
