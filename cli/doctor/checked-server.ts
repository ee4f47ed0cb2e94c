import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { nameServersFor } from '../../dns-lb/table.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import type { StaticRecord } from '../../lib/model/record.ts';
import { isUnspecified } from '../../lib/support/addresses.ts';

/** No public resolver leads to these (RFC 6761, 6762, 7686, 8375 and 9476, and ICANN's `internal`). */
const RESERVED =
  'test example invalid localhost local internal onion alt home.arpa example.com example.net example.org';

/** The name server that `doctor` checks, as it runs or as the flags would start it. */
export interface CheckedServer {
  zone: string;
  nameServer: string;
  address: string;
  port: number;
  isRunning: boolean;
  publicAddress: string | undefined;
  records: readonly StaticRecord[];
  /** The fleet's name servers in other processes. */
  followers: readonly FollowerStatus[];
}

export function isReserved(zone: string): boolean {
  return RESERVED.split(' ').some((reserved) => relativeTo(reserved, zone) !== undefined);
}

export function canonicalAddress(address: string): string {
  return ipaddr.parse(address).toString();
}

export function rangeOf(address: string): string {
  return ipaddr.parse(address).range();
}

/** Returns the name servers that the zone's own NS records list. */
export function listedServers(checked: CheckedServer): { hostname: string; address: string }[] {
  const { zone, nameServer: hostname, address, followers } = checked;
  const listeners = followers.flatMap((follower) => follower.listeners);
  return nameServersFor([{ zone, hostname, address }], listeners).filter((server) => server.zone === zone);
}

/** Returns the addresses that Edgetide answers with for a name server's host name. */
export function ownAnswer(checked: CheckedServer, name: string): string[] {
  const statics = checked.records.filter((record) => record.name === name && ['A', 'AAAA'].includes(record.type));
  if (statics.length > 0) return statics.map(({ value }) => canonicalAddress(value));
  const named = listedServers(checked).filter(({ hostname, address }) => hostname === name && !isUnspecified(address));
  return [...new Set(named.map(({ address }) => canonicalAddress(address)))];
}

/** Returns the addresses at which the server may be reached, the likeliest first. */
export function ownAddresses(checked: CheckedServer): string[] {
  const { publicAddress, address, nameServer } = checked;
  const local = Object.values(networkInterfaces()).flatMap((all) => all?.map((entry) => entry.address) ?? []);
  const routable = local.filter((one) => !['loopback', 'linkLocal'].includes(rangeOf(one)));
  const bound = rangeOf(address) === 'unspecified' ? routable : [address];
  const all = [...(publicAddress ? [publicAddress] : []), ...ownAnswer(checked, nameServer), ...bound];
  return [...new Set(all.map(canonicalAddress))];
}

export function addressType(address: string): 'A' | 'AAAA' {
  return address.includes(':') ? 'AAAA' : 'A';
}
