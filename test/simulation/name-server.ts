import { AmendedTable, countedAs, type DnsPatch, type DnsRecord, type DnsTable } from '../../dns-lb/table.ts';

/** Stands in for the name server's thread. It holds the table that the fleet gives it, and counts lookups. */
export class NameServer {
  readonly port = 53;
  readonly serving = true;
  onHeld: ((name: string) => void) | undefined;
  table: DnsTable;
  readonly #amended = new AmendedTable();
  readonly #onChange: (records: DnsRecord[]) => void;
  #counts = {};
  #recent = {};

  constructor(onChange: (records: DnsRecord[]) => void) {
    this.#onChange = onChange;
    this.table = this.#amended.whole();
  }

  /** Counts the lookups, and returns each address that they are given with its share of them. */
  lookUp(name: string, clientSite: string, times: number): [address: string, share: number][] {
    const { names, sites, held, spills, records } = this.table;
    if (!names.includes(name)) return [];
    const site = sites?.some((each) => each.name === clientSite) ? clientSite : 'default';
    const key = countedAs(name, site);
    for (const counts of [this.#counts, this.#recent]) counts[key] = (counts[key] ?? 0) + times;
    if (held?.some((each) => each.name === name)) this.onHeld?.(key);
    const shares = spills?.find((spill) => spill.name === name && spill.site === site)?.shares ?? { [site]: 1 };
    return Object.entries(shares).flatMap(([server, share]) => {
      const there = records.filter((record) => record.name === name && record.site === server);
      return there.map(({ address }) => [address, share / there.length]);
    });
  }

  addressesOf(name: string): string[] {
    return this.table.records.filter((record) => record.name === name).map(({ address }) => address);
  }

  amend(patch: DnsPatch): void {
    this.#amended.amend(patch);
    this.table = this.#amended.whole();
    this.#onChange(patch.records);
  }

  setTable(table: DnsTable): void {
    this.amend(this.#amended.patchTo(table));
  }

  takeCounts() {
    const counts = this.#counts;
    this.#counts = {};
    return counts;
  }

  takeRecent() {
    const recent = this.#recent;
    this.#recent = {};
    return recent;
  }

  takeInterrupted = () => false;
  configure = () => undefined;
  close = async () => undefined;
}
