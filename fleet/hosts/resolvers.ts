import { exchange } from '../../dns-lb/exchange.ts';
import type { NameServerStatus } from '../../lib/model/api-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import {
  type Endpoint,
  type LookupEvent,
  MOST_SERVERS,
  MOST_ZONES,
  type ResolverPlan,
  resolverReportSchema,
} from '../../lib/model/resolver.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import type { NameServers } from '../dns/name-servers.ts';
import type { Leadership } from '../state/leader-guard.ts';
import type { Hosts } from './links.ts';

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

const REVIEW_EVERY_MS = 1000;
const RETRY_MS = 2000;
// The answer to a plan says how the resolver fares, so an unchanged one is sent again now and then.
const REPEAT_MS = 30_000;
const NAME_SERVER_LIMIT_MS = 1500;
const MOST_RELAYED = 512;
const HEADER_BYTES = 12;
const TOO_OLD =
  'Its instances cannot call services by name, as the agent is too old. Upgrade it with `edgetide host add`.';

interface Parts {
  readonly leadership: Pick<Leadership, 'epoch'>;
  readonly hosts: Pick<Hosts, 'all' | 'get' | 'client'>;
  readonly nameServers: Pick<NameServers, 'status' | 'others'>;
}

interface Delivery {
  plan: string;
  /** In monotonic milliseconds; undefined while it is on its way. */
  againAt?: number;
  problem?: string;
}

/** Tells each agent's resolver of the zones, and answers the lookups that it passes up its link. */
export class Resolvers {
  readonly #parts: Parts;
  readonly #deliveries = new Map<string, Delivery>();
  readonly #timer = setInterval(() => this.#reviewAll(), REVIEW_EVERY_MS).unref();
  #relayed = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  hostChanged(name: string): void {
    if (this.#parts.hosts.get(name)?.state !== 'up') this.#deliveries.delete(name);
    this.review(name);
  }

  /** Sends the host its plan if that is due. With no name server, as during a start, it keeps the one that it has. */
  review(name: string): void {
    const host = this.#parts.hosts.get(name);
    const last = this.#deliveries.get(name);
    const { epoch } = this.#parts.leadership;
    if (epoch === undefined || host?.state !== 'up' || (last && last.againAt === undefined)) return;
    const { nameServers } = this.#parts;
    const plan = planFor([...nameServers.status(), ...nameServers.others.listeners], host.site, epoch);
    const text = JSON.stringify(plan);
    if (plan.zones.length === 0 || (last?.plan === text && performance.now() < Number(last.againAt))) return;
    const delivery = { plan: text, problem: last?.problem };
    this.#deliveries.set(name, delivery);
    void this.#send(name, plan, delivery);
  }

  /** Why the host's instances cannot call services by name. */
  problem(name: string): string | undefined {
    return this.#deliveries.get(name)?.problem;
  }

  async relay(host: string, { id, zone, transport, query }: LookupEvent): Promise<void> {
    const message = Buffer.from(query, 'base64');
    if (this.#relayed >= MOST_RELAYED || message.length < HEADER_BYTES) return;
    this.#relayed += 1;
    const server = this.#parts.nameServers.status().find((each) => each.zone === zone);
    const reply = server && (await exchange(fromHere(server), message, transport, NAME_SERVER_LIMIT_MS));
    // If this is lost, the instance asks again.
    await this.#parts.hosts
      .client(host)
      ?.answerLookup({ id, reply: reply?.toString('base64') })
      .catch(() => undefined);
    this.#relayed -= 1;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #reviewAll(): void {
    for (const { name } of this.#parts.hosts.all()) this.review(name);
  }

  async #send(name: string, plan: ResolverPlan, delivery: Delivery): Promise<void> {
    let pause = REPEAT_MS;
    try {
      const report = await this.#parts.hosts.client(name)?.control('resolver', { method: 'PUT', body: plan });
      delivery.problem = resolverReportSchema.parse(report).problem;
    } catch (error) {
      const kind = error instanceof EdgetideError ? error.kind : 'unavailable';
      // A broken link is reported as that.
      if (kind === 'unavailable') pause = RETRY_MS;
      else delivery.problem = kind === 'not-found' ? TOO_OLD : `Its resolver refused the zones. ${messageOf(error)}`;
    }
    delivery.againAt = performance.now() + pause;
  }
}
