import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Rotation } from './rotation.ts';
import type { DnsSettings } from './settings.ts';
import type { DnsRecord, DnsTable } from './table.ts';

export const FAMILIES = ['ipv4', 'ipv6'] as const;
export type Family = (typeof FAMILIES)[number];

/** A name that exists. */
export interface ZoneNode extends Record<Family, Rotation> {
  /** Relative to the zone; empty for the zone itself. */
  name: string;
  counted: boolean;
}

export interface Zone {
  origin: string;
  nameServer: string;
  ttl: number;
  serial: number;
  nodes: ReadonlyMap<string, ZoneNode>;
}

type Target = Pick<DnsRecord, 'address' | 'weight'>;

/** Indexes a table for answering. Takes over the rotations of `previous`, which must not be used again. */
export function buildZone(settings: DnsSettings, table: DnsTable, previous?: Zone): Zone {
  const targets = new Map<string, Target[]>(table.names.map((name) => [name, []]));
  for (const [name, records] of Map.groupBy(table.records, (record) => record.name)) targets.set(name, records);
  const counted = new Set(targets.keys());

  const nameServer = settings.nameServer ?? `ns.${settings.zone}`;
  const ownName = relativeName(nameServer, settings.zone);
  if (ownName !== undefined && !targets.has(ownName)) targets.set(ownName, ownTargets(settings.address));

  // NXDOMAIN for a parent would tell resolvers that nothing below it exists either (RFC 8020).
  const names = new Set(['', ...[...targets.keys()].flatMap(withParents)]);
  const nodes = new Map<string, ZoneNode>();
  for (const name of names) {
    const { ipv4, ipv6 } = previous?.nodes.get(name) ?? { ipv4: new Rotation(), ipv6: new Rotation() };
    const node = { name, counted: counted.has(name), ipv4, ipv6 };
    for (const family of FAMILIES) node[family].update(weightsOf(targets.get(name) ?? [], family));
    nodes.set(name, node);
  }
  return { origin: settings.zone, nameServer, ttl: settings.ttl, serial: table.serial, nodes };
}

/** Undefined for a name outside the zone. */
export function relativeName(name: string, origin: string): string | undefined {
  if (name === origin) return '';
  return name.endsWith(`.${origin}`) ? name.slice(0, -origin.length - 1) : undefined;
}

function withParents(name: string): string[] {
  return name.split('.').map((_, index, labels) => labels.slice(index).join('.'));
}

function ownTargets(address: string): Target[] {
  return ipaddr.isValid(address) && ipaddr.parse(address).range() !== 'unspecified' ? [{ address, weight: 1 }] : [];
}

/** One bad record must not silence a service, so it is left out. */
function weightsOf(targets: Target[], family: Family): Map<string, number> {
  const weights = new Map<string, number>();
  for (const { address, weight } of targets) {
    if (!isIP(address) || !ipaddr.isValid(address) || !Number.isFinite(weight) || weight <= 0) continue;
    const parsed = ipaddr.parse(address);
    if (parsed.kind() !== family) continue;
    // One spelling per address, and one that dns2 encodes correctly: it garbles 64:ff9b::192.0.2.1.
    const spelling = ipaddr.fromByteArray(parsed.toByteArray()).toNormalizedString();
    weights.set(spelling, (weights.get(spelling) ?? 0) + weight);
  }
  return weights;
}
