import { buildCapacity, instanceCapacity, scalesOnCpu } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import type { Figures } from '../../lib/model/host.ts';
import { type Instance, isInService } from '../../lib/model/instance.ts';
import { buildNamed, type Service } from '../../lib/model/service.ts';
import { addTo, sum } from '../../lib/support/counts.ts';
import { hasNewUnit, type State } from '../state/index.ts';

/** What one service's instances used, in millicores. */
export interface CpuUse {
  settled: number;
  /** The use of instances that are warming up or draining. */
  passing: number;
  /** An instance that is warming up has had no reading yet. */
  awaited: boolean;
  /** A reading that was due did not come. */
  missed: boolean;
}

const FULL = 0.9;
// More than one instance's worth, so that a service whose instances are all starved grows at each interval.
const STARVED_WANTS = 1.25;

const usesIn = ({ instances }: Figures): number[] => Object.values(instances).map(({ cpu }) => cpu);

/** Whether a host of so many `cpus` has none to spare, mostly because of its instances. */
export function isFilledByInstances(figures: Figures, cpus: number): boolean {
  return figures.host.cpu >= FULL * cpus && sum(usesIn(figures)) >= cpus / 2;
}

/** The use, in cores, from which an instance of this host is taken to be waiting for a processor. */
function starvedFrom(figures: Figures, cpus: number): number {
  // The kernel shares a full host evenly among those that want more, so they are the ones near the top.
  return isFilledByInstances(figures, cpus) ? 0.75 * Math.max(...usesIn(figures)) : Number.POSITIVE_INFINITY;
}

function limitOf(service: Service, build: string): number | undefined {
  return (Object.hasOwn(service.builds, build) ? buildNamed(service, build) : service).resources?.cpus;
}

/** Returns the millicores that an instance wants, which at its `limit` or on a full host is more than it uses. */
function wantedBy(cores: number, capacity: number, starved: number, limit = Number.POSITIVE_INFINITY): number {
  const isStarved = cores >= Math.min(starved, FULL * limit);
  return Math.max(cores * 1000, isStarved ? STARVED_WANTS * capacity : 0);
}

/**
 * A new instance's CPU may be load that it took over, or only its own start. So it can keep demand at the `last`
 * figure, but not raise it: otherwise each start would call for the next. Half an instance never calls for another.
 * A draining one is treated alike, since the clients that it still serves will come to the others.
 */
function cpuDemand({ settled, passing, awaited }: CpuUse, last: number, capacity: number): number {
  const credible = Math.min(settled + passing, Math.max(last, capacity / 2));
  return Math.round(Math.max(settled, credible, awaited ? last : 0));
}

/** From an instance's first reading, which comes 2 s or more after it is ready. */
export const WARM_UP_MS = 8000;
const FIRST_READING_WITHIN_MS = 30_000;
// Agents report every 2 s, so a short interval may have to use the report before it.
const GOOD_FOR_MS = 6000;

/** One service's demand in one interval, in millicores. */
export interface CpuTally {
  demand: number;
  /** Set if `demand` is only a lower bound. */
  missed: boolean;
}

export interface CpuSources {
  service(name: string): Service | undefined;
  instancesOn(host: string): readonly Instance[];
}

/** By service. */
type Report = Map<string, CpuUse>;

const unused = (): CpuUse => ({ settled: 0, passing: 0, awaited: false, missed: false });

/** Averages what the ready instances of services that scale on CPU use over the current interval. Times are monotonic. */
export class CpuLog {
  readonly #sources: CpuSources;
  readonly #hosts = new Map<string, { reports: Report[]; latest: Report; at: number }>();
  /** By instance, until it has warmed up. */
  readonly #warming = new Map<string, { until: number; isRead: boolean }>();
  readonly #lastDemand = new Map<string, number>();

  constructor(sources: CpuSources) {
    this.#sources = sources;
  }

  instanceChanged(before: Instance | undefined, after: Instance | undefined, now: number): void {
    if (before && !(after && isInService(after))) this.#warming.delete(before.id);
    else if (after && (before?.state === 'starting' || before?.state === 'warm'))
      this.#warming.set(after.id, { until: now + FIRST_READING_WITHIN_MS, isRead: false });
  }

  report(host: string, cpus: number, figures: Figures, now: number): void {
    const latest: Report = new Map();
    const starved = starvedFrom(figures, cpus);
    for (const { id, state, service: name, build } of this.#sources.instancesOn(host)) {
      const cores = figures.instances[id]?.cpu;
      const isWarming = this.#isWarming(id, cores !== undefined, now);
      const service = this.#sources.service(name);
      const isServing = isInService({ state }) || (state === 'draining' && cores !== undefined);
      if (!isServing || !service || !scalesOnCpu(service)) continue;
      const use = latest.get(name) ?? unused();
      latest.set(name, use);
      if (cores === undefined) use[isWarming ? 'awaited' : 'missed'] = true;
      else if (isWarming || state === 'draining') use.passing += cores * 1000;
      else use.settled += wantedBy(cores, buildCapacity(service, build, 1), starved, limitOf(service, build));
    }
    const reports = this.#hosts.get(host)?.reports ?? [];
    reports.push(latest);
    this.#hosts.set(host, { reports, latest, at: now });
  }

  /**
   * Returns, by topic, how many instances' worth of CPU the host's settled instances use, by figures that have been
   * reported. One with no limit has one core, and a starved one counts in full.
   */
  sharesOn(host: string, cpus: number, figures: Figures): Map<string, number> {
    const shares = new Map<string, number>();
    const starved = starvedFrom(figures, cpus);
    for (const instance of this.#sources.instancesOn(host)) {
      const [cores, service] = [figures.instances[instance.id]?.cpu, this.#sources.service(instance.service)];
      if (!cores || !service || !isInService(instance) || this.#warming.has(instance.id)) continue;
      const share = cores >= starved ? 1 : Math.min(cores / (limitOf(service, instance.build) ?? 1), 1);
      addTo(shares, [[topicOf(instance), share]]);
    }
    return shares;
  }

  /** Ends the interval. A service with no reading is left out. */
  take(now: number): Map<string, CpuTally> {
    const tallies = new Map<string, CpuTally>();
    for (const [name, uses] of this.#takeUses(now)) {
      const service = this.#sources.service(name);
      if (!service) continue;
      const use = {
        settled: sum(uses.map(({ settled }) => settled)),
        passing: sum(uses.map(({ passing }) => passing)),
        awaited: uses.some(({ awaited }) => awaited),
        missed: uses.some(({ missed }) => missed),
      };
      const last = this.#lastDemand.get(name) ?? 0;
      const demand = cpuDemand(use, last, instanceCapacity(service, 1));
      tallies.set(name, { demand, missed: use.missed });
      this.#lastDemand.set(name, use.missed ? Math.max(demand, last) : demand);
    }
    return tallies;
  }

  /** Forgets a service that has stopped or gone, since its next instance takes over no load. */
  forget(service: string): void {
    this.#lastDemand.delete(service);
  }

  /** Forgets a host that is out of touch. The connection log says whether clients can still find its instances. */
  forgetHost(host: string): void {
    this.#hosts.delete(host);
  }

  /** Each report's use, weighted so that a host's add up to their mean. */
  #takeUses(now: number): Map<string, CpuUse[]> {
    const uses = new Map<string, CpuUse[]>();
    for (const heard of this.#hosts.values()) {
      const isOverdue = heard.reports.length === 0 && now - heard.at > GOOD_FOR_MS;
      const reports = heard.reports.length > 0 ? heard.reports : [heard.latest];
      const weight = isOverdue ? 0 : 1 / reports.length;
      heard.reports = [];
      for (const [name, { settled, passing, awaited, missed }] of reports.flatMap((report) => [...report])) {
        const own = uses.get(name) ?? [];
        own.push({ settled: settled * weight, passing: passing * weight, awaited, missed: missed || isOverdue });
        uses.set(name, own);
      }
    }
    return uses;
  }

  #isWarming(id: string, isRead: boolean, now: number): boolean {
    const warming = this.#warming.get(id);
    if (warming && isRead && !warming.isRead) Object.assign(warming, { until: now + WARM_UP_MS, isRead });
    if (warming && now >= warming.until) this.#warming.delete(id);
    return this.#warming.has(id);
  }
}

/** Returns a log that follows the fleet. */
export function watchCpu({ catalogue, instances, hosts, events, clock }: State): CpuLog {
  const log = new CpuLog({
    service: (name) => catalogue.services.get(name)?.service,
    instancesOn: (host) => instances.onHost(host),
  });
  events.on('agent', (host, event) => {
    if (event.type === 'figures') log.report(host, hosts.get(host)?.info?.cpus ?? Infinity, event, clock.monotonic());
  });
  events.on('instance', (_instance, before, after) => log.instanceChanged(before, after, clock.monotonic()));
  events.on('host', (name, host) => host?.state !== 'up' && log.forgetHost(name));
  events.on('service', (change) => (!change.entry || hasNewUnit(change)) && log.forget(change.name));
  events.on('announced', (event) => event.type === 'wake' && log.forget(event.service));
  return log;
}
