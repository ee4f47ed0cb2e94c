import {
  type DnsPatch,
  type DnsSite,
  type DnsTable,
  entriesOf,
  type ListedServer,
  type StaticName,
  type TableEntry,
} from './table.ts';

/** The sum of all patches so far, for a server that starts later. */
export class AmendedTable {
  readonly #entries = new Map<string, TableEntry>();
  readonly #statics = new Map<string, StaticName>();
  #serial = 0;
  #sites: DnsSite[] = [];
  #nameServers: ListedServer[] = [];

  get sites(): readonly DnsSite[] {
    return this.#sites;
  }

  amend(patch: DnsPatch): void {
    this.#serial = patch.serial;
    this.#sites = patch.sites ?? this.#sites;
    this.#nameServers = patch.nameServers ?? this.#nameServers;
    for (const name of patch.removed) this.#entries.delete(name);
    for (const [name, entry] of entriesOf(patch)) this.#entries.set(name, entry);
    for (const entry of patch.statics ?? []) {
      if (entry.records.length > 0) this.#statics.set(entry.name, entry);
      else this.#statics.delete(entry.name);
    }
  }

  /** The patch that turns this table into `table`. */
  patchTo(table: DnsTable): DnsPatch {
    const kept = new Set(table.names);
    const emptied = [...this.#statics.keys()].map((name): StaticName => ({ name, records: [] }));
    const statics = new Map([...emptied, ...(table.statics ?? [])].map((entry) => [entry.name, entry]));
    return {
      ...(this.#sites.length > 0 && { sites: [] }),
      ...(this.#nameServers.length > 0 && { nameServers: [] }),
      ...table,
      ...(statics.size > 0 && { statics: [...statics.values()] }),
      removed: [...this.#entries.keys()].filter((name) => !kept.has(name)),
    };
  }

  whole(): DnsTable {
    const entries = [...this.#entries.values()];
    const aliases = entries.flatMap((entry) => entry.aliases);
    return {
      serial: this.#serial,
      names: [...this.#entries.keys()],
      records: entries.flatMap(({ records }) => records),
      held: entries.flatMap(({ held }) => held ?? []),
      ...(aliases.length > 0 && { aliases }),
      ...(this.#nameServers.length > 0 && { nameServers: this.#nameServers }),
      ...(this.#statics.size > 0 && { statics: [...this.#statics.values()] }),
      ...(this.#sites.length > 0 && { sites: this.#sites, spills: entries.flatMap(({ spills }) => spills) }),
    };
  }
}
