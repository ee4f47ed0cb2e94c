import type { DnsListener } from '../lib/model/name-servers.ts';
import { isLoopback } from '../lib/support/addresses.ts';
import type { ListedServer } from './table.ts';

type Listener = Pick<DnsListener, 'zone' | 'hostname' | 'address'>;

/** For the NS records. One that is tried out on loopback is not given to the world's resolvers. */
export function nameServersFor(own: readonly Listener[], others: readonly Listener[]): ListedServer[] {
  const isLocal = own.every(({ address }) => isLoopback(address));
  const all = [...own, ...others.filter(({ address }) => isLocal || !isLoopback(address))];
  return all.flatMap(({ zone, hostname, address }) => (hostname ? [{ zone, hostname, address }] : []));
}
