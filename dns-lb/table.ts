import { topicOf } from '../lib/model/events.ts';
import type { StaticRecord } from '../lib/model/record.ts';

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
  /** Names whose service has scaled to zero or is waking. While one has no address, its lookups wait. */
  held?: HeldName[];
  /** Absent in a fleet without sites. A patch with sites lists every name; one without leaves the sites as they are. */
  sites?: DnsSite[];
  spills?: Spill[];
  aliases?: Alias[];
  /** A patch replaces the static records of the names that it lists here, and leaves the others as they are. */
  statics?: StaticName[];
  /** Every name server, or none if this is the only one. A patch without this field leaves them as they are. */
  nameServers?: ListedServer[];
}

/** For a zone's NS records. A host name may stand for several addresses. */
export interface ListedServer {
  zone: string;
  hostname: string;
  /** 0.0.0.0 or :: if it is not known. */
  address: string;
}

/** A host name for one of the table's names. The two share their rotations and their count. */
export interface Alias {
  name: string;
  /** Fully qualified, since a table may serve several zones. A name outside the zone is ignored. */
  hostname: string;
}

export interface StaticName {
  /** Fully qualified, like an alias. */
  name: string;
  /** An empty list removes the name. */
  records: StaticRecord[];
}

export interface DnsSite {
  name: string;
  /** The networks of its clients. */
  networks: string[];
  /** Other sites. The first that has a record answers for a name that has none at this site. */
  fallback: string[];
}

/** How one site's clients are divided among sites, for a name that it cannot serve alone. */
export interface Spill {
  name: string;
  site: string;
  shares: Record<string, number>;
}

/** The key for a name's lookups: `blue.web`, or `blue.web@north` for the clients of that site. */
export function countedAs(name: string, site: string): string {
  return topicOf({ service: name, site });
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
  spills: Spill[];
  aliases: Alias[];
}

export function entriesOf({ names, records, held = [], spills = [], aliases = [] }: DnsTable): Map<string, TableEntry> {
  const recordsOf = Map.groupBy(records, ({ name }) => name);
  const heldOf = new Map(held.map((entry) => [entry.name, entry]));
  const spillsOf = Map.groupBy(spills, ({ name }) => name);
  const aliasesOf = Map.groupBy(aliases, ({ name }) => name);
  return new Map(
    names.map((name) => [
      name,
      {
        records: recordsOf.get(name) ?? [],
        held: heldOf.get(name),
        spills: spillsOf.get(name) ?? [],
        aliases: aliasesOf.get(name) ?? [],
      },
    ]),
  );
}
