import { isIP } from 'node:net';
import type { HostInfo } from '../../model/host.ts';
import { isLoopback } from '../../support/addresses.ts';
import { table } from '../support/output.ts';

export interface NetworkCommand {
  on: 'router' | 'host';
  command: string;
}

/** What the network needs before clients on other machines reach a routed host's instances. */
export function routesFor(info: HostInfo | undefined, address: string): NetworkCommand[] {
  if (!info || info.advertise) return [];
  const subnets = [...new Set(info.runtimes.filter(({ name }) => name !== 'process').map(({ subnet }) => subnet))];
  const hasDocker = info.runtimes.some(({ name }) => name === 'docker');
  return subnets.flatMap((subnet): NetworkCommand[] => {
    const isV6 = subnet.includes(':');
    const canBeGateway = isIP(address) === (isV6 ? 6 : 4) && !isLoopback(address);
    const route = `ip ${isV6 ? '-6 ' : ''}route add ${subnet} via ${canBeGateway ? address : 'HOST_ADDRESS'}`;
    const rule = `${isV6 ? 'ip6tables' : 'iptables'} -I DOCKER-USER -d ${subnet} -j ACCEPT`;
    return [{ on: 'router', command: route }, ...(hasDocker ? [{ on: 'host', command: rule } as const] : [])];
  });
}

export function routesText(routes: NetworkCommand[]): string {
  const places = { router: '# on their router', host: '# on the host: Docker drops forwarded packets' };
  const rows = routes.map(({ on, command }) => [command, places[on]]);
  return `Clients on other machines need these, also after a reboot:\n\n${table(rows, '  ')}`;
}
