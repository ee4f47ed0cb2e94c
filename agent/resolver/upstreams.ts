import { exchange, isReplyTo } from '../../dns-lb/exchange.ts';
import type { Query } from '../../dns-lb/read-query.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import type { Endpoint, ResolverPlan } from '../../lib/model/resolver.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { BoundedMap } from '../../lib/support/bounded-map.ts';
import { CODE, codeOfReply, isTruncated, questionFor, readFindings, TYPE, writeQuery } from './messages.ts';
import type { Relay } from './relay.ts';

/** One way to get an answer. */
interface Route {
  key: string;
  ask(): Promise<Buffer | undefined>;
  /** Asks something that counts as no demand. */
  probe(): Promise<Buffer | undefined>;
}

const PROBE_EVERY_MS = 5000;
const MOST_REMEMBERED = 256;
// A name server holds a lookup for up to 1 s while its service wakes, and Docker waits 4 s for us.
const LIMIT_MS = { nameServer: 1500, link: 2300, hostResolver: 3000 } as const;

export type Zone = ResolverPlan['zones'][number];

/** The servers that the resolver asks: the fleet's name servers and the host's own resolvers. */
export class Upstreams {
  readonly #relay: Relay;
  readonly #plan: () => ResolverPlan;
  /** When each route that gave no reply was last tried. */
  readonly #silent = new BoundedMap<string, number>(MOST_REMEMBERED);

  constructor(relay: Relay, plan: () => ResolverPlan) {
    this.#relay = relay;
    this.#plan = plan;
  }

  get zones(): Zone[] {
    return this.#plan().zones;
  }

  /** Returns the innermost zone that holds the name. */
  zoneOf(name: string): Zone | undefined {
    const around = this.zones.filter((zone) => `.${name}`.endsWith(`.${zone.name}`));
    return around.sort((a, b) => b.name.length - a.name.length)[0];
  }

  /** With no `asker` to pass a truncated reply to, it asks again by TCP itself. */
  async askZone(zone: Zone, question: Buffer, transport: Transport, asker?: Query): Promise<Buffer | undefined> {
    const query = writeQuery(question, this.#plan().site ?? DEFAULT_SITE, asker);
    const probe = (): Buffer => writeQuery(questionFor(zone.name, TYPE.SOA));
    const overLink = async (message: Buffer): Promise<Buffer | undefined> => {
      const reply = await this.#relay.ask(zone.name, message, transport, LIMIT_MS.link);
      return reply && isReplyTo(message, reply) ? reply : undefined;
    };
    const routes = [
      ...zone.servers.map((server) => routeTo(server, query, probe, transport, LIMIT_MS.nameServer)),
      { key: `link ${zone.name}`, ask: () => overLink(query), probe: () => overLink(probe()) },
    ];
    const reply = await this.#askInTurn(routes);
    const isCut = reply && !asker && transport === 'udp' && isTruncated(reply);
    return isCut ? this.askZone(zone, question, 'tcp') : reply;
  }

  askHost(resolvers: readonly Endpoint[], query: Buffer, transport: Transport): Promise<Buffer | undefined> {
    const routes = resolvers.map((server) => routeTo(server, query, () => query, transport, LIMIT_MS.hostResolver));
    return this.#askInTurn(routes);
  }

  /** Whether the host's resolvers find the zone by themselves. Returns undefined while no name server answers. */
  async isDelegated(zone: Zone, resolvers: readonly Endpoint[]): Promise<boolean | undefined> {
    const question = questionFor(zone.name, TYPE.SOA);
    const replies = [this.askZone(zone, question, 'udp'), this.askHost(resolvers, writeQuery(question), 'udp')];
    const [ours, theirs] = (await Promise.all(replies)).map((reply) => reply && readFindings(reply).primary);
    return ours === undefined ? undefined : ours.toLowerCase() === theirs?.toLowerCase();
  }

  /** Returns the first useful reply. A silent route goes last until it answers a probe, so one lookup waits for it. */
  async #askInTurn(routes: readonly Route[]): Promise<Buffer | undefined> {
    const silent = routes.filter(({ key }) => this.#silent.has(key));
    for (const { key, probe } of silent) {
      if (performance.now() - Number(this.#silent.get(key)) < PROBE_EVERY_MS) continue;
      this.#silent.set(key, performance.now());
      void probe().then((reply) => reply && this.#silent.delete(key));
    }
    for (const { key, ask } of [...routes.filter((route) => !silent.includes(route)), ...silent]) {
      const reply = await ask();
      if (reply) this.#silent.delete(key);
      else this.#silent.set(key, performance.now());
      if (reply && codeOfReply(reply) !== CODE.failure && codeOfReply(reply) !== CODE.refused) return reply;
    }
    return undefined;
  }
}

function routeTo(server: Endpoint, query: Buffer, probe: () => Buffer, transport: Transport, limitMs: number): Route {
  return {
    key: `${transport} ${hostAndPort(server.address, server.port)}`,
    ask: () => exchange(server, query, transport, limitMs),
    probe: () => exchange(server, probe(), transport, limitMs),
  };
}
