import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Rotation } from './rotation.ts';
import type { DnsSettings } from './settings.ts';
import { type DnsPatch, type DnsRecord, entriesOf } from './table.ts';

export const FAMILIES = ['ipv4', 'ipv6'] as const;
export type Family = (typeof FAMILIES)[number];
/** Their addresses are packed, a character for each byte, ready to be copied into a reply. */
type Rotations = Record<Family, Rotation>;

/** A name that exists. */
export interface ZoneNode extends Rotations {
  /** Relative to the zone; empty for the zone itself. */
  name: string;
  /** True for the table's names, and false for their parents and the server's own. */
  counted: boolean;
  /** Set while the name is held. */
  starting: Rotations | undefined;
  /** How many of the table's names, and the server's own, are at or below this one. */
  uses: number;
}

type Target = Pick<DnsRecord, 'address' | 'weight'>;

/** A table indexed for answering. A change costs in proportion to its size, and addresses keep their turns. */
export class Zone {
  readonly #nodes = new Map<string, ZoneNode>();
  origin = '';
  nameServer = '';
  ttl = 0;
  serial = 0;
  #own: { name: string; targets: Target[] } | undefined;

  constructor(settings: DnsSettings) {
    this.#use('');
    this.configure(settings);
  }

  get nodes(): ReadonlyMap<string, ZoneNode> {
    return this.#nodes;
  }

  configure({ zone, nameServer = `ns.${zone}`, ttl, address }: DnsSettings): void {
    this.origin = zone;
    this.nameServer = nameServer;
    this.ttl = ttl;
    const former = this.#own;
    const name = relativeName(nameServer, zone);
    this.#own = name === undefined ? undefined : { name, targets: ownTargets(address) };
    if (name !== undefined) this.#fillUncounted(this.#use(name));
    if (former) this.#release(former.name);
  }

  amend(patch: DnsPatch): void {
    this.serial = patch.serial;
    for (const name of patch.removed) {
      const node = this.#nodes.get(name);
      if (!node?.counted) continue;
      node.counted = false;
      node.starting = undefined;
      this.#release(name);
    }
    for (const [name, { records, held }] of entriesOf(patch)) {
      const known = this.#nodes.get(name);
      const node = known?.counted ? known : this.#use(name);
      node.counted = true;
      fill(node, records);
      node.starting = held && (node.starting ?? rotations());
      if (held && node.starting) fill(node.starting, held.starting.map(evenly));
    }
  }

  // NXDOMAIN for a parent would tell resolvers that nothing below it exists either (RFC 8020).
  #use(name: string): ZoneNode {
    if (name !== '') this.#use(parentOf(name));
    const node = this.#nodes.get(name) ?? { name, counted: false, starting: undefined, uses: 0, ...rotations() };
    node.uses += 1;
    this.#nodes.set(name, node);
    return node;
  }

  #release(name: string): void {
    const node = this.#nodes.get(name);
    if (!node) return;
    node.uses -= 1;
    if (node.uses === 0) this.#nodes.delete(name);
    else this.#fillUncounted(node);
    if (name !== '') this.#release(parentOf(name));
  }

  #fillUncounted(node: ZoneNode): void {
    if (!node.counted) fill(node, node.name === this.#own?.name ? this.#own.targets : []);
  }
}

export function hasAddress({ ipv4, ipv6 }: ZoneNode): boolean {
  return ipv4.size > 0 || ipv6.size > 0;
}

/** Whether a lookup of this name waits for an address. */
export function isHeld(node: ZoneNode | undefined): boolean {
  return node?.starting !== undefined && !hasAddress(node);
}

/** In a spelling that dns2 encodes correctly: it garbles 64:ff9b::192.0.2.1. */
export function unpack(address: string): string {
  return ipaddr.fromByteArray([...Buffer.from(address, 'latin1')]).toNormalizedString();
}

/** Undefined for a name outside the zone. */
export function relativeName(name: string, origin: string): string | undefined {
  if (name === origin) return '';
  return name.endsWith(`.${origin}`) ? name.slice(0, -origin.length - 1) : undefined;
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

function evenly(address: string): Target {
  return { address, weight: 1 };
}

function ownTargets(address: string): Target[] {
  return ipaddr.isValid(address) && ipaddr.parse(address).range() !== 'unspecified' ? [evenly(address)] : [];
}

/** One bad record must not silence a service, so it is left out. */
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
