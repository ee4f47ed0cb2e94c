import { randomBytes } from 'node:crypto';
import type { Target } from '../model/decision.ts';
import { DEFAULT_SITE } from '../model/events.ts';
import { FULL_WEIGHT, type Instance, type InstanceSpec, labelsOf } from '../model/instance.ts';
import { SERVICE_DEFAULTS, warmBeside } from '../model/service.ts';
import type { Candidate } from '../optimizer/placement.ts';
import { candidatesFor, type Surroundings } from './candidates.ts';
import type { Chooser } from './choice/chooser.ts';
import { Courier } from './courier.ts';
import { Failures } from './failures.ts';
import { HostLoads } from './host-loads.ts';
import type { InstanceBook } from './instance-book.ts';
import { everySpecOf, specOn, specsOf } from './instance-spec.ts';
import type { Hosts } from './links/hosts.ts';
import type { NameServers } from './name-servers.ts';
import { type Plan, plan } from './plan.ts';
import { Publisher } from './publisher.ts';
import type { Ranks } from './ranks.ts';
import type { Standing } from './roles.ts';
import type { Allotment } from './sites/allot.ts';
import { handOver } from './sites/hand-over.ts';
import { Routing } from './sites/routing.ts';
import { standingAt } from './sites/site-standings.ts';
import { allotmentsOf } from './sites/survey.ts';
import { reweighed } from './split/forwarded-weights.ts';
import { planSplit } from './split/plan-split.ts';
import { isSplit, splitOf } from './split/split.ts';
import { type Weights, weightsOf } from './split/weights.ts';
import type { Catalogue } from './store/catalogue.ts';
import type { Targets } from './targets.ts';

export interface FleetParts {
  catalogue: Catalogue;
  hosts: Hosts;
  book: InstanceBook;
  targets: Targets;
  nameServers: NameServers;
  /** In seconds. */
  interval(): number;
}

// There is one leader, and so one epoch.
const EPOCH = 0;
// A boot for the pool would slow the first clients of the instance that has just left it.
const REFILL_AFTER_MS = 100;

/** Brings services to their targets and keeps DNS in step, whenever anything about them changes. */
export class Reconciler {
  readonly courier: Courier;
  readonly routing: Routing = new Routing();
  readonly #parts: FleetParts;
  readonly #publisher: Publisher;
  readonly #loads: HostLoads;
  readonly #ranks: Ranks;
  readonly #chooser: Chooser;
  readonly #beforePlan: (service: string) => void;
  readonly #failures = new Map<string, Failures>();
  readonly #due = new Set<string>();
  /** By service, while its last plan found too little room. */
  readonly #shortfalls = new Map<string, string>();
  /** Those that run at a fallback what a site cannot hold. */
  readonly #spilled = new Set<string>();
  readonly #retries = new Map<string, NodeJS.Timeout>();
  #round: NodeJS.Immediate | undefined;
  #closed = false;

  constructor(parts: FleetParts, ranks: Ranks, chooser: Chooser, beforePlan: (service: string) => void) {
    this.#chooser = chooser;
    this.#beforePlan = beforePlan;
    this.#ranks = ranks;
    this.#parts = parts;
    this.#publisher = new Publisher(parts, this.routing, (service) => this.#weights(service));
    this.#loads = new HostLoads(parts);
    this.courier = new Courier(parts.book, parts.hosts, parts.catalogue);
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
    this.#loads.hostsChanged();
    this.#chooser.hostsChanged();
    for (const { service } of book.onHost(host)) this.#publisher.touch(service);
    this.#publisher.publish();
    this.schedule(...catalogue.services.keys(), ...book.services());
  }

  instanceChanged(service: string, before: Instance | undefined, after: Instance | undefined): void {
    this.#loads.observe(before, after);
    if (after?.state === 'failed' && before?.state !== 'failed') this.#chooser.instanceFailed(after);
    this.#failuresOf(service).observe(before, after, performance.now());
    this.#publisher.touch(service);
    this.schedule(service);
    // The room that it leaves may be what another service is waiting for.
    if (!after || after.state === 'failed') this.schedule(...this.#shortfalls.keys(), ...this.#spilled);
  }

  /** The hosts that matter to bringing the service to `target`. */
  candidates(service: string, target: Target, site: string = DEFAULT_SITE): Candidate[] {
    const whole = { ...this.#standing(service), target, warm: 0 };
    return this.#candidatesFor(service, this.#parts.catalogue.sites.inUse ? standingAt(whole, site, target, 0) : whole);
  }

  candidatesAt(service: string, standing: Standing): Candidate[] {
    return this.#candidatesFor(service, standing);
  }

  /** What each site is to run. Undefined in a fleet without sites, and for a deleted service. */
  allotments(name: string, supposed?: { site: string; count: number }): Allotment[] | undefined {
    const { sites, services } = this.#parts.catalogue;
    const service = sites.inUse ? services.get(name)?.service : undefined;
    return (
      service &&
      allotmentsOf(service, this.#standing(name), this.#parts, (at) => this.#candidatesFor(name, at), supposed)
    );
  }

  /** Why the service has fewer instances than it should, if it has. */
  problem(service: string): string | undefined {
    const failure = this.#failuresOf(service).latest(performance.now());
    const shortfall = this.#due.has(service) ? shortfallOf(this.#plans(service)) : this.#shortfalls.get(service);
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
    const allotments = this.allotments(service);
    this.#publisher.route(service, allotments);
    if (allotments?.some(({ away }) => Object.keys(away).length > 0)) this.#spilled.add(service);
    else this.#spilled.delete(service);
  }

  /** A deleted service runs nothing. */
  #specsOf(service: string): readonly InstanceSpec[] {
    const entry = this.#parts.catalogue.services.get(service);
    return entry ? specsOf(entry) : [];
  }

  #failuresOf(service: string): Failures {
    const entry = this.#parts.catalogue.services.get(service);
    const specs = entry ? everySpecOf(entry) : [];
    const known = this.#failures.get(service);
    const failures = known?.concerns(specs) ? known : new Failures(specs);
    if (specs.length > 0) this.#failures.set(service, failures);
    else this.#failures.delete(service);
    return failures;
  }

  #standing(name: string): Standing {
    const { catalogue, targets, book, hosts } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    const target = service ? targets.of(service) : { count: 0 };
    return {
      target,
      warm: service ? warmBeside(target.count, service) : 0,
      specs: this.#specsOf(name),
      instances: book.ofService(name),
      hostNamed: (host) => hosts.get(host),
    };
  }

  #candidatesFor(service: string, standing: Standing): Candidate[] {
    return candidatesFor(standing, this.#around(service, standing), performance.now());
  }

  #around(service: string, { site }: Standing): Surroundings {
    const failures = this.#failuresOf(service);
    return {
      hostsByLoad: () => this.#loads.emptiestFirst(site),
      load: (host: string) => this.#loads.of(host),
      residents: (host: string) => this.#parts.book.onHost(host),
      backOff: (host: string, release: string) => failures.backOff(host, release),
      rank: this.#ranks.of(service),
    };
  }

  /** One for each site, or just one in a fleet without sites. */
  standings(name: string): Standing[] {
    return this.#chooser.withBuilds(name, this.#standingsBySite(name));
  }

  #standingsBySite(name: string): Standing[] {
    const { catalogue, targets } = this.#parts;
    const whole = this.#standing(name);
    const allotments = this.allotments(name);
    const service = catalogue.services.get(name)?.service;
    if (!allotments || !service) return [whole];
    return allotments.map(({ site, count, warm }) => {
      const { builds = whole.target.builds } = targets.at(service, site);
      const standing = standingAt(whole, site, { ...whole.target, count, builds }, warm);
      const hasCore = whole.target.core && standing.hostNamed(whole.target.core.host);
      return hasCore ? standing : { ...standing, target: { ...standing.target, core: undefined } };
    });
  }

  /** One for each site and part of the target. */
  #plans(service: string): [Standing, Plan][] {
    const standings = this.standings(service);
    if (standings.length === 1) return standings.flatMap((standing) => this.#plan(service, standing));
    const amend = handOver(standings);
    return standings.flatMap((standing) =>
      this.#plan(service, standing).map(([part, planned]): [Standing, Plan] => [part, amend(standing, planned)]),
    );
  }

  #plan(service: string, standing: Standing): [Standing, Plan][] {
    const entry = this.#parts.catalogue.services.get(service);
    const split = entry && splitOf(entry, standing, this.#parts.interval());
    if (split) return planSplit(split, standing, this.#around(service, standing), performance.now());
    return [[standing, plan(standing, this.#candidatesFor(service, standing))]];
  }

  /** Books the service's commands, and returns the IDs that they are for. */
  #reconcile(name: string): string[] {
    const now = performance.now();
    const entry = this.#parts.catalogue.services.get(name);
    // Its weights may change with no change to an instance.
    const isWeighed = entry !== undefined && isSplit(entry);
    if (isWeighed) this.#publisher.touch(name);
    this.#beforePlan(name);
    const plans = this.#plans(name);
    if (isWeighed || plans.some(([{ instances }]) => instances.some(isLight))) this.#weighForwarded(name);
    const shortfall = shortfallOf(plans);
    if (shortfall) this.#shortfalls.set(name, shortfall);
    else this.#shortfalls.delete(name);
    const failures = this.#failuresOf(name);
    const refillAt = failures.lastSuccess + REFILL_AFTER_MS;
    const mustWait = plans.some(([, { refill }]) => refill.length > 0) && refillAt > now;
    this.#retryAt(name, mustWait ? refillAt : failures.nextRetry(now), now);
    return plans.flatMap(([standing, planned]) => this.#order(name, standing, planned, mustWait));
  }

  /** Undefined while all its instances count the same. */
  #weights(name: string): Weights | undefined {
    const { catalogue, book, interval } = this.#parts;
    const entry = catalogue.services.get(name);
    if (!entry || !isSplit(entry) || book.ofService(name).length === 0) return undefined;
    return new Map(this.standings(name).flatMap((standing) => [...weightsOf(entry, standing, interval())]));
  }

  #weighForwarded(name: string): void {
    const changes = reweighed(this.#parts.book.ofService(name), this.#weights(name) ?? new Map());
    for (const [instance, weight] of changes) this.courier.weigh(instance, weight, () => this.schedule(name));
  }

  #order(name: string, standing: Standing, planned: Plan, mustWait: boolean): string[] {
    const { catalogue, book, hosts, nameServers } = this.#parts;
    const { deploy, refill, takeBack, park, remove } = planned;
    const drainTimeout = catalogue.services.get(name)?.service.drainTimeout ?? SERVICE_DEFAULTS.drainTimeout;
    const order = (instance: Instance, goal: Goal): string => {
      book.order(instance, { ...goal, version: instance.version + 1, epoch: EPOCH, ttl: nameServers.ttl });
      return instance.id;
    };
    const keep = (goal: 'ready' | 'warm', host: string, existing?: Instance): string[] => {
      const chosen = specOn(hosts.get(host), standing.specs);
      if (!chosen) return [];
      const spec = standing.site ? { ...chosen, site: standing.site } : chosen;
      const instance = existing ?? newInstance(spec, host, Date.now());
      return [order(instance, goal === 'ready' ? { goal, spec } : { goal, spec, drainTimeout })];
    };
    return [
      ...takeBack.flatMap((instance) => keep('ready', instance.host, instance)),
      ...deploy.flatMap((host) => keep('ready', host)),
      ...remove.map((instance) => order(instance, { goal: 'gone', drainTimeout })),
      ...park.flatMap((instance) => keep('warm', instance.host, instance)),
      ...(mustWait ? [] : refill.flatMap((host) => keep('warm', host))),
    ];
  }

  #retryAt(name: string, time: number | undefined, now: number): void {
    clearTimeout(this.#retries.get(name));
    this.#retries.delete(name);
    if (time === undefined) return;
    const timer = setTimeout(() => this.schedule(name), Math.max(time - now, 0));
    this.#retries.set(name, timer);
  }
}

type Goal =
  | { goal: 'ready'; spec: InstanceSpec }
  | { goal: 'warm'; spec: InstanceSpec; drainTimeout: number }
  | { goal: 'gone'; drainTimeout: number };

function shortfallOf(plans: readonly [Standing, Plan][]): string | undefined {
  const sentences = plans.flatMap(([{ site }, { shortfall }]) =>
    shortfall ? [site ? `At ${site}, ${shortfall}` : shortfall] : [],
  );
  return sentences.join(' ') || undefined;
}

function isLight({ weight = FULL_WEIGHT }: Instance): boolean {
  return weight < FULL_WEIGHT;
}

function newInstance(spec: InstanceSpec, host: string, now: number): Instance {
  const id = `${spec.service}-${randomBytes(5).toString('hex')}`;
  return { id, host, ...labelsOf(spec), state: 'starting', phase: 'pulling', version: 0, createdAt: now };
}
