export interface DnsRecord {
  /** Relative to the zone, in lower case: "web", "blue.web". */
  name: string;
  /** IPv4 or IPv6. */
  address: string;
  /** This address's share of the answers, relative to the others of its name and family. */
  weight: number;
  site: string;
}

export interface DnsTable {
  serial: number;
  /** Every name that exists and is counted, even with no record. */
  names: string[];
  records: DnsRecord[];
  /** Names whose service sleeps or is waking. While one has no address, a lookup of it waits for one. */
  held?: HeldName[];
}

export interface HeldName {
  name: string;
  /** Addresses of instances that are not ready yet, for a lookup that can wait no longer. */
  starting: string[];
}

/** Replaces all that is known of its `names`, drops those `removed`, and leaves the others as they are. */
export interface DnsPatch extends DnsTable {
  removed: string[];
}

export interface TableEntry {
  records: DnsRecord[];
  held: HeldName | undefined;
}

export function entriesOf({ names, records, held = [] }: DnsTable): Map<string, TableEntry> {
  const recordsOf = Map.groupBy(records, ({ name }) => name);
  const heldOf = new Map(held.map((entry) => [entry.name, entry]));
  return new Map(names.map((name) => [name, { records: recordsOf.get(name) ?? [], held: heldOf.get(name) }]));
}
