import type { Responder } from '../../dns-lb/listeners.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import type { Endpoint, LookupEvent, ResolverPlan, ResolverReport } from '../../lib/model/resolver.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import type { Clock } from '../../lib/support/clock.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import { type Driver, type Launch, overridden } from '../drivers/driver.ts';
import type { AgentStore } from '../state.ts';
import { DNS_PORT, Firewall, OWN_PORT } from './firewall.ts';
import { Gateway } from './gateway.ts';
import { Relay } from './relay.ts';
import type { Upstreams, Zone } from './upstreams.ts';

// This is how soon a port that has come free, or a change to the firewall, is noticed.
const CHECK_EVERY_MS = 30_000;
const CHECK_DELEGATION_EVERY_MS = 300_000;
const PLAN_KEY = 'resolver-1';
// Each lookup holds a socket, and a process may by default have 1,024.
const MOST_LOOKUPS = { inAll: 512, perClient: 128 };

interface Parts {
  store: AgentStore;
  drivers: readonly Driver[];
  clock?: Clock;
  advertise?: string;
  resolvConf?: string;
  isInstance(address: string): boolean;
  announce(event: LookupEvent): void;
  warn(message: string): void;
}

const atDnsPort = (addresses: string[]): Endpoint[] => addresses.map((address) => ({ address, port: DNS_PORT }));

/** Bounds the lookups in progress, so that one instance can neither starve the others nor grow the agent. */
export class LookupLimiter {
  /** The client of each lookup in progress. */
  readonly #clients: string[] = [];

  /** Returns undefined, without starting `lookup`, if the client or the host has too many. */
  run<T>(client: string, lookup: () => Promise<T>): Promise<T> | undefined {
    const own = this.#clients.filter((each) => each === client);
    if (this.#clients.length >= MOST_LOOKUPS.inAll || own.length >= MOST_LOOKUPS.perClient) return undefined;
    this.#clients.push(client);
    return lookup().finally(() => this.#clients.splice(this.#clients.indexOf(client), 1));
  }
}

/** Answers this host's instances: the fleet's zones from its name servers, and all else from the host's resolvers. */
export class Resolver {
  readonly relay: Relay;
  readonly #parts: Parts;
  /** By address, since Xen and QEMU share a bridge. */
  readonly #gateways = new Map<string, Gateway>();
  readonly #firewall: Firewall;
  readonly #limiter = new LookupLimiter();
  /** The zones that instances' fallbacks can find by themselves. */
  readonly #delegated = new Set<string>();
  readonly #repeater: Repeater;
  #plan: ResolverPlan;
  #loaded: Promise<[typeof import('./answer.ts'), Upstreams]> | undefined;
  #delegationCheckedAt = -Infinity;
  #isClosed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#repeater = new Repeater(
      () => this.#sync(),
      () => CHECK_EVERY_MS,
      parts.clock,
    );
    this.relay = new Relay(parts.announce);
    for (const driver of parts.drivers) {
      if (driver.gateway) this.#gateways.set(driver.gateway, new Gateway(driver, driver.gateway, parts));
    }
    this.#firewall = new Firewall(parts.store.agentId);
    this.#plan = JSON.parse(parts.store.facts.get(PLAN_KEY) ?? '{"epoch":0,"zones":[]}');
  }

  /** The fleet's first zone, once the agent has been told it. */
  get zone(): string | undefined {
    return this.#plan.zones[0]?.name;
  }

  start(): Promise<void> {
    return this.#repeater.runSoon();
  }

  /** Takes a plan whose epoch the caller has checked. */
  follow(plan: ResolverPlan): ResolverReport {
    const text = JSON.stringify(plan);
    if (text !== JSON.stringify(this.#plan)) {
      this.#parts.store.facts.set(PLAN_KEY, text);
      this.#plan = plan;
      void this.#repeater.runSoon();
    }
    this.relay.open();
    return { problem: [...this.#gateways.values()].flatMap(({ problem }) => problem ?? []).join(' ') || undefined };
  }

  /** Returns what the driver's next instance is told of this resolver. */
  settingsFor(driver: Driver): Launch['resolver'] {
    const gateway = this.#gateways.get(driver.gateway ?? '');
    const port = gateway?.isBridge ? DNS_PORT : OWN_PORT;
    return gateway && !gateway.problem ? { address: gateway.address, port, fallbacks: gateway.fallbacks } : undefined;
  }

  /** Returns the same driver, except that it tells the instances that it starts of this resolver. */
  serve(driver: Driver): Driver {
    const start: Driver['start'] = (launch, options) =>
      driver.start({ ...launch, zone: this.zone, resolver: this.settingsFor(driver) }, options);
    return overridden(driver, { start });
  }

  /** The firewall's table outlives the agent for as long as an instance does. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#repeater.stop();
    await Promise.all([...this.#gateways.values()].map((gateway) => gateway.close()));
    if (this.#parts.store.records().length === 0) await this.#firewall.remove();
  }

  async #sync(): Promise<void> {
    if (this.#isClosed) return;
    const gateways = [...this.#gateways.values()];
    const redirects = gateways.filter(({ isBridge }) => isBridge).map(({ redirect }) => redirect);
    const hidden = this.#plan.zones.map(({ name }) => name).filter((name) => !this.#delegated.has(name));
    const state = redirects.length > 0 ? await this.#firewall.sync(redirects, hidden) : undefined;
    for (const gateway of gateways) {
      const known = gateway.problem;
      await gateway.sync(state, (transport) => this.#responder(gateway, transport));
      if (gateway.problem && gateway.problem !== known) this.#parts.warn(gateway.problem);
    }
  }

  #responder(gateway: Gateway, transport: Transport): Responder {
    const lookUp = async (message: Buffer): Promise<Buffer | undefined> => {
      // The code that answers is loaded with the first lookup, which keeps an idle agent small.
      this.#loaded ??= Promise.all([
        import('./answer.ts'),
        import('./upstreams.ts').then(({ Upstreams }) => new Upstreams(this.relay, () => this.#plan)),
      ]);
      const [{ answer }, upstreams] = await this.#loaded;
      if (gateway.isBridge) this.#checkDelegation(upstreams);
      const hostResolvers = atDnsPort(gateway.hostResolvers);
      return answer(message, { upstreams, transport, hostResolvers, hairpin: gateway.hairpin });
    };
    // A process asks from whichever loopback address the kernel picks.
    const mayAsk = gateway.isBridge ? this.#parts.isInstance : isLoopback;
    return (message, client) => (mayAsk(client) ? this.#limiter.run(client, () => lookUp(message)) : undefined);
  }

  #checkDelegation(upstreams: Upstreams): void {
    if (performance.now() - this.#delegationCheckedAt < CHECK_DELEGATION_EVERY_MS) return;
    this.#delegationCheckedAt = performance.now();
    const fallbacks = atDnsPort([...this.#gateways.values()].flatMap((gateway) => gateway.fallbacks));
    const check = async (zone: Zone): Promise<void> => {
      const isDelegated = await upstreams.isDelegated(zone, fallbacks);
      if (isDelegated === undefined || isDelegated === this.#delegated.has(zone.name)) return;
      if (isDelegated) this.#delegated.add(zone.name);
      else this.#delegated.delete(zone.name);
      await this.#repeater.runSoon();
    };
    void Promise.allSettled(upstreams.zones.map(check));
  }
}
