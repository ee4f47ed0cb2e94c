import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { relativeTo } from '../../model/hostname.ts';
import type { StaticRecord } from '../../model/record.ts';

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

/** The addresses that it gives for a name server's name. */
export function ownAnswer({ nameServer, address, records }: Subject, name: string): string[] {
  const statics = records.filter((record) => record.name === name && (record.type === 'A' || record.type === 'AAAA'));
  if (statics.length > 0) return statics.map(({ value }) => plainAddress(value));
  return name === nameServer && rangeOf(address) !== 'unspecified' ? [plainAddress(address)] : [];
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
