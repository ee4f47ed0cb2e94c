import { isIP } from 'node:net';
import type { HostInfo } from '../../lib/model/host.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import { runtimeOf } from '../../lib/model/runtimes.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { table } from '../support/output.ts';

export interface NetworkCommand {
  on: 'router' | 'host';
  command: string;
}

/** What the network needs before clients on other machines reach a routed host's instances. */
export function routesFor(info: HostInfo | undefined, address: string): NetworkCommand[] {
  if (!info || info.advertise) return [];
  // Some Pod networks, such as Calico's, keep their ranges to themselves.
  if (info.runtimes.some(({ cluster }) => cluster?.ranges.length === 0))
    return [{ on: 'router', command: 'ip route add POD_RANGE via NODE_ADDRESS' }];
  const subnets = [
    ...new Set(info.runtimes.filter(({ name }) => runtimeOf(name).network !== 'loopback').flatMap(subnetsOf)),
  ];
  const ranges = info.runtimes.flatMap(({ cluster }) => cluster?.ranges ?? []);
  const chains = info.runtimes.flatMap(({ name }) => runtimeOf(name).firewallChain ?? []);
  return subnets.flatMap((subnet): NetworkCommand[] => {
    const isV6 = subnet.includes(':');
    const via = ranges.find((range) => range.subnet === subnet)?.via ?? address;
    const canBeGateway = isIP(via) === (isV6 ? 6 : 4) && !isLoopback(via);
    const route = `ip ${isV6 ? '-6 ' : ''}route add ${subnet} via ${canBeGateway ? via : 'HOST_ADDRESS'}`;
    const rules = chains.map((chain) => `${isV6 ? 'ip6tables' : 'iptables'} -I ${chain} -d ${subnet} -j ACCEPT`);
    return [{ on: 'router', command: route }, ...rules.map((command) => ({ on: 'host', command }) as const)];
  });
}

export function routesText(routes: NetworkCommand[]): string {
  const places = { router: '# on their router', host: '# on the host: Docker drops forwarded packets' };
  const rows = routes.map(({ on, command }) => [command, places[on]]);
  return `Clients on other machines need these, also after a reboot:\n\n${table(rows, '  ')}`;
}
