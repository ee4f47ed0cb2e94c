import { type AgentEvent, arrivalsIn } from '../../lib/model/agent-wire.ts';
import type { Figures, HostInfo } from '../../lib/model/host.ts';
import type { Instance, InstanceSpec, Startup } from '../../lib/model/instance.ts';
import type { ProfileKey, Pull, Reading, State } from '../state/index.ts';
import { everySpecOf, imageSize, kindOfHost, profileKeyOf } from '../state/index.ts';
import { isBusy } from './advice.ts';

/** The profile that an instance's readings go to. */
interface Profiled {
  spec: InstanceSpec;
  key: ProfileKey;
  kind: string;
  info: HostInfo;
  imageBytes: number | undefined;
}

/** The readings under way on one host. */
interface Watch {
  /** By instance: its count of requests, or else connections, as the watch began, and the milliseconds of CPU since. */
  watched: Map<string, { arrivals: number | undefined; cpu: number }>;
  beganAt: number;
  reportedAt: number;
  reports: number;
  /** The place among the host's instances at which the next watch begins. */
  next: number;
}

const WRITE_EVERY_MS = 30_000;
// Only a few are watched, so that a report costs the same however many instances the host has.
const WATCHED_AT_ONCE = 4;
const REPORTS_PER_READING = 2;
// With fewer, what an instance spends on being idle would pass for the cost of its requests.
const FEWEST_REQUESTS = 10;

/** Learns what each build costs on each kind of host, from whatever runs. */
export class Profiler {
  readonly #state: State;
  readonly #watches = new Map<string, Watch>();
  /** Kept by instance, since one is often removed after its service has changed or gone. */
  readonly #profiled = new Map<string, Profiled>();

  constructor(state: State) {
    const { events, clock, hostNotes } = state;
    this.#state = state;
    events.on('agent', (host, event) => this.#agentSaid(host, event));
    events.on('deploy', (deploy, instance) => this.#started(instance, deploy));
    events.on('instance', ({ id }, _before, after) => !after && this.#profiled.delete(id));
    events.on('host', (name, host) => {
      if (host) return;
      hostNotes.forgetUnless(name, undefined);
      this.#watches.delete(name);
    });
    clock.every(WRITE_EVERY_MS, () => this.write());
  }

  #started(instance: Instance, { image, pull, boot, probe }: Startup): void {
    const profile = this.#profileOf(instance);
    if (!profile) return;
    const { spec, info, imageBytes } = profile;
    const isPulled = image === 'pulled';
    this.#add(profile, { pull: isPulled ? pull : undefined, boot: boot + probe });
    const download: Pull | undefined = isPulled && imageBytes ? [imageBytes, pull] : undefined;
    if (spec.image) this.#state.hostNotes.ran(instance.host, info.agentId, spec.image, download);
  }

  #agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'figures') {
      this.#watch(host, event.instances);
    } else if (event.type === 'gone' && event.removal !== undefined) {
      const instance = this.#state.instances.get(event.id);
      // One that never ran, or has failed, is quick to remove.
      const hasRun = instance?.host === host && instance.startup && instance.state !== 'failed';
      if (hasRun) this.#add(this.#profileOf(instance), { removal: event.removal });
    } else if (event.type === 'images') {
      const missing = event.changed.filter(({ state }) => state === 'pulling' || state === 'failed');
      for (const image of [...missing.map(({ image }) => image), ...(event.evicted ?? [])])
        this.#state.hostNotes.lacks(host, image);
    } else if (event.type === 'snapshot') {
      this.#state.hostNotes.forgetUnless(host, event.host.agentId);
      this.#watches.delete(host);
    }
  }

  /** Turns a host's running figures into readings of a few instances at a time, each in its turn. */
  #watch(host: string, usages: Figures['instances']): void {
    const now = this.#state.clock.monotonic();
    const watch = this.#watches.get(host);
    if (watch) {
      for (const [id, sums] of watch.watched) sums.cpu += (usages[id]?.cpu ?? Number.NaN) * (now - watch.reportedAt);
      watch.reportedAt = now;
      if (++watch.reports < REPORTS_PER_READING && watch.watched.size > 0) return;
      for (const [id, { arrivals, cpu }] of watch.watched) {
        const [instance, usage] = [this.#state.instances.get(id), usages[id]];
        if (!usage || instance?.state !== 'ready' || instance.host !== host) continue;
        const profile = this.#profileOf(instance);
        const requests = Number(this.#arrivals(id)) - Number(arrivals);
        const perRequest = requests >= FEWEST_REQUESTS && cpu >= 0 ? cpu / requests : undefined;
        const measure = this.#state.connections.of(id)?.requests === undefined ? 'busyConnection' : 'busyRequest';
        const busy = perRequest && isBusy(cpu / (now - watch.beganAt), profile?.spec.cpus) && { [measure]: perRequest };
        this.#add(profile, { cpu: perRequest, memory: usage.memory, latency: usage.latency, ...(busy || {}) });
      }
    }
    const ids = Object.keys(usages);
    const first = watch && watch.next < ids.length ? watch.next : 0;
    const next = first + WATCHED_AT_ONCE;
    const watched = new Map(ids.slice(first, next).map((id) => [id, { arrivals: this.#arrivals(id), cpu: 0 }]));
    this.#watches.set(host, { watched, beganAt: now, reportedAt: now, reports: 0, next });
  }

  #arrivals(id: string): number | undefined {
    const total = this.#state.connections.of(id);
    return total && arrivalsIn(total);
  }

  #add(profile: Profiled | undefined, reading: Reading): void {
    if (profile) this.#state.profiles.add(profile.key, profile.kind, reading, this.#state.clock.now());
  }

  #profileOf({ id, host, service, release }: Instance): Profiled | undefined {
    if (this.#profiled.has(id)) return this.#profiled.get(id);
    const stored = this.#state.catalogue.services.get(service);
    const isItsSpec = (spec: InstanceSpec): boolean => spec.release === release;
    // During a rollout, and after a rollback, the release before it starts instances too.
    const entry = [stored, stored?.rollout?.base].find((each) => each && everySpecOf(each).some(isItsSpec));
    const spec = entry && everySpecOf(entry).find(isItsSpec);
    const info = this.#state.hosts.get(host)?.info;
    if (!spec || !info) return undefined;
    const kind = kindOfHost(info, spec.runtime);
    const profile = { spec, key: profileKeyOf(spec), kind, info, imageBytes: imageSize(entry, spec, info) };
    this.#profiled.set(id, profile);
    return profile;
  }

  /** Stores what has been learned. */
  write(): void {
    this.#state.store.record(() => {
      this.#state.profiles.write();
      this.#state.hostNotes.write();
    });
  }
}
