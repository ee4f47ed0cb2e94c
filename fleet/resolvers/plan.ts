import type { NameServerStatus } from '../../lib/model/api-wire.ts';
import { type Endpoint, MOST_SERVERS, MOST_ZONES, type ResolverPlan } from '../../lib/model/resolver.ts';
import { isLoopback } from '../../lib/support/addresses.ts';

const LOOPBACK_FOR_ALL: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** As the orchestrator itself reaches one of its listeners. */
export function fromHere({ address, port }: Endpoint): Endpoint {
  return { address: LOOPBACK_FOR_ALL[address] ?? address, port };
}

/** A server on loopback or on all addresses has none that a host could be told, and is asked over the link. */
export function planFor(
  nameServers: readonly NameServerStatus[],
  site: string | undefined,
  epoch: number,
): ResolverPlan {
  const zones = [...Map.groupBy(nameServers, ({ zone }) => zone)].map(([name, servers]) => ({
    name,
    servers: servers
      .map(fromHere)
      .filter(({ address }) => !isLoopback(address) && !address.includes('%'))
      .slice(0, MOST_SERVERS),
  }));
  return { epoch, site, zones: zones.slice(0, MOST_ZONES) };
}
