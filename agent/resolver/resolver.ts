import type { Transport } from '../../dns-lb/write-reply.ts';
import type { Endpoint, LookupEvent, ResolverPlan, ResolverReport } from '../../lib/model/resolver.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import { type Driver, type Naming, overridden } from '../drivers/driver.ts';
import type { AgentStore } from '../state.ts';
import { answer, type Setting } from './answer.ts';
import { DNS_PORT, Firewall, OWN_PORT } from './firewall.ts';
import { Gateway } from './gateway.ts';
import { Relay } from './relay.ts';
import { Upstreams } from './upstreams.ts';

// Each lookup holds a socket, and a process may by default have 1,024.
const MOST = { inAll: 512, perClient: 128 } as const;

/** Bounds the lookups in progress, so that one instance can neither starve the others nor grow the agent. */
export class Allowance {
  readonly #byClient = new Map<string, number>();
  #total = 0;

  /** Undefined, with `work` not begun, if the client or the host has too many. */
  spend<T>(client: string, work: () => Promise<T>): Promise<T> | undefined {
    if (this.#total >= MOST.inAll || (this.#byClient.get(client) ?? 0) >= MOST.perClient) return undefined;
    this.#add(client, 1);
    return work().finally(() => this.#add(client, -1));
  }

  #add(client: string, change: number): void {
    const count = (this.#byClient.get(client) ?? 0) + change;
    this.#total += change;
    if (count > 0) this.#byClient.set(client, count);
    else this.#byClient.delete(client);
  }
}

const CHECK_DELEGATION_EVERY_MS = 300_000;

export interface LookupParts {
  relay: Relay;
  plan(): ResolverPlan;
  /** Says whether containers' fallbacks find a zone by themselves. */
  onDelegation(zone: string, isDelegated: boolean): void;
}

/** All that is needed only once an instance has looked something up. */
export class Lookups {
  readonly #parts: LookupParts;
  readonly #upstreams: Upstreams;
  #checkedAt = -Infinity;

  constructor(parts: LookupParts) {
    this.#parts = parts;
    this.#upstreams = new Upstreams(parts.relay, parts.plan);
  }

  answer(message: Buffer, setting: Omit<Setting, 'upstreams'>): Promise<Buffer | undefined> {
    return answer(message, { ...setting, upstreams: this.#upstreams });
  }

  checkDelegation(fallbacks: () => Setting['hostResolvers']): void {
    if (performance.now() - this.#checkedAt < CHECK_DELEGATION_EVERY_MS) return;
    this.#checkedAt = performance.now();
    for (const zone of this.#upstreams.zones) {
      this.#upstreams.isDelegated(zone, fallbacks()).then(
        (isDelegated) => isDelegated !== undefined && this.#parts.onDelegation(zone.name, isDelegated),
        () => undefined,
      );
    }
  }
}

// This is how soon a port that has come free, or a change to the firewall, is noticed.
const CHECK_EVERY_MS = 30_000;
const PLAN_KEY = 'resolver-1';

export interface ResolverParts {
  store: AgentStore;
  drivers: readonly Driver[];
  advertise?: string;
  resolvConf?: string;
  isInstance(address: string): boolean;
  announce(event: LookupEvent): void;
  warn(message: string): void;
}

const atDnsPort = (addresses: string[]): Endpoint[] => addresses.map((address) => ({ address, port: DNS_PORT }));

/** Answers this host's instances: the fleet's zones from its name servers, and all else from the host's resolvers. */
export class Resolver {
  readonly relay: Relay;
  readonly #parts: ResolverParts;
  /** By address, since Xen and QEMU share a bridge. */
  readonly #gateways: Map<string, Gateway>;
  readonly #firewall: Firewall;
  readonly #allowance = new Allowance();
  readonly #delegated = new Set<string>();
  readonly #repeater = new Repeater(
    () => this.#bringInStep(),
    () => CHECK_EVERY_MS,
  );
  #plan: ResolverPlan;
  #lookups: Promise<Lookups> | undefined;
  #isClosed = false;

  constructor(parts: ResolverParts) {
    const { store, drivers, announce } = parts;
    this.#parts = parts;
    this.relay = new Relay(announce);
    this.#gateways = new Map(
      drivers.flatMap((driver) => {
        const address = driver.gateway;
        return address === undefined ? [] : [[address, new Gateway(driver, address, parts)]];
      }),
    );
    this.#firewall = new Firewall(store.agentId);
    this.#plan = JSON.parse(store.facts.get(PLAN_KEY) ?? '{"epoch":0,"zones":[]}');
  }

  /** The first of the fleet's, once the agent has been told them. */
  get zone(): string | undefined {
    return this.#plan.zones[0]?.name;
  }

  start(): Promise<void> {
    return this.#repeater.runSoon();
  }

  /** The caller has checked its epoch. */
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

  /** The same driver, except that what it starts is told of this resolver. */
  serve(driver: Driver): Driver {
    return overridden(driver, {
      start: (launch, options) => driver.start({ ...launch, ...this.#namingAt(driver.gateway) }, options),
    });
  }

  #namingAt(address = ''): Naming {
    const gateway = this.#gateways.get(address);
    const { zone } = this;
    if (!gateway || gateway.problem) return { zone };
    return { zone, resolver: { address, port: gateway.isBridge ? DNS_PORT : OWN_PORT, fallbacks: gateway.fallbacks } };
  }

  /** The firewall's table outlives the agent for as long as an instance does. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#repeater.stop();
    await Promise.all([...this.#gateways.values()].map((gateway) => gateway.close()));
    if (this.#parts.store.records().length === 0) await this.#firewall.remove();
  }

  async #bringInStep(): Promise<void> {
    if (this.#isClosed) return;
    const gateways = [...this.#gateways.values()];
    const redirects = gateways.filter(({ isBridge }) => isBridge).map(({ redirect }) => redirect);
    const hidden = this.#plan.zones.map(({ name }) => name).filter((name) => !this.#delegated.has(name));
    const state =
      redirects.length > 0
        ? await this.#firewall.bringInStep(redirects, hidden)
        : { isRedirecting: false, isShutOut: false };
    for (const gateway of gateways) {
      const known = gateway.problem;
      await gateway.bringInStep(
        state,
        (transport) => (message, client) => this.#respond(gateway, transport, message, client),
      );
      if (gateway.problem && gateway.problem !== known) this.#parts.warn(gateway.problem);
    }
  }

  #respond(
    gateway: Gateway,
    transport: Transport,
    message: Buffer,
    client: string,
  ): Promise<Buffer | undefined> | undefined {
    // A process asks from whichever loopback address the kernel picks.
    if (!(gateway.isBridge ? this.#parts.isInstance(client) : isLoopback(client))) return undefined;
    return this.#allowance.spend(client, async () => {
      const lookups = await this.#loadLookups();
      if (gateway.isBridge)
        lookups.checkDelegation(() => atDnsPort([...this.#gateways.values()].flatMap(({ fallbacks }) => fallbacks)));
      const hostResolvers = atDnsPort(gateway.hostResolvers.addresses);
      return lookups.answer(message, { transport, hostResolvers, hairpin: gateway.hairpin });
    });
  }

  #loadLookups(): Promise<Lookups> {
    const onDelegation = (zone: string, isDelegated: boolean): void => {
      if (isDelegated === this.#delegated.has(zone)) return;
      if (isDelegated) this.#delegated.add(zone);
      else this.#delegated.delete(zone);
      void this.#repeater.runSoon();
    };
    const parts = { relay: this.relay, plan: () => this.#plan, onDelegation };
    this.#lookups ??= import('./resolver.ts').then((module) => new module.Lookups(parts));
    return this.#lookups;
  }
}
