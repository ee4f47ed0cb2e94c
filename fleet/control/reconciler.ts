import { FULL_WEIGHT, type Instance } from '../../lib/model/instance.ts';
import { SERVICE_DEFAULTS, type Service, stopsFirst } from '../../lib/model/service.ts';
import type { NameServers } from '../dns/name-servers.ts';
import { Publisher } from '../dns/publisher.ts';
import { Routing } from '../dns/routing.ts';
import { Courier, reweighed } from '../hosts/command-sender.ts';
import type { Hosts } from '../hosts/links.ts';
import { bookOrders, type StopTimes } from '../orders.ts';
import type { Plan } from '../scheduler/plan.ts';
import type { Planner } from '../scheduler/schedule.ts';
import type { Standing } from '../scheduler/service-state.ts';
import { isSplit } from '../scheduler/split.ts';
import type { Catalogue } from '../state/catalogue.ts';
import type { ConnectionLog } from '../state/connections.ts';
import type { InstanceBook } from '../state/instances.ts';
import type { Authority } from '../state/leader-guard.ts';
import type { Targets } from '../state/targets.ts';

export interface FleetParts {
  leadership: Authority;
  catalogue: Catalogue;
  hosts: Hosts;
  book: InstanceBook;
  targets: Targets;
  connections: ConnectionLog;
  nameServers: NameServers;
  /** In seconds. */
  interval(): number;
}

// A boot for the pool would slow the first clients of the instance that has just left it.
const REFILL_AFTER_MS = 100;

/** Brings services to their targets and keeps DNS in step, whenever anything about them changes. */
export class Reconciler {
  readonly courier: Courier;
  readonly routing: Routing = new Routing();
  readonly #parts: FleetParts;
  readonly #planner: Planner;
  readonly #publisher: Publisher;
  readonly #beforePlan: (service: string) => void;
  readonly #due = new Set<string>();
  /** By service, while its last plan found too little room. */
  readonly #shortfalls = new Map<string, string>();
  /** Those that run at a fallback what a site cannot hold. */
  readonly #spilled = new Set<string>();
  readonly #retries = new Map<string, NodeJS.Timeout>();
  /** Kept past a service's deletion, for as long as it has instances. */
  readonly #stopTimes = new Map<string, StopTimes>();
  #round: NodeJS.Immediate | undefined;
  #closed = false;

  constructor(parts: FleetParts, planner: Planner, beforePlan: (service: string) => void) {
    this.#beforePlan = beforePlan;
    this.#parts = parts;
    this.#planner = planner;
    this.#publisher = new Publisher(parts, this.routing, (service) => this.#planner.weights(service));
    this.courier = new Courier(parts.book, parts.hosts, parts.catalogue, parts.nameServers);
    this.#publisher.publish();
  }

  /** Changes that arrive together share one round. */
  schedule(...services: string[]): void {
    for (const service of services) this.#due.add(service);
    if (!this.#closed) this.#round ??= setImmediate(() => this.#runRound());
  }

  serviceChanged(service: string): void {
    this.#publisher.touch(service);
    this.#publisher.publish();
    this.schedule(service);
  }

  sitesChanged(): void {
    this.#publisher.touchSites();
    this.#publisher.publish();
    this.schedule(...this.#parts.catalogue.services.keys());
  }

  hostChanged(host: string): void {
    const { catalogue, book } = this.#parts;
    this.#planner.hostsChanged();
    for (const { service } of book.onHost(host)) this.#publisher.touch(service);
    this.#publisher.publish();
    this.schedule(...catalogue.services.keys(), ...book.services());
  }

  instanceChanged(service: string, before: Instance | undefined, after: Instance | undefined): void {
    this.#planner.instanceChanged(service, before, after);
    this.#publisher.touch(service);
    this.schedule(service);
    // The room that it leaves may be what another service is waiting for.
    if (!after || after.state === 'failed') this.schedule(...this.#shortfalls.keys(), ...this.#spilled);
  }

  /** Why the service has fewer instances than it should, if it has. */
  problem(service: string): string | undefined {
    const failure = this.#planner.failuresOf(service).latest(performance.now());
    const shortfall = this.#due.has(service)
      ? shortfallOf(this.#planner.plans(service))
      : this.#shortfalls.get(service);
    const retrying =
      failure &&
      (this.#spilled.has(service) || this.#parts.book.ofService(service).some(({ state }) => state === 'failed'));
    return shortfall || retrying ? [shortfall, failure].filter(Boolean).join(' ') : undefined;
  }

  served(service: string): Instance[] {
    return this.#publisher.served(service);
  }

  close(): void {
    this.#closed = true;
    clearImmediate(this.#round);
    for (const timer of this.#retries.values()) clearTimeout(timer);
    this.courier.close();
  }

  #runRound(): void {
    this.#round = undefined;
    const services = this.#parts.hosts.settled ? [...this.#due] : [];
    for (const service of services) this.#due.delete(service);
    const ordered = services.flatMap((service) => this.#reconcile(service));
    for (const service of services) this.#route(service);
    // An address leaves DNS before its agent starts to count down the TTL.
    this.#publisher.publish();
    if (ordered.length > 0) this.#parts.book.commit();
    for (const id of ordered) this.courier.deliver(id);
  }

  #route(service: string): void {
    const allotments = this.#planner.allotments(service);
    this.#publisher.route(service, allotments);
    if (allotments?.some(({ away }) => Object.keys(away).length > 0)) this.#spilled.add(service);
    else this.#spilled.delete(service);
  }

  /** Books the service's commands, and returns the IDs that they are for. */
  #reconcile(name: string): string[] {
    const now = performance.now();
    const entry = this.#parts.catalogue.services.get(name);
    // Its weights may change with no change to an instance.
    const isWeighed = entry !== undefined && isSplit(entry);
    if (isWeighed) this.#publisher.touch(name);
    this.#beforePlan(name);
    const plans = this.#planner.plans(name);
    if (isWeighed || plans.some(([{ instances }]) => instances.some(isLight))) this.#weighForwarded(name);
    const shortfall = shortfallOf(plans);
    if (shortfall) this.#shortfalls.set(name, shortfall);
    else this.#shortfalls.delete(name);
    const failures = this.#planner.failuresOf(name);
    const refillAt = failures.lastSuccess + REFILL_AFTER_MS;
    const mustWait = plans.some(([, { refill }]) => refill.length > 0) && refillAt > now;
    this.#retryAt(name, mustWait ? refillAt : failures.nextRetry(now), now);
    const stopTimes = this.#stopTimesOf(name);
    return plans.flatMap(([standing, planned]) => bookOrders(this.#parts, stopTimes, standing, planned, mustWait));
  }

  #stopTimesOf(name: string): StopTimes {
    const entry = this.#parts.catalogue.services.get(name);
    if (entry) this.#stopTimes.set(name, stopTimesOf(entry.service));
    else if (this.#parts.book.ofService(name).length === 0) this.#stopTimes.delete(name);
    return this.#stopTimes.get(name) ?? { drainTimeout: SERVICE_DEFAULTS.drainTimeout };
  }

  #weighForwarded(name: string): void {
    if (!this.#parts.leadership.leads) return;
    const changes = reweighed(this.#parts.book.ofService(name), this.#planner.weights(name) ?? new Map());
    for (const [instance, weight] of changes) this.courier.weigh(instance, weight, () => this.schedule(name));
  }

  #retryAt(name: string, time: number | undefined, now: number): void {
    clearTimeout(this.#retries.get(name));
    this.#retries.delete(name);
    if (time === undefined) return;
    const timer = setTimeout(() => this.schedule(name), Math.max(time - now, 0));
    this.#retries.set(name, timer);
  }
}

function stopTimesOf(service: Service): StopTimes {
  const usual = stopsFirst(service) ? SERVICE_DEFAULTS.stopFirstDrainTimeout : SERVICE_DEFAULTS.drainTimeout;
  return { drainTimeout: service.drainTimeout ?? usual, stopTimeout: service.stopTimeout };
}

function shortfallOf(plans: readonly [Standing, Plan][]): string | undefined {
  const sentences = plans.flatMap(([{ site }, { shortfall }]) =>
    shortfall ? [site ? `At ${site}, ${shortfall}` : shortfall] : [],
  );
  return sentences.join(' ') || undefined;
}

function isLight({ weight = FULL_WEIGHT }: Instance): boolean {
  return weight < FULL_WEIGHT;
}
