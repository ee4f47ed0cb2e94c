import { scalesOnCpu, statedCapacity } from '../../lib/model/capacity.ts';
import type { Counts } from '../../lib/model/demand.ts';
import { DEFAULT_SITE, type FleetEvent, parseTopic, type ServiceSite, topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import { sum } from '../../lib/support/counts.ts';
import { namesOf } from '../dns/index.ts';
import { hasNewUnit, type State, sizedAs } from '../state/index.ts';
import { type ClientCounts, clientCounts } from './client-counts.ts';
import { demandOf, exceedsTarget, type IntervalCounts, type Tick, unbackedIn } from './counts.ts';
import { type Baseline, baselineFor, hidesDemand, type MissingLookups, missingLookupsOf } from './missing-share.ts';

// Every start and every new service begins with one partial interval, which is no cause for alarm.
const GAPS_TO_BE_STALE = 2;
// Enough samples to reach past the gaps of a failover.
const LOOK_BACK = 10;

interface Latest {
  counts?: Counts;
  unbacked?: number;
  gapsInARow: number;
  /** How busy its clients have lately been, which outlasts a gap. */
  recent?: number;
  beforeMissing?: Baseline;
}

type SiteCounts = ClientCounts & { unreported: MissingLookups; beforeMissing: Baseline | undefined };

type Reading = Extract<FleetEvent, { type: 'sample' | 'gap' }>;

/** Turns an interval's counts into one stored sample, or gap, per service and site of its clients. */
export class Sampler {
  readonly #state: State;
  /** Has the topics that existed when the current interval began. */
  #latest = new Map<string, Latest>();

  constructor(state: State) {
    const { catalogue, events } = state;
    this.#state = state;
    events.on('service', (change) => {
      if (change.entry && !hasNewUnit(change)) return;
      for (const topic of catalogue.sites.topicsOf(change.name)) this.#latest.delete(topic);
    });
    events.on('sites', () => {
      for (const topic of this.#latest.keys())
        if (!catalogue.sites.has(parseTopic(topic).site)) this.#latest.delete(topic);
    });
    events.on('term', () => this.#latest.clear());
  }

  /** Returns the last interval's counts, or undefined after a gap. */
  counts(topic: string): Counts | undefined {
    return this.#latest.get(topic)?.counts;
  }

  demand(topic: string): number | null {
    return this.counts(topic)?.demand ?? null;
  }

  /** The part of the last demand that was only lookups, which anyone can send. */
  unbacked(topic: string): number {
    return this.#latest.get(topic)?.unbacked ?? 0;
  }

  isStale(topic: string): boolean {
    return (this.#latest.get(topic)?.gapsInARow ?? 0) >= GAPS_TO_BE_STALE;
  }

  /** Returns the counts over all sites, or undefined if any had a gap. */
  total(service: string): Counts | undefined {
    const { sites } = this.#state.catalogue;

    const each = sites.topicsOf(service).flatMap((topic) => this.counts(topic) ?? []);
    if (each.length < sites.names.length) return undefined;
    const add = (field: keyof Counts): number => sum(each.map((counts) => counts[field] ?? 0));
    const isCounted = each.every(({ connections }) => connections !== null);
    const total = {
      demand: add('demand'),
      lookups: add('lookups'),
      connections: isCounted ? add('connections') : null,
    };
    return each.some(({ requests }) => requests !== undefined) ? { ...total, requests: add('requests') } : total;
  }

  take(tick: Tick, counted: IntervalCounts): Reading[] {
    const { services, sites } = this.#state.catalogue;
    const before = (topic: string): number => this.#latest.get(topic)?.recent ?? 0;
    const sized = [...services.values()].map((entry) => sizedAs(entry, tick.interval));
    const readings = sized.flatMap((service) =>
      clientCounts(service, sites, counted, before).map((clients) => this.#read(service, clients, tick, counted)),
    );
    this.#state.store.record(() => {
      for (const reading of readings) this.#state.store.history.addSample(reading);
    });
    return readings;
  }

  #read(service: Service, clients: ClientCounts, tick: Tick, counted: IntervalCounts): Reading {
    const sample = { service: service.name, site: clients.site, time: tick.time, interval: tick.interval };
    const topic = topicOf(sample);
    const last = this.#latest.get(topic);
    const unreported = missingLookupsOf(counted.missing ?? [], namesOf(service), clients.site);
    const beforeMissing = baselineFor(unreported, last?.beforeMissing, () => this.#lastStored(sample));
    const counts = this.#count(service, { ...clients, unreported, beforeMissing }, tick, counted);
    if (typeof counts !== 'string') {
      const capacity = statedCapacity(service, tick.interval);
      const isCount = !counted.outside?.has(service.name) && !scalesOnCpu(service);
      const unbacked = isCount ? unbackedIn(counts, counted.counting, capacity) : 0;
      // Connections are reported up to a second after their lookups, which may be in the next interval.
      const recent = Math.max(counts.lookups, clients.connections?.count ?? 0, Math.floor((last?.recent ?? 0) / 2));
      this.#latest.set(topic, { counts, unbacked, gapsInARow: 0, recent, beforeMissing });
      return { type: 'sample', ...sample, demand: counts.demand };
    }
    this.#latest.set(topic, { gapsInARow: (last?.gapsInARow ?? 0) + 1, recent: last?.recent, beforeMissing });
    return { type: 'gap', ...sample, demand: null, reason: counts, stale: this.isStale(topic) };
  }

  /** Returns the counts, or why this interval is a gap. */
  #count(
    service: Service,
    clients: SiteCounts,
    { interval, gapReason }: Tick,
    counted: IntervalCounts,
  ): Counts | string {
    const { site, lookups, connections } = clients;
    if (gapReason) return gapReason;
    if (!counted.lookups) return 'no name server listened throughout it';
    if (!this.#latest.has(topicOf({ service: service.name, site }))) {
      return `the ${site === DEFAULT_SITE ? 'service' : 'service or the site'} was added during it`;
    }
    const demand = this.#demand(service, clients, interval, counted);
    if (typeof demand === 'string') return demand;
    const counts = { demand, lookups, connections: connections?.uncounted ? null : (connections?.count ?? 0) };
    return connections?.requests === undefined ? counts : { ...counts, requests: connections.requests };
  }

  /** Returns the demand, or why this interval is a gap. */
  #demand(service: Service, clients: SiteCounts, interval: number, counted: IntervalCounts): number | string {
    const { site, lookups, connections, part, unreported, beforeMissing } = clients;
    if (counted.outside?.has(service.name)) {
      const demand = counted.outside.demand(service.name, interval, this.#state.clock.monotonic());
      return demand === null ? 'no recent figure of its outside demand came' : demand * part;
    }
    const capacity = statedCapacity(service, interval);
    const instances = this.#state.targets.at(service, site).count;
    if (scalesOnCpu(service)) {
      const cpu = counted.cpu?.get(service.name);
      if (!cpu) return this.#state.targets.of(service).count === 0 ? 0 : 'no ready instance’s CPU was read';
      const demand = Math.round(cpu.demand * part);
      const isPartial = cpu.missed || connections?.unheard;
      const isGap = isPartial && !exceedsTarget(demand, { capacity, instances });
      return isGap ? 'an instance’s CPU went unread for part of it' : demand;
    }
    const evidence = { lookups, connections, capacity, instances };
    const demand = demandOf(counted.counting, evidence);
    if (demand === null) return 'a host’s connections went unheard for part of it';
    if (!hidesDemand(counted.counting, evidence, unreported.lookups, beforeMissing?.demand)) return demand;
    return `the lookups at ${unreported.servers.join(' and ')} went unreported`;
  }

  /** Reads the last demand from history, since another leader may have stored it. */
  #lastStored(subject: ServiceSite): number | undefined {
    const samples = this.#state.store.history.samples(subject, LOOK_BACK);
    return samples.findLast(({ demand }) => demand !== null)?.demand ?? undefined;
  }
}
