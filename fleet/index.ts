import { EventEmitter } from 'node:events';
import type { Applied } from '../lib/model/api-wire.ts';
import { scalesOnCpu } from '../lib/model/capacity.ts';
import type { Decision } from '../lib/model/decision.ts';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import { DEFAULT_SITE, type FleetEvent } from '../lib/model/events.ts';
import type { Figures } from '../lib/model/host.ts';
import type { Seed, Seeded } from '../lib/model/seed.ts';
import { idleSeconds, type Service } from '../lib/model/service.ts';
import { quote } from '../lib/model/validate.ts';
import type { Situation } from '../lib/optimizer/decide.ts';
import { Leases } from '../lib/support/leases.ts';
import { Comparisons } from './api/comparisons.ts';
import { Metrics } from './api/metrics/metrics.ts';
import { Chooser } from './choice/chooser.ts';
import { Reconciler } from './control/reconciler.ts';
import { Rollouts } from './control/rollout/rollouts.ts';
import { Sleep } from './control/scale-to-zero.ts';
import { Scaling } from './control/scaling.ts';
import { Secrets } from './control/secrets.ts';
import { applyService } from './control/services.ts';
import { Sites } from './control/sites.ts';
import { Volumes } from './control/volumes/volumes.ts';
import { Pulse } from './demand/burst-detector.ts';
import { CpuLog } from './demand/cpu.ts';
import { ForecastWatch } from './demand/forecast-watch.ts';
import { Intervals } from './demand/intervals.ts';
import { OutsideDemand } from './demand/outside.ts';
import { Sampler } from './demand/sampler.ts';
import { seedHistory } from './demand/seed.ts';
import { Startups } from './demand/startups.ts';
import { SupplyLog } from './demand/supply-log.ts';
import { Dispatch } from './dispatch.ts';
import { Certificates } from './dns/certificates/certificates.ts';
import { Followers } from './dns/followers/followers.ts';
import { NameServers } from './dns/name-servers.ts';
import { FleetZone } from './dns/zone/zone.ts';
import type { Failover } from './ha/failover.ts';
import { Holds } from './holds.ts';
import { Fronts } from './hosts/fronts.ts';
import { Hosts } from './hosts/links.ts';
import { Profiles } from './hosts/profiler.ts';
import { PullAhead } from './hosts/pull-ahead/pull-ahead.ts';
import { Resolvers } from './hosts/resolvers.ts';
import { Ranks } from './scheduler/ranks.ts';
import { Planner } from './scheduler/schedule.ts';
import { situationOf } from './situation.ts';
import type { ServiceEntry } from './state/catalogue.ts';
import { ConnectionLog } from './state/connections.ts';
import { InstanceBook } from './state/instances.ts';
import type { Leadership } from './state/leader-guard.ts';
import { Authority, SOLE_LEADER } from './state/leader-guard.ts';
import { storedEpoch } from './state/membership.ts';
import { Retention } from './state/retention.ts';
import type { Subject } from './state/store/history.ts';
import { Store } from './state/store/store.ts';
import { Targets } from './state/targets.ts';
import { Succession } from './succession.ts';

/** The facts behind a flow. This class only wires the parts together; nodes attach to it and detach. */
export class Fleet {
  /** Set if it is kept in etcd. */
  failover: Failover | undefined;
  /** Set by `edgetide start`: what `status` must say about the files that it keeps. */
  fileWarnings: () => string[] = () => [];
  readonly dataDir: string;
  readonly store: Store;
  readonly leadership: Authority;
  readonly hosts: Hosts;
  readonly book: InstanceBook;
  readonly targets: Targets;
  readonly secrets: Secrets;
  readonly certificates: Certificates;
  readonly zone: FleetZone;
  readonly sampler: Sampler;
  readonly planner: Planner;
  readonly reconciler: Reconciler;
  readonly pullAhead: PullAhead;
  readonly fronts: Fronts;
  readonly profiles: Profiles;
  readonly sleep: Sleep;
  readonly startups: Startups;
  readonly pulse: Pulse;
  readonly metrics: Metrics;
  readonly retention: Retention;
  readonly followers: Followers;
  readonly nameServers: NameServers = new NameServers();
  readonly outside: OutsideDemand = new OutsideDemand();
  readonly comparisons: Comparisons = new Comparisons();
  readonly forecasts: ForecastWatch = new ForecastWatch((event) => this.leadership.leads && this.#emit(event));
  /** Whatever else a node has started that must outlive a redeploy. */
  readonly companions: Leases<{ close(): Promise<void> }> = new Leases();
  readonly connections: ConnectionLog = new ConnectionLog((id) => this.book.get(id));
  readonly cpu: CpuLog = new CpuLog({
    service: (name) => this.store.catalogue.services.get(name)?.service,
    instancesOn: (host) => this.book.onHost(host),
  });
  readonly figures: Map<string, Figures> = new Map();
  readonly holds: Holds = new Holds(this, (decision) => this.#emit({ type: 'decision', ...decision }));
  readonly rollouts: Rollouts = new Rollouts(this, (event) => this.#emit(event));
  readonly resolvers: Resolvers;
  readonly volumes: Volumes = new Volumes(this);
  readonly sites: Sites = new Sites(this);
  readonly #dispatch = new Dispatch(this, (event) => this.#emit(event));
  readonly #chooser: Chooser = new Chooser(this, (decision) => this.#emit({ type: 'decision', ...decision }));
  readonly #succession: Succession;
  readonly #supply = new SupplyLog(this);
  readonly #scaling = new Scaling(this, this.#supply, (event) => this.#emit(event));
  readonly #intervals: Intervals;
  readonly #events = new EventEmitter<{ event: [FleetEvent] }>().setMaxListeners(0);

  constructor(dataDir: string, leadership?: Leadership) {
    this.dataDir = dataDir;
    this.store = new Store(dataDir, (message) => this.#emit({ type: 'fault', message }));
    // One that has left etcd keeps an epoch that its agents obey.
    this.leadership = new Authority(leadership ?? { ...SOLE_LEADER, epoch: storedEpoch(this.store) });
    this.#intervals = new Intervals(this, this.#dispatch, this.#supply, (event) => this.#emit(event));
    const { catalogue } = this.store;
    // It starts a timer, which must not outlive a store that refuses to open.
    this.resolvers = new Resolvers(this);
    this.metrics = new Metrics(this);
    this.retention = new Retention(this.store);
    this.profiles = new Profiles(this, this.store);
    this.startups = new Startups(this.store);
    this.targets = new Targets(this.store, (decision) => this.#chooser.complete(decision));
    this.certificates = new Certificates(this, (event) => this.#emit(event));
    this.secrets = new Secrets(catalogue, this.certificates, (entry) => this.revise(entry));
    this.zone = new FleetZone(catalogue, this.nameServers);
    this.sampler = new Sampler(this.store, this.targets);
    this.book = new InstanceBook(this.store, (before, after) => this.#dispatch.instanceChanged(before, after));
    this.hosts = new Hosts(this.store, this.leadership, {
      knows: (id) => this.book.get(id) !== undefined,
      onEvent: (host, event) => this.#dispatch.agentSaid(host, event),
      onChange: (host) => this.#dispatch.hostChanged(host),
    });
    const { hosts, book, targets, nameServers } = this;
    nameServers.onFault = (message) => this.#emit({ type: 'fault', message });
    const parts = {
      leadership: this.leadership,
      catalogue,
      hosts,
      book,
      targets,
      connections: this.connections,
      nameServers,
      interval: () => this.interval,
    };
    this.planner = new Planner(parts, new Ranks(this), this.#chooser, (name) => this.volumes.facts(name));
    this.reconciler = new Reconciler(parts, this.planner, (name) => {
      this.volumes.ties.review(name);
      this.#succession.keepWhatRuns(name);
      this.rollouts.review(name);
    });
    this.pullAhead = new PullAhead(parts);
    this.fronts = new Fronts(parts, this.certificates, (message) => this.#emit({ type: 'fault', message }));
    const wake = (service: Service, site: string): void => this.#scaling.wake(service, site);
    const stop = (service: Service): void => void this.scale(service.name, 0, `Unused for ${idleSeconds(service)} s.`);
    this.sleep = new Sleep({ ...parts, served: (name) => this.reconciler.served(name), wake, stop }, performance.now());
    this.pulse = new Pulse({
      ...parts,
      sampler: this.sampler,
      sleep: this.sleep,
      routing: this.reconciler.routing,
      onBurst: (subject, demand) => this.#scaling.burst(subject, demand),
    });
    this.followers = new Followers(this, (follower) => this.#emit({ type: 'name-server', ...follower }));
    this.#succession = new Succession(this, this.#dispatch, (event) => this.#emit(event));
    this.#succession.tidy();
    this.#intervals.start();
  }

  /** In seconds. */
  get interval(): number {
    return this.#intervals.seconds;
  }

  set interval(seconds: number) {
    this.#intervals.seconds = seconds;
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: (event: FleetEvent) => void): () => void {
    this.#events.on('event', listener);
    return () => this.#events.off('event', listener);
  }

  service(name: string): ServiceEntry {
    const entry = this.store.catalogue.services.get(name);
    if (entry) return entry;
    throw new EdgetideError('not-found', `There is no service ${quote(name)}.`, 'List them with `edgetide status`.');
  }

  apply(service: Service): Promise<Applied> {
    return applyService(this, service);
  }

  /** Stores a definition that has been checked and pinned, and rolls it out. */
  async revise(next: Omit<ServiceEntry, 'revision'>): Promise<ServiceEntry> {
    this.leadership.require();
    this.volumes.admit(next.service);
    const previous = this.store.catalogue.services.get(next.service.name)?.service;
    const entry = await this.rollouts.revise(next, Date.now());
    this.serviceStored(entry.service.name, previous);
    return entry;
  }

  /** Its instances drain; its history stays. */
  deleteService(name: string): Promise<void> {
    return this.store.inTurn(async () => {
      this.leadership.require();
      await this.store.catalogue.deleteService(this.service(name).service.name);
      this.targets.forget(name);
      this.serviceStored(name, undefined);
    });
  }

  /** Tells the parts of a service that is new, changed or gone in the catalogue. `previous` is what it was. */
  serviceStored(name: string, previous: Service | undefined): void {
    const service = this.store.catalogue.services.get(name)?.service;
    if (!service) for (const part of [this.rollouts, this.sampler, this.pulse, this.cpu]) part.forget(name);
    else if (previous && scalesOnCpu(previous) !== scalesOnCpu(service)) this.#unitChanged(name);
    this.#serviceChanged(name, service ? 'applied' : 'deleted');
  }

  seed(name: string, seed: Seed): Promise<Seeded> {
    this.leadership.require();
    const service = this.service(name).service.name;
    const room = { now: Date.now(), interval: this.interval, retentionDays: this.retention.days };
    const site = this.store.catalogue.sites.named(seed.site ?? DEFAULT_SITE);
    return seedHistory(this.store, { service, site }, seed, room, () => this.historyChanged({ service, site }));
  }

  /** Has predictors train afresh, since demand was stored that is older than what they have learned. */
  historyChanged({ service, site }: Subject): void {
    this.#emit({ type: 'service', service, change: 'seeded', ...(site !== DEFAULT_SITE && { site }) });
  }

  dropUnusedSecrets(): void {
    if (this.leadership.leads) this.secrets.dropUnused().catch((error: unknown) => this.reportFault(messageOf(error)));
  }

  reportFault(message: string): void {
    this.#emit({ type: 'fault', message });
  }

  situation(topic: string): Situation {
    return situationOf(this, topic);
  }

  /** For the flow's decisions. Returns the one that was taken, which differs while the service is held. */
  setTarget(wanted: Decision): Decision {
    return this.#scaling.setTarget(wanted);
  }

  /** For a count that does not come from the flow. It holds until the flow next decides. With no `site` it is for all. */
  scale(name: string, count: number, reason: string, site?: string): Decision {
    return this.#scaling.scale(name, count, reason, site);
  }

  /** Closes what the nodes of the last deploy let go of. */
  async sweep(): Promise<void> {
    await Promise.all([this.nameServers.sweep(), this.outside.sweep(), this.companions.sweep()]);
  }

  /** Instances keep running. */
  async close(): Promise<void> {
    if (this.failover) await this.failover.stepDown();
    this.#intervals.close();
    this.followers.stop();
    this.leadership.close();
    this.#supply.close();
    this.pulse.close();
    this.retention.close();
    this.forecasts.close();
    this.reconciler.close();
    this.rollouts.close();
    this.volumes.moves.close();
    this.pullAhead.close();
    this.fronts.close();
    this.resolvers.close();
    await this.certificates.close();
    await this.companions.closeAll();
    this.hosts.close();
    await this.followers.close();
    await this.failover?.close();
    this.profiles.close();
    this.store.close();
  }

  #emit(event: FleetEvent): void {
    this.#events.emit('event', event);
  }

  #unitChanged(service: string): void {
    for (const part of [this.sampler, this.pulse, this.cpu]) part.forget(service);
    this.#emit({ type: 'service', service, change: 'unit' });
  }

  #serviceChanged(service: string, change: 'applied' | 'deleted'): void {
    this.reconciler.serviceChanged(service);
    this.pullAhead.serviceChanged();
    this.dropUnusedSecrets();
    this.fronts.serviceChanged(service);
    this.sleep.serviceChanged(service, performance.now());
    this.#emit({ type: 'service', service, change });
  }
}
