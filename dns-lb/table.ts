import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { topicOf } from '../lib/model/events.ts';
import { type DnsListener, domainSchema } from '../lib/model/name-servers.ts';
import { recordSchema } from '../lib/model/record.ts';
import { MOST_NETWORKS, MOST_SITES } from '../lib/model/site.ts';
import { isLoopback } from '../lib/support/addresses.ts';
import { isEncodable } from './static-data.ts';

// The table is a schema as well as a type, since followers get it from another process and keep it on disk.

export const shortText: z.ZodString = z.string().max(320);

const addressRecordSchema = z.object({
  /** Relative to the zone, in lower case: "web", "blue.web". */
  name: shortText,
  /** IPv4 or IPv6. */
  address: shortText,
  /** Its share of the answers, among the others of its name and family. An invalid one costs only its own record. */
  weight: z.number().catch(0),
  site: shortText,
});

const dnsSiteSchema = z.object({
  name: shortText,
  /** The networks of its clients. */
  networks: z.array(shortText.refine((text) => ipaddr.isValidCIDR(text), 'must be a network')).max(MOST_NETWORKS),
  /** Other sites. The first that has a record answers for a name that has none at this site. */
  fallback: z.array(shortText),
});

const staticNameSchema = z.object({
  /** Fully qualified, like an alias. */
  name: shortText,
  /** An empty list removes the name. */
  records: z.array(recordSchema).refine(isEncodable, 'must be valid records'),
});

export const tableSchema = z.object({
  serial: z
    .int()
    .nonnegative()
    .max(2 ** 32 - 1),
  /** Every name that exists and is counted, even with no record. */
  names: z.array(shortText),
  records: z.array(addressRecordSchema),
  /**
   * Names whose service has scaled to zero or is waking. While one has no address, its lookups wait. One that can wait
   * no longer gets a `starting` address, whose instance is not ready yet.
   */
  held: z.array(z.object({ name: shortText, starting: z.array(shortText) })).optional(),
  /** Absent in a fleet without sites. A patch with sites lists every name; one without leaves the sites as they are. */
  sites: z
    .array(dnsSiteSchema)
    .max(MOST_SITES + 1)
    .optional(),
  /** How one site's clients are divided among sites, for a name that it cannot serve alone. */
  spills: z.array(z.object({ name: shortText, site: shortText, shares: z.record(shortText, z.number()) })).optional(),
  /**
   * Host names that share a name's rotations and count. They are fully qualified, since a table may serve several
   * zones, and one outside the zone is ignored.
   */
  aliases: z.array(z.object({ name: shortText, hostname: shortText })).optional(),
  /** A patch replaces the static records of the names that it lists here, and leaves the others as they are. */
  statics: z.array(staticNameSchema).optional(),
  /**
   * For the NS records: every name server, or none if this is the only one. A patch without this field leaves them as
   * they are. A host name may have several addresses, and an unknown address is 0.0.0.0 or ::.
   */
  nameServers: z.array(z.object({ zone: domainSchema, hostname: domainSchema, address: shortText })).optional(),
});

/** Replaces all that is known of its `names`, drops those `removed`, and leaves the others as they are. */
export const patchSchema = tableSchema.extend({ removed: z.array(shortText) });

export type DnsTable = z.output<typeof tableSchema>;
export type DnsPatch = z.output<typeof patchSchema>;
type ItemOf<List extends Exclude<keyof DnsTable, 'serial'>> = NonNullable<DnsTable[List]>[number];
export type DnsRecord = ItemOf<'records'>;
export type DnsSite = ItemOf<'sites'>;
export type Spill = ItemOf<'spills'>;
export type StaticName = ItemOf<'statics'>;
export type ListedServer = ItemOf<'nameServers'>;

/** The key for a name's lookups: `blue.web`, or `blue.web@north` for the clients of that site. */
export function countedAs(name: string, site: string): string {
  return topicOf({ service: name, site });
}

interface TableEntry {
  records: DnsRecord[];
  held: ItemOf<'held'> | undefined;
  spills: Spill[];
  aliases: ItemOf<'aliases'>[];
}

export function entriesOf({ names, records, held = [], spills = [], aliases = [] }: DnsTable): Map<string, TableEntry> {
  const entries = new Map<string, TableEntry>();
  for (const name of names) entries.set(name, { records: [], held: undefined, spills: [], aliases: [] });
  for (const record of records) entries.get(record.name)?.records.push(record);
  for (const spill of spills) entries.get(spill.name)?.spills.push(spill);
  for (const alias of aliases) entries.get(alias.name)?.aliases.push(alias);
  for (const each of held) Object.assign(entries.get(each.name) ?? {}, { held: each });
  return entries;
}

/** The table that all patches so far add up to, for a server that starts later. */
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

type Listener = Pick<DnsListener, 'zone' | 'hostname' | 'address'>;

/** Returns the servers for the NS records. One on loopback is listed only if this server is on loopback too. */
export function nameServersFor(own: readonly Listener[], others: readonly Listener[]): ListedServer[] {
  const isLocal = own.every(({ address }) => isLoopback(address));
  const all = [...own, ...others.filter(({ address }) => isLocal || !isLoopback(address))];
  return all.flatMap(({ zone, hostname, address }) => (hostname ? [{ zone, hostname, address }] : []));
}
