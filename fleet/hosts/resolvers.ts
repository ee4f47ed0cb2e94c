import { isDeepStrictEqual } from 'node:util';
import { exchange } from '../../dns-lb/exchange.ts';
import type { NameServerStatus } from '../../lib/model/api-wire.ts';
import { messageOf } from '../../lib/model/errors.ts';
import type { Endpoint, LookupEvent, ResolverPlan } from '../../lib/model/resolver.ts';
import { MOST_SERVERS, MOST_ZONES, resolverReportSchema } from '../../lib/model/resolver.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import type { NameServers } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import type { Links } from './links.ts';
import { DesiredStateSender } from './sender.ts';

const LOOPBACK_FOR_ALL: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Returns the address at which the orchestrator reaches one of its own listeners. */
function fromHere({ address, port }: Endpoint): Endpoint {
  return { address: LOOPBACK_FOR_ALL[address] ?? address, port };
}

/** Leaves out servers on loopback or on all addresses, which a host asks over its link instead. */
function zonesOf(nameServers: readonly NameServerStatus[]): ResolverPlan['zones'] {
  const zones = [...Map.groupBy(nameServers, ({ zone }) => zone)].map(([name, servers]) => ({
    name,
    servers: servers
      .map(fromHere)
      .filter(({ address }) => !isLoopback(address) && !address.includes('%'))
      .slice(0, MOST_SERVERS),
  }));
  return zones.slice(0, MOST_ZONES);
}

const REVIEW_EVERY_MS = 1000;
// The answer to a plan says whether the resolver works, so an unchanged one is sent again now and then.
const REPEAT_MS = 30_000;
const NAME_SERVER_LIMIT_MS = 1500;
const MOST_RELAYED = 512;
const HEADER_BYTES = 12;

/** `problem` says why a host's instances cannot call services by name. */
export type Resolvers = Pick<DesiredStateSender<ResolverPlan>, 'problem'>;

/** Tells each agent's resolver of the zones, and answers the lookups that it passes up its link. */
export function serveResolvers(state: State, links: Links, nameServers: NameServers): Resolvers {
  const { events, clock, hosts, catalogue, leadership } = state;
  const sender = new DesiredStateSender<ResolverPlan>(state, links, {
    isSame: isDeepStrictEqual,
    repeatMs: REPEAT_MS,
    refusedMs: REPEAT_MS,
    wanted(host): ResolverPlan | undefined {
      const zones = zonesOf([...nameServers.status(), ...nameServers.others.listeners]);
      // With no name server, as during a start, the host keeps the plan that it has.
      return zones.length > 0 ? { epoch: leadership.epoch ?? 0, site: hosts.get(host)?.site, zones } : undefined;
    },
    send: async (client, plan) => resolverReportSchema.parse(await client.call('resolver', plan)).problem,
    // A broken link is reported as that.
    failed: (_host, _plan, error, isRefusal) =>
      isRefusal ? `Its resolver refused the zones. ${messageOf(error)}` : undefined,
  });

  let relaying = 0;
  async function relay(host: string, { id, zone, transport, query }: LookupEvent): Promise<void> {
    const message = Buffer.from(query, 'base64');
    if (relaying >= MOST_RELAYED || message.length < HEADER_BYTES) return;
    relaying += 1;
    const server = nameServers.status().find((each) => each.zone === zone);
    const reply = server && (await exchange(fromHere(server), message, transport, NAME_SERVER_LIMIT_MS));
    const client = links.client(host);
    // If this is lost, the instance asks again.
    await client?.call('answerLookup', { id, reply: reply?.toString('base64') }).catch(() => undefined);
    relaying -= 1;
  }

  events.on('host', (name) => sender.update(name));
  // This precedes a new instance's command, so that it gets the zone even if the name server has only just started.
  events.on('instance', ({ host }, before) => !before && sender.update(host));
  events.on('agent', (host, event) => event.type === 'lookup' && relay(host, event));
  clock.every(REVIEW_EVERY_MS, () => {
    for (const host of catalogue.hosts.keys()) sender.update(host);
  });
  return sender;
}
