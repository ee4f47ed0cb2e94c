import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../lib/model/errors.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { runProgram } from '../system/program.ts';

export interface NetworkSettings {
  network?: 'routed' | 'forwarded';
  advertise?: string;
}

function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((entries) => entries?.map(({ address }) => address) ?? []);
}

/** Returns the address that DNS gives for a forwarded host, or undefined for a routed one. */
export async function advertisedAddress({ network, advertise }: NetworkSettings): Promise<string | undefined> {
  if (advertise === undefined) return network === 'forwarded' ? defaultAddress() : undefined;
  if (network === 'routed') {
    const problem = 'A routed host advertises no address, since each instance has its own.';
    throw new EdgetideError('invalid', problem, 'Leave out --advertise, or use --network forwarded.');
  }
  const address = isIP(advertise) && !advertise.includes('%') ? ipaddr.process(advertise) : undefined;
  if (address && !['unspecified', 'multicast', 'broadcast'].includes(address.range())) return address.toString();
  const remedy = 'Give the IP address at which clients reach this host.';
  throw new EdgetideError('invalid', `DNS cannot advertise ${JSON.stringify(advertise)}.`, remedy);
}

/** Returns the address of the interface with the default route. */
async function defaultAddress(): Promise<string> {
  const routes = await runProgram('ip', ['-json', 'route', 'show', 'default']).catch(() => '');
  const [route] = JSON.parse(routes || '[]') as { dev: string; prefsrc?: string }[];
  const onDevice = networkInterfaces()[route?.dev ?? '']?.find(({ family }) => family === 'IPv4');
  const address = route?.prefsrc ?? onDevice?.address;
  if (address) return address;
  const problem = 'This host has no default route to tell its address by.';
  throw new EdgetideError('invalid', problem, 'Give the address at which clients reach it with --advertise.');
}

/** Behind NAT the advertised address is not the host's own, and clients may arrive on any that is. */
export function bindAddressFor(advertise: string): string {
  if (isLoopback(advertise) || ownAddresses().includes(advertise)) return advertise;
  return existsSync('/proc/net/if_inet6') ? '::' : '0.0.0.0';
}

/** Returns HAProxy's version, or throws if it is missing or too old. */
export async function checkHaproxy(): Promise<string> {
  const version = /version (\d+)\.(\d+)\S*/.exec(await runProgram('haproxy', ['-v']));
  if (Number(version?.[1]) * 100 + Number(version?.[2]) >= 204) return `HAProxy ${version?.[0]}`;
  const problem = `HAProxy here has ${version?.[0] ?? 'an unknown version'}, which cannot add servers as it runs.`;
  throw new EdgetideError('unavailable', problem, 'Install HAProxy 2.4 or later, or use --network routed.');
}

export function isForwarded({ network, advertise }: NetworkSettings): boolean {
  return network === 'forwarded' || advertise !== undefined;
}
