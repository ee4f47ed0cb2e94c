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
  /** Names whose service sleeps or is waking. While one has no address, a lookup of it waits for one. */
  held?: HeldName[];
  /** None in a fleet without sites. A patch that has them holds every name; one that has not leaves them as they are. */
  sites?: DnsSite[];
  spills?: Spill[];
  aliases?: Alias[];
  /** A patch replaces the static records of the names that it lists here, and leaves the others as they are. */
  statics?: StaticName[];
  /** All of them, or none if there is only the one that answers. A patch without them leaves them as they are. */
  nameServers?: ListedServer[];
}

/** For a zone's NS records. A host name may stand for several addresses. */
export interface ListedServer {
  zone: string;
  hostname: string;
  /** 0.0.0.0 or :: if it is not known. */
  address: string;
}

/** A further name for one of the table's, with the same rotations and the same count. */
export interface Alias {
  name: string;
  /** Whole, since a table may serve several zones. One outside the zone is passed over. */
  hostname: string;
}

export interface StaticName {
  /** Whole, like an alias. */
  name: string;
  /** None takes the name away. */
  records: StaticRecord[];
}

export interface DnsSite {
  name: string;
  /** Of its clients. */
  networks: string[];
  /** The first of these that has a record answers for a name that has none here. */
  fallback: string[];
}

/** How one site's clients are divided among sites, for a name that it cannot serve alone. */
export interface Spill {
  name: string;
  site: string;
  shares: Record<string, number>;
}

/** What a name's lookups are counted under: `blue.web`, or `blue.web@north` for the clients of that site. */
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
