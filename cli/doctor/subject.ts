import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { nameServersFor } from '../../dns-lb/listed-servers.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import type { StaticRecord } from '../../lib/model/record.ts';
import { isUnspecified } from '../../lib/support/addresses.ts';

/** No public resolver leads to these (RFC 6761, 6762, 7686, 8375 and 9476, and ICANN's `internal`). */
const RESERVED =
  'test example invalid localhost local internal onion alt home.arpa example.com example.net example.org';

/** The name server under examination, as it runs or as it is to be started. */
export interface Subject {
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

export function plainAddress(address: string): string {
  return ipaddr.parse(address).toString();
}

export function rangeOf(address: string): string {
  return ipaddr.parse(address).range();
}

/** Those that its NS records list. */
export function listedServers({
  zone,
  nameServer,
  address,
  followers,
}: Subject): { hostname: string; address: string }[] {
  const own = { zone, hostname: nameServer, address };
  return nameServersFor(
    [own],
    followers.flatMap(({ listeners }) => listeners),
  ).filter((server) => server.zone === zone);
}

/** The addresses that it gives for a name server's name. */
export function ownAnswer(subject: Subject, name: string): string[] {
  const statics = subject.records.filter(
    (record) => record.name === name && (record.type === 'A' || record.type === 'AAAA'),
  );
  if (statics.length > 0) return statics.map(({ value }) => plainAddress(value));
  const named = listedServers(subject).filter(({ hostname, address }) => hostname === name && !isUnspecified(address));
  return [...new Set(named.map(({ address }) => plainAddress(address)))];
}

/** Where it may be reached, the likeliest first. */
export function ownAddresses(subject: Subject): string[] {
  const { publicAddress, address, nameServer } = subject;
  const local = Object.values(networkInterfaces()).flatMap((all) => all?.map((entry) => entry.address) ?? []);
  const bound =
    rangeOf(address) === 'unspecified'
      ? local.filter((one) => !/^(loopback|linkLocal)$/.test(rangeOf(one)))
      : [address];
  const all = [...(publicAddress ? [publicAddress] : []), ...ownAnswer(subject, nameServer), ...bound];
  return [...new Set(all.map(plainAddress))];
}

export function addressType(address: string): 'A' | 'AAAA' {
  return address.includes(':') ? 'AAAA' : 'A';
}
