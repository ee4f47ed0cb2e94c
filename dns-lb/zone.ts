import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { relativeTo } from '../lib/model/hostname.ts';
import { isUnspecified } from '../lib/support/addresses.ts';
import { Rotation } from './rotation.ts';
import { type DnsSettings, nameServerOf } from './settings.ts';
import { type StaticData, staticDataOf } from './static-data.ts';
import { type DnsPatch, type DnsRecord, entriesOf, type ListedServer } from './table.ts';

export const FAMILIES = ['ipv4', 'ipv6'] as const;
export type Family = (typeof FAMILIES)[number];
/** Addresses in these are packed, a character for each byte, ready to be copied into a reply. */
type Rotations = Record<Family, Rotation>;

/** A name that exists. */
export interface ZoneNode extends Rotations {
  /** Relative to the zone; empty for the zone itself. */
  name: string;
  /** True for the table's names, and false for their parents and the server's own. */
  counted: boolean;
  /** The addresses of instances that are starting. Set only while the name's lookups are held. */
  starting: Rotations | undefined;
  /** For an alias, the name in the table that it stands for. */
  aliasOf: string | undefined;
  statics: StaticData | undefined;
  /** A reference count of the names, aliases, static names and name servers at or below this one. */
  uses: number;
}

type Target = Pick<DnsRecord, 'address' | 'weight'>;

/** A table indexed for addressNode. A change costs in proportion to its size, and addresses keep their turns. */
export class Zone {
  readonly #nodes = new Map<string, ZoneNode>();
  /**
   * Aliases by the name that they stand for. This and `#statics` also keep names outside the zone, which may change.
   */
  readonly #aliases = new Map<string, string[]>();
  readonly #statics = new Map<string, StaticData>();
  origin = '';
  /** The name server in the SOA record. */
  nameServer = '';
  /** The name servers in the NS records. */
  nameServers: string[] = [];
  ttl = 0;
  serial = 0;
  #address = '';
  #listed: readonly ListedServer[] = [];
  /** The name servers' own addresses, by their names in the zone. They are kept apart from a service's of that name. */
  #own = new Map<string, ZoneNode>();

  constructor(settings: DnsSettings) {
    this.#retain('');
    this.configure(settings);
  }

  get nodes(): ReadonlyMap<string, ZoneNode> {
    return this.#nodes;
  }

  /** The node of a name, or else of the wildcard that covers it (RFC 4592, 3.3.1). */
  match(name: string): ZoneNode | undefined {
    const exact = this.#nodes.get(name);
    if (exact || this.#statics.size === 0) return exact;
    let encloser = parentOf(name);
    while (!this.#nodes.has(encloser)) encloser = parentOf(encloser);
    return this.#nodes.get(encloser === '' ? '*' : `*.${encloser}`);
  }

  isNameServer(name: string): boolean {
    return this.#own.has(name);
  }

  /** Returns the node whose addresses answer for this one. A name server's come first, as the zone depends on them. */
  addressNode(node: ZoneNode): ZoneNode {
    const own = this.#own.get(node.name);
    if (own) return own;
    return (!node.counted && node.aliasOf !== undefined && this.#nodes.get(node.aliasOf)) || node;
  }

  configure(settings: DnsSettings): void {
    const { zone, ttl, address } = settings;
    if (zone !== this.origin) this.#moveTo(zone);
    this.nameServer = nameServerOf(settings);
    this.ttl = ttl;
    this.#address = address;
    this.#setNameServers(this.#listed);
  }

  /** Returns the names whose addresses may have changed. */
  amend(patch: DnsPatch): string[] {
    this.serial = patch.serial;
    const names = [...patch.removed, ...patch.names];
    const formerAliases = names.flatMap((name) => this.#setAliases(name, []));
    const newAliases: string[] = [];
    for (const name of patch.removed) {
      const node = this.#nodes.get(name);
      if (!node?.counted) continue;
      node.counted = false;
      node.starting = undefined;
      this.#release(name);
    }
    for (const [name, { records, held, aliases }] of entriesOf(patch)) {
      const known = this.#nodes.get(name);
      const node = known?.counted ? known : this.#retain(name);
      node.counted = true;
      fill(node, records);
      node.starting = held && (node.starting ?? rotations());
      if (held && node.starting) fill(node.starting, held.starting.map(withEqualWeight));
      const hostnames = aliases.map(({ hostname }) => hostname);
      newAliases.push(...this.#setAliases(name, hostnames));
    }
    for (const { name, records } of patch.statics ?? []) {
      this.#setStatics(name, records.length > 0 ? staticDataOf(records) : undefined);
    }
    const servers = patch.nameServers ? this.#setNameServers(patch.nameServers) : [];
    return [...new Set([...names, ...formerAliases, ...newAliases, ...servers])];
  }

  copyStatics(from: Zone): void {
    for (const [name, data] of from.#statics) this.#setStatics(name, data);
    this.#setNameServers(from.#listed);
  }

  /** Returns the names of the former and the new servers, relative to the zone. */
  #setNameServers(listed: readonly ListedServer[]): string[] {
    const ofZone = listed.filter(({ zone }) => zone === this.origin);
    const servers = ofZone.length > 0 ? ofZone : [{ hostname: this.nameServer, address: this.#address }];
    const byHostname = Map.groupBy(servers, ({ hostname }) => hostname);
    const former = this.#own;
    this.#listed = listed;
    this.nameServers = [...byHostname.keys()].sort();
    this.#own = new Map();
    for (const [hostname, same] of byHostname) {
      const name = relativeTo(this.origin, hostname);
      if (name === undefined) continue;
      const node = former.get(name) ?? emptyNode(name);
      fill(node, [...new Set(same.map(({ address }) => address))].flatMap(ownTargets));
      this.#own.set(name, node);
      this.#retain(name);
    }
    for (const name of former.keys()) this.#release(name);
    return [...former.keys(), ...this.#own.keys()];
  }

  #moveTo(origin: string): void {
    const [aliases, statics] = [[...this.#aliases], [...this.#statics]];
    for (const [name] of aliases) this.#setAliases(name, []);
    for (const [name] of statics) this.#setStatics(name, undefined);
    this.origin = origin;
    for (const [name, hostnames] of aliases) this.#setAliases(name, hostnames);
    for (const [name, data] of statics) this.#setStatics(name, data);
  }

  /** Returns the former and the new aliases, relative to the zone. */
  #setAliases(name: string, hostnames: string[]): string[] {
    const inZone = (all: string[] = []): string[] => all.flatMap((whole) => relativeTo(this.origin, whole) ?? []);
    const [former, next] = [inZone(this.#aliases.get(name)), inZone(hostnames)];
    for (const alias of former) {
      const node = this.#nodes.get(alias);
      if (node?.aliasOf === name) node.aliasOf = undefined;
      this.#release(alias);
    }
    for (const alias of next) this.#retain(alias).aliasOf = name;
    if (hostnames.length > 0) this.#aliases.set(name, hostnames);
    else this.#aliases.delete(name);
    return [...former, ...next];
  }

  #setStatics(whole: string, data: StaticData | undefined): void {
    const existed = this.#statics.delete(whole);
    if (data) this.#statics.set(whole, data);
    const name = relativeTo(this.origin, whole);
    if (name === undefined) return;
    const node = data ? this.#retain(name) : this.#nodes.get(name);
    if (node) node.statics = data;
    if (existed) this.#release(name);
  }

  // Creates the parents too, since NXDOMAIN for one tells resolvers that nothing below it exists (RFC 8020).
  #retain(name: string): ZoneNode {
    if (name !== '') this.#retain(parentOf(name));
    const node = this.#nodes.get(name) ?? emptyNode(name);
    node.uses += 1;
    this.#nodes.set(name, node);
    return node;
  }

  #release(name: string): void {
    const node = this.#nodes.get(name);
    if (!node) return;
    node.uses -= 1;
    if (node.uses === 0) this.#nodes.delete(name);
    else if (!node.counted) fill(node, []);
    if (name !== '') this.#release(parentOf(name));
  }
}

function emptyNode(name: string): ZoneNode {
  return { name, counted: false, starting: undefined, aliasOf: undefined, statics: undefined, uses: 0, ...rotations() };
}

export function hasAddress({ ipv4, ipv6 }: ZoneNode): boolean {
  return ipv4.size > 0 || ipv6.size > 0;
}

/** Whether a lookup of this name waits for an address. */
export function isHeld(node: ZoneNode | undefined): boolean {
  return node?.starting !== undefined && !hasAddress(node);
}

/** Returns a packed address in a spelling that dns2 encodes correctly: it garbles 64:ff9b::192.0.2.1. */
export function unpack(address: string): string {
  return ipaddr.fromByteArray([...Buffer.from(address, 'latin1')]).toNormalizedString();
}

function parentOf(name: string): string {
  const dot = name.indexOf('.');
  return dot < 0 ? '' : name.slice(dot + 1);
}

function rotations(): Rotations {
  return { ipv4: new Rotation(), ipv6: new Rotation() };
}

function fill(into: Rotations, targets: Target[]): void {
  for (const family of FAMILIES) into[family].update(weightsOf(targets, family));
}

function withEqualWeight(address: string): Target {
  return { address, weight: 1 };
}

function ownTargets(address: string): Target[] {
  return isUnspecified(address) ? [] : [withEqualWeight(address)];
}

/** Skips an invalid record, so that it cannot take its service down. */
function weightsOf(targets: Target[], family: Family): Map<string, number> {
  const weights = new Map<string, number>();
  for (const { address, weight } of targets) {
    if (!isIP(address) || !ipaddr.isValid(address) || !Number.isFinite(weight) || weight <= 0) continue;
    const parsed = ipaddr.parse(address);
    if (parsed.kind() !== family) continue;
    const packed = String.fromCharCode(...parsed.toByteArray());
    weights.set(packed, (weights.get(packed) ?? 0) + weight);
  }
  return weights;
}
