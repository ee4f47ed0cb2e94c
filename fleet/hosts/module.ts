import { isLoopback } from '../../lib/support/addresses.ts';
import type { Dns, NameServers } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import { CommandSender } from './command-sender.ts';
import { sendIngressRoutes } from './ingress-routes.ts';
import { type Connect, Links } from './links.ts';
import { Profiler } from './profiler.ts';
import { PullAhead } from './pull-ahead.ts';
import { type Resolvers, serveResolvers } from './resolvers.ts';
import { watchRestore } from './restore.ts';

export interface Hosts {
  links: Links;
  commands: CommandSender;
  pullAhead: PullAhead;
  resolvers: Resolvers;
  profiler: Profiler;
}

export function openHosts(state: State, dns: Dns, connect?: Connect): Hosts {
  const { nameServers } = dns;
  const links = new Links(state, connect);
  watchRestore(state, links);
  sendIngressRoutes(state, links, dns);
  state.warnings.push(() => loopbackWarnings(state, nameServers));
  return {
    links,
    resolvers: serveResolvers(state, links, nameServers),
    commands: new CommandSender(state, links, nameServers),
    pullAhead: new PullAhead(state, links),
    profiler: new Profiler(state),
  };
}

/** Warns of hosts that were added through a tunnel, and whose address no other machine can reach. */
function loopbackWarnings({ hosts }: State, nameServers: NameServers): string[] {
  if (nameServers.status().every(({ address }) => isLoopback(address))) return [];
  return hosts.all().flatMap(({ name, ssh, info }) => {
    if (!ssh || !info?.advertise || !isLoopback(info.advertise)) return [];
    return `DNS gives ${info.advertise} for ${name}, which clients on other machines cannot reach. Add the host again, with --advertise if it has several addresses.`;
  });
}
