import { EventEmitter } from 'node:events';
import type { Connections, ConnectionsEvent } from '../../lib/model/agent-wire.ts';
import { learns } from '../../lib/model/capacity.ts';
import { parseTopic, type ServiceSite, topicOf } from '../../lib/model/events.ts';
import type { Figures } from '../../lib/model/host.ts';
import { type Instance, isInRotation, isInService } from '../../lib/model/instance.ts';
import type { InstanceLoad, Learned, Ration } from '../../lib/model/load.ts';
import type { Service } from '../../lib/model/service.ts';
import type { ScalingInput } from '../../lib/optimizer/decide.ts';
import type { Terms } from '../../lib/optimizer/load/meter.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import { inForce, memoized, type ServiceEntry, type State, specsOf } from '../state/index.ts';
import { type CpuLog, isFilledByInstances } from './cpu.ts';
import type { ForecastWatch } from './forecast-watch.ts';
import { Gauge, hasLoad } from './gauge.ts';

interface Parts {
  state: State;
  cpu: CpuLog;
  forecasts: ForecastWatch;
  startMs(subject: ServiceSite): number;
}

/** What was learned of the old release sizes the service until a rollout is done, and still holds after a rollback. */
const releasesOf = memoized((entry: ServiceEntry) =>
  specsOf(entry.rollout?.base ?? entry)
    .map(({ release }) => release)
    .join(),
);

function instanceLoad(id: string, counted: Connections, spanMs: number): InstanceLoad {
  const { open, busy = open, answered = 0, idleMs, unaccepted } = counted;
  // While the program keeps connections waiting, none is idle, so Little's law gives the time that they take.
  const { servedMs = unaccepted ? busy * spanMs : undefined } = counted;
  return { id, inFlight: open, busy, answered, servedMs, idleMs };
}

const mayServe = (instance: Instance): boolean => isInService(instance) || instance.state === 'draining';

/** Measures the load of each service that has no `capacity`, at each site of its hosts, and tells the optimizer. */
export class Loads extends EventEmitter<{ read: [subject: ServiceSite] }> {
  readonly #parts: Parts;
  /** By topic. */
  readonly #gauges = new Map<string, Gauge>();
  /** The topics whose reading waits for its time. */
  readonly #due = new Set<string>();
  /** By host, the topics of its last report. */
  readonly #topicsAt = new Map<string, Set<string>>();

  constructor(parts: Parts) {
    super();
    const { events, catalogue } = parts.state;
    this.#parts = parts;
    events.on('agent', (host, event) => {
      if (event.type === 'connections') this.#connections(host, event);
      if (event.type === 'figures') this.#figures(host, event);
    });
    events.on('host', (name, host) => host?.state !== 'up' && this.#keepOnly(name, undefined));
    // An agent with no instance that serves reports nothing more.
    events.on('instance', ({ host }, _before, after) => {
      if (!(after && mayServe(after)) && !parts.state.instances.onHost(host).some(mayServe))
        this.#keepOnly(host, undefined);
    });
    events.on('service', ({ name }) => this.#review(catalogue.sites.topicsOf(name)));
    events.on('rollout', (name) => this.#review(catalogue.sites.topicsOf(name)));
    events.on('sites', () => this.#review([...this.#gauges.keys()]));
  }

  /** Returns what the optimizer follows. There is nothing while some clients cannot be seen, so the count holds. */
  following(subject: ServiceSite): ScalingInput['following'] {
    const { hosts, clock } = this.#parts.state;
    const gauge = this.#gaugeOf(subject);
    if (!gauge || gauge.uncounted.size > 0) return undefined;
    const isUnheard = (each: Instance): boolean => isInRotation(each) && hosts.get(each.host)?.state !== 'up';
    if (this.#servedAt(subject).some(isUnheard)) return undefined;
    const [terms, now] = [this.#termsOf(subject), clock.monotonic()];
    return { load: gauge.recent(now) ?? gauge.read(this.#readyAt(subject), terms, now), terms };
  }

  /** What is known of the service: at a site where it has stalled, or else at one that has learned the most. */
  learned(service: string): Learned | undefined {
    if (!this.#learner(service)) return undefined;
    const all = this.#gaugesOf(service).map(({ learned }) => learned);
    const telling = (['ceiling', 'rate', 'serviceMs'] as const).map((field) => all.find((each) => each[field]));
    return telling.find(Boolean) ?? { handled: 1 };
  }

  /** Returns the service with its learned rate as its capacity, if it states none and has learned one. */
  rated(service: Service): Service {
    const rate = learns(service) && this.#gaugesOf(service.name).find(({ steadyRate }) => steadyRate)?.steadyRate;
    return rate ? { ...service, capacity: `${rate}/s` } : service;
  }

  /** The hosts that cannot count the service's clients. */
  uncountedAt(service: string): string[] {
    return this.#gaugesOf(service).flatMap(({ uncounted }) => [...uncounted]);
  }

  ration(subject: ServiceSite): Ration | undefined {
    return this.#gauges.get(topicOf(subject))?.meter.ration(this.#termsOf(subject));
  }

  #connections(host: string, event: ConnectionsEvent): void {
    const isServing = (each: Instance): boolean => mayServe(each) && this.#learner(each.service) !== undefined;
    const byTopic = Map.groupBy(this.#parts.state.instances.onHost(host).filter(isServing), topicOf);
    this.#keepOnly(host, new Set(byTopic.keys()));
    for (const [topic, own] of byTopic) this.#report(host, topic, own, event);
  }

  #report(host: string, topic: string, own: Instance[], { instances: counts, queued, spanMs }: ConnectionsEvent): void {
    const { clock } = this.#parts.state;
    const [subject, now] = [parseTopic(topic), clock.monotonic()];
    const instances = own.flatMap(({ id }) => (counts[id] ? instanceLoad(id, counts[id], spanMs) : []));
    // Clients that wait for a host's first instance are no sign of what the running ones can do.
    const isBacklog = queued && Object.hasOwn(queued, subject.service) && own.some(isInService);
    const report = { spanMs, queued: isBacklog ? Number(queued[subject.service]) : 0, instances };
    if (own.some(({ id }) => counts[id] === null))
      return void this.#gaugeOf(subject, now - spanMs)?.uncounted.add(host);
    const known = this.#gauges.get(topic);
    known?.uncounted.delete(host);
    if (!hasLoad(report) && !known?.hasLoad && !this.#isAboveLeast(subject)) return;

    const gauge = known ?? this.#gaugeOf(subject, now - spanMs);
    // The idle time before a report must not pass for a part of it.
    if (gauge?.isBehind(now - spanMs)) gauge.read(this.#readyAt(subject), this.#termsOf(subject), now - spanMs);
    const waitMs = gauge?.report(host, report, now);
    if (waitMs === undefined || this.#due.has(topic)) return;
    this.#due.add(topic);
    clock.after(waitMs, () => this.#read(subject));
  }

  #figures(host: string, figures: Figures): void {
    const { state, cpu } = this.#parts;
    const topics = this.#topicsAt.get(host);
    if (!topics?.size) return;
    const shares = cpu.sharesOn(host, state.hosts.get(host)?.info?.cpus ?? Infinity, figures);
    for (const topic of topics) this.#gauges.get(topic)?.meter.reportCpu(host, shares.get(topic) ?? 0);
  }

  #read(subject: ServiceSite): void {
    const { state, forecasts } = this.#parts;
    const { leadership, targets, events, clock } = state;
    const topic = topicOf(subject);
    this.#due.delete(topic);
    const [gauge, service] = [this.#gauges.get(topic), this.#learner(subject.service)];
    if (!gauge || !service) return;
    gauge.read(this.#readyAt(subject), this.#termsOf(subject), clock.monotonic());
    for (const host of gauge.hosts) this.#noteBacklog(subject.service, host, gauge.waitingAt(host));
    this.emit('read', subject);
    // The optimizer would otherwise propose ten times a second a count that cannot be taken.
    if (!leadership.leads || targets.hold(service) || targets.isAsleep(service) || !this.following(subject)) return;
    events.announce({ type: 'load', ...subject, optimizer: forecasts.optimizerFor(topic) });
  }

  /** Only a forwarded host's clients must be served on that host, and one more instance is no help to a full one. */
  #noteBacklog(service: string, host: string, waiting: number): void {
    const { backlogs, hosts, figures } = this.#parts.state;
    const [info, use] = [hosts.get(host)?.info, figures.get(host)];
    const counts = waiting > 0 && info?.advertise !== undefined && !(use && isFilledByInstances(use, info.cpus));
    const byHost = backlogs.get(service) ?? new Map<string, number>();
    setOrDelete(byHost, host, counts ? waiting : undefined);
    setOrDelete(backlogs, service, byHost.size > 0 ? byHost : undefined);
  }

  /** Forgets what the host said of every topic but these. */
  #keepOnly(host: string, topics: Set<string> | undefined): void {
    for (const topic of this.#topicsAt.get(host) ?? []) {
      if (topics?.has(topic)) continue;
      this.#gauges.get(topic)?.forget(host);
      this.#noteBacklog(parseTopic(topic).service, host, 0);
    }
    setOrDelete(this.#topicsAt, host, topics);
  }

  /** Drops the gauges of what has gone, has a new release or no longer learns. */
  #review(topics: readonly string[]): void {
    const { catalogue, backlogs } = this.#parts.state;
    for (const topic of topics) {
      const { service, site } = parseTopic(topic);
      const entry = this.#learner(service) && catalogue.sites.has(site) && catalogue.services.get(service);
      if (entry && this.#gauges.get(topic)?.releases === releasesOf(entry)) continue;
      if (this.#gauges.delete(topic)) backlogs.delete(service);
    }
  }

  #gaugeOf(subject: ServiceSite, since = this.#parts.state.clock.monotonic()): Gauge | undefined {
    const { catalogue } = this.#parts.state;
    if (!this.#learner(subject.service) || !catalogue.sites.has(subject.site)) return undefined;
    const topic = topicOf(subject);
    const gauge = this.#gauges.get(topic) ?? new Gauge(releasesOf(catalogue.service(subject.service)), since);
    this.#gauges.set(topic, gauge);
    return gauge;
  }

  #gaugesOf(service: string): Gauge[] {
    return this.#parts.state.catalogue.sites.topicsOf(service).flatMap((topic) => this.#gauges.get(topic) ?? []);
  }

  #learner(name: string): Service | undefined {
    const service = this.#parts.state.catalogue.services.get(name)?.service;
    return service && learns(service) ? service : undefined;
  }

  #isAboveLeast({ service: name, site }: ServiceSite): boolean {
    const { targets, catalogue } = this.#parts.state;
    const { service } = catalogue.service(name);
    return targets.at(service, site).count > Math.max(targets.limitedAtSite(service).replicas.min, 1);
  }

  #termsOf(subject: ServiceSite): Terms {
    const { responseTime } = inForce(this.#parts.state.catalogue.service(subject.service)).service;
    return { responseMs: responseTime && 1000 * responseTime, startMs: this.#parts.startMs(subject) };
  }

  #servedAt({ service, site }: ServiceSite): Instance[] {
    return this.#parts.state.served(service).filter((each) => each.site === site);
  }

  #readyAt(subject: ServiceSite): number {
    return this.#servedAt(subject).filter(isInService).length;
  }
}
