import type { Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import type { Instance, InstanceSpec } from '../../lib/model/instance.ts';
import { warmBeside } from '../../lib/model/service.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import type { Candidate } from '../../lib/optimizer/placement.ts';
import type { Chooser } from '../choice/chooser.ts';
import type { FleetParts } from '../control/reconciler.ts';
import { HostLoads } from '../host-loads.ts';
import { Failures } from '../state/failures.ts';
import { stopsFirstIn } from '../state/revisions.ts';
import { everySpecOf, specOn, specsOf } from '../state/specs.ts';
import type { Allotment } from './allocate.ts';
import { handOver } from './allocate.ts';
import { candidatesFor, type Surroundings } from './candidates.ts';
import { type Plan, plan } from './plan.ts';
import type { Ranks } from './ranks.ts';
import type { Standing } from './service-state.ts';
import { standingAt } from './service-state.ts';
import { allotmentsOf } from './site-survey.ts';
import { isSplit, planSplit, splitOf } from './split.ts';
import { type DataFacts, standingsWithData } from './stateful.ts';
import { stopFirst } from './stop-first.ts';
import { type Weights, weightsOf } from './weights.ts';

/** Works out what a service should have at each site, and the plans that would get it there. It orders nothing. */
export class Planner {
  readonly #parts: FleetParts;
  readonly #loads: HostLoads;
  readonly #ranks: Ranks;
  readonly #chooser: Chooser;
  readonly #dataOf: (service: string) => DataFacts | undefined;
  readonly #failures = new Map<string, Failures>();

  constructor(parts: FleetParts, ranks: Ranks, chooser: Chooser, dataOf: (service: string) => DataFacts | undefined) {
    this.#dataOf = dataOf;
    this.#parts = parts;
    this.#loads = new HostLoads(parts);
    this.#ranks = ranks;
    this.#chooser = chooser;
  }

  hostsChanged(): void {
    this.#loads.hostsChanged();
    this.#chooser.hostsChanged();
  }

  instanceChanged(service: string, before: Instance | undefined, after: Instance | undefined): void {
    this.#loads.observe(before, after);
    if (after?.state === 'failed' && before?.state !== 'failed') this.#chooser.instanceFailed(after);
    this.failuresOf(service).observe(before, after, performance.now());
  }

  /** One for each site and part of the target. */
  plans(service: string): [Standing, Plan][] {
    const { catalogue, book, hosts } = this.#parts;
    const standings = this.standings(service);
    if (this.#dataOf(service)) return standings.flatMap((standing) => this.#planWithData(service, standing, standings));
    const plans = this.#planSites(service, standings);
    const entry = catalogue.services.get(service);
    if (!entry || !stopsFirstIn(entry)) return plans;
    const present = book.ofService(service).filter(({ host }) => hosts.get(host)?.state !== 'unreachable');
    return stopFirst(plans, present, (instance) => this.#makesRoom(instance, specsOf(entry)));
  }

  /** One for each site, or just one in a fleet without sites. Those of a stateful service go by its data instead. */
  standings(name: string): Standing[] {
    const data = this.#dataOf(name);
    if (data) return standingsWithData(this.#standing(name), data);
    return this.#chooser.withBuilds(name, this.#standingsBySite(name));
  }

  /** The hosts that matter to bringing the service to `target`. */
  candidates(service: string, target: Target, site: string = DEFAULT_SITE): Candidate[] {
    const whole = { ...this.#placeable(service), target, warm: 0 };
    return this.candidatesAt(service, this.#parts.catalogue.sites.inUse ? standingAt(whole, site, target, 0) : whole);
  }

  candidatesAt(service: string, standing: Standing): Candidate[] {
    return candidatesFor(standing, this.#around(service, standing), performance.now());
  }

  /** What each site is to run. Undefined in a fleet without sites, and for a deleted service. */
  allotments(name: string, supposed?: { site: string; count: number }): Allotment[] | undefined {
    const { catalogue, targets } = this.#parts;
    const service = catalogue.sites.inUse ? catalogue.services.get(name)?.service : undefined;
    const candidatesAt = (standing: Standing): Candidate[] => this.candidatesAt(name, standing);
    return (
      service && allotmentsOf(targets.limited(service), this.#placeable(name), this.#parts, candidatesAt, supposed)
    );
  }

  /** Undefined while all its instances count the same. */
  weights(name: string): Weights | undefined {
    const { catalogue, book, interval } = this.#parts;
    const entry = catalogue.services.get(name);
    if (!entry || !isSplit(entry) || book.ofService(name).length === 0 || this.#dataOf(name)) return undefined;
    return new Map(this.standings(name).flatMap((standing) => [...weightsOf(entry, standing, interval())]));
  }

  failuresOf(service: string): Failures {
    const entry = this.#parts.catalogue.services.get(service);
    const specs = entry ? everySpecOf(entry) : [];
    const known = this.#failures.get(service);
    const failures = known?.concerns(specs) ? known : new Failures(specs);
    if (specs.length > 0) this.#failures.set(service, failures);
    else this.#failures.delete(service);
    return failures;
  }

  /** A deleted service runs nothing. */
  #specsOf(service: string): readonly InstanceSpec[] {
    const entry = this.#parts.catalogue.services.get(service);
    return entry ? specsOf(entry) : [];
  }

  #standing(name: string): Standing {
    const { catalogue, targets, book, hosts, connections } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    const target = service ? targets.of(service) : { count: 0 };
    return {
      target,
      warm: service ? warmBeside(target.count, targets.limited(service)) : 0,
      specs: this.#specsOf(name),
      instances: book.ofService(name),
      hostNamed: (host) => hosts.get(host),
      clientsOf: (id) => connections.of(id)?.open,
    };
  }

  /** The whole service, with only the hosts that it may be placed on. */
  #placeable(name: string): Standing {
    const whole = this.#standing(name);
    const data = this.#dataOf(name);
    const homes = data ? standingsWithData(whole, data).slice(0, -1) : [];
    if (!homes[0]) return whole;
    return {
      ...whole,
      specs: homes[0].specs,
      hostNamed: (host) => homes.map((home) => home.hostNamed(host)).find(Boolean),
    };
  }

  #around(service: string, { site }: Standing): Surroundings {
    const failures = this.failuresOf(service);
    return {
      hostsByLoad: () => this.#loads.emptiestFirst(site),
      load: (host: string) => this.#loads.of(host),
      residents: (host: string) => this.#parts.book.onHost(host),
      backOff: (host: string, release: string) => failures.backOff(host, release),
      rank: this.#ranks.of(service),
    };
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

  #planSites(service: string, standings: readonly Standing[]): [Standing, Plan][] {
    if (standings.length === 1) return standings.flatMap((standing) => this.#plan(service, standing));
    const amend = handOver(standings);
    return standings.flatMap((standing) =>
      this.#plan(service, standing).map(([part, planned]): [Standing, Plan] => [part, amend(standing, planned)]),
    );
  }

  /** Every instance but another writer's holds up a start, even on a host that is out of reach. */
  #planWithData(service: string, standing: Standing, all: readonly Standing[]): [Standing, Plan][] {
    const others = all.slice(0, -1).flatMap((home) => (home === standing ? [] : home.instances));
    const present = this.#parts.book.ofService(service).filter((instance) => !others.includes(instance));
    const planned = plan(standing, this.candidatesAt(service, standing));
    return stopFirst([[standing, planned]], present, (instance) => this.#makesRoom(instance, standing.specs));
  }

  /** Whether its host could run the service's present release in its place. */
  #makesRoom(instance: Instance, specs: readonly InstanceSpec[]): boolean {
    const host = this.#parts.hosts.get(instance.host);
    const spec = specOn(host, specs);
    const others = this.#parts.book.onHost(instance.host).filter(({ id }) => id !== instance.id);
    return !!host && !!spec && roomOn(host, others, spec).room > 0;
  }

  #plan(service: string, standing: Standing): [Standing, Plan][] {
    const entry = this.#parts.catalogue.services.get(service);
    const split = entry && splitOf(entry, standing, this.#parts.interval());
    if (split) return planSplit(split, standing, this.#around(service, standing), performance.now());
    return [[standing, plan(standing, this.candidatesAt(service, standing))]];
  }
}
