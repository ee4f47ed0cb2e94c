import { type DnsPatch, type DnsSite, type DnsTable, entriesOf, type TableEntry } from './table.ts';

/** The sum of all patches so far, for a server that starts later. */
export class AmendedTable {
  readonly #entries = new Map<string, TableEntry>();
  #serial = 0;
  #sites: DnsSite[] = [];

  get sites(): readonly DnsSite[] {
    return this.#sites;
  }

  amend(patch: DnsPatch): void {
    this.#serial = patch.serial;
    this.#sites = patch.sites ?? this.#sites;
    for (const name of patch.removed) this.#entries.delete(name);
    for (const [name, entry] of entriesOf(patch)) this.#entries.set(name, entry);
  }

  /** The patch that turns this table into `table`. */
  patchTo(table: DnsTable): DnsPatch {
    const kept = new Set(table.names);
    return {
      ...(this.#sites.length > 0 && { sites: [] }),
      ...table,
      removed: [...this.#entries.keys()].filter((name) => !kept.has(name)),
    };
  }

  whole(): DnsTable {
    const entries = [...this.#entries.values()];
    return {
      serial: this.#serial,
      names: [...this.#entries.keys()],
      records: entries.flatMap(({ records }) => records),
      held: entries.flatMap(({ held }) => held ?? []),
      ...(this.#sites.length > 0 && { sites: this.#sites, spills: entries.flatMap(({ spills }) => spills) }),
    };
  }
}
