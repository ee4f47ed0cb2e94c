import type { Why } from '../../lib/model/action.ts';
import type { Command } from '../../lib/model/agent-wire.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type Instance, type InstanceReport, isActive, isInService } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { stageOf } from '../../lib/model/status-text.ts';
import type { StageSpan } from '../../lib/model/timeline.ts';
import type { Clock } from '../../lib/support/clock.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import { actionOf } from './actions.ts';
import type { InstanceEntry } from './entries.ts';
import type { Events } from './events.ts';
import type { Store } from './store/store.ts';

/** The instance as it will be once its agent has the pending command, so that nothing is ordered twice. */
export function expectedOf({ reported, pending }: InstanceEntry): Instance {
  if (!pending || reported.phase === 'stopping') return reported;
  const { version } = pending;
  const { state, phase, readyAt } = reported;
  const next = { ...reported, version, standby: pending.goal === 'warm' || undefined };
  const isPaused = state === 'warm' || phase === 'pausing' || phase === 'resuming';
  if (state === 'failed') return pending.goal === 'gone' ? { ...next, phase: 'stopping' } : next;
  if (pending.goal === 'ready') {
    if (isPaused) return { ...next, state: 'starting', phase: 'resuming' };
    return state === 'draining' ? { ...next, state: 'starting', phase: 'probing' } : next;
  }
  if (readyAt !== undefined && !isPaused) return { ...next, state: 'draining', phase: undefined };
  return pending.goal === 'warm' ? next : { ...next, state: 'draining', phase: 'stopping' };
}

function afterReport(entry: InstanceEntry | undefined, reported: Instance): InstanceEntry {
  const pending = entry?.pending;
  return pending && pending.version > reported.version ? { reported, pending } : { reported };
}

/** The stage that the instance is in. An entry from before stages were kept has no `since`. */
function currentSpan(entry: InstanceEntry): StageSpan {
  const instance = expectedOf(entry);
  const { id, host, build, state, reason, readyAt, createdAt } = instance;
  const from = Math.round(entry.since ?? readyAt ?? createdAt);
  return { id, host, build, stage: stageOf(instance), from, to: null, ...(state === 'failed' && { reason }) };
}

/** Instances under a key that never changes for them, such as their host. */
class Index {
  readonly #groups = new Map<string, Map<string, Instance>>();

  get(key: string): Instance[] {
    return [...(this.#groups.get(key)?.values() ?? [])];
  }

  find(key: string, id: string): Instance | undefined {
    return this.#groups.get(key)?.get(id);
  }

  keys(): string[] {
    return [...this.#groups.keys()];
  }

  set(key: string, id: string, instance: Instance | undefined): void {
    const group = this.#groups.get(key) ?? new Map<string, Instance>();
    setOrDelete(group, id, instance);
    setOrDelete(this.#groups, key, group.size > 0 ? group : undefined);
  }
}

/**
 * Every instance that agents report or have been asked for. All are stored, so DNS is right straight after a restart.
 */
export class InstanceStore {
  readonly #store: Store;
  readonly #events: Events;
  readonly #clock: Clock;
  readonly #entries: Map<string, InstanceEntry>;
  readonly #byService = new Index();
  readonly #byHost = new Index();
  readonly #loads = new Map<string, number>();

  constructor(store: Store, events: Events, clock: Clock) {
    this.#store = store;
    this.#events = events;
    this.#clock = clock;
    this.#entries = store.instances.all();
    for (const entry of this.#entries.values()) this.#index(entry.reported, expectedOf(entry));
    events.on('host', (name, host) => {
      if (host) this.#relabel(name, siteOfHost(host));
      else for (const { id } of this.onHost(name)) this.forget(id, { cause: `The host ${name} left the fleet.` });
      // They will not be sent, so the instances stay as their agent reports them.
      if (host?.incompatible) for (const { id } of this.onHost(name)) this.#dropOrder(id);
    });
  }

  get(id: string): Instance | undefined {
    const entry = this.#entries.get(id);
    return entry && this.#byHost.find(entry.reported.host, id);
  }

  pendingFor(id: string): Command | undefined {
    return this.#entries.get(id)?.pending;
  }

  services(): string[] {
    return this.#byService.keys();
  }

  ofService(service: string): Instance[] {
    return this.#byService.get(service);
  }

  onHost(host: string): Instance[] {
    return this.#byHost.get(host);
  }

  /** The stage that each of the service's instances at the site is in. */
  currentSpans(service: string, site: string = DEFAULT_SITE): StageSpan[] {
    return this.ofService(service)
      .filter((instance) => instance.site === site)
      .flatMap(({ id }) => this.#entries.get(id) ?? [])
      .map(currentSpan);
  }

  /** How many instances of all services start or serve on the host. */
  loadOf(host: string): number {
    return this.#loads.get(host) ?? 0;
  }

  order(instance: Instance, pending: Command, why: Why): void {
    this.#put(instance, { reported: this.#entries.get(instance.id)?.reported ?? instance, pending }, why);
  }

  report(host: string, report: InstanceReport): void {
    const reported = { ...report, host, site: siteOfHost(this.#store.catalogue.hosts.get(host)) };
    const entry = this.#entries.get(report.id);
    if (entry && entry.reported.host !== host) this.forget(report.id);
    this.#put(reported, afterReport(this.#entries.get(report.id), reported));
  }

  /** Whatever a host's snapshot lacks is gone, unless the deploy has yet to arrive there or the snapshot is partial. */
  snapshot(host: string, reports: readonly InstanceReport[], isPartial = false): void {
    const present = new Set(reports.map(({ id }) => id));
    for (const { id } of this.onHost(host)) {
      const entry = this.#entries.get(id);
      const onItsWay = entry?.pending && entry.pending.goal !== 'gone' && entry.reported.version === 0;
      if (!present.has(id) && !onItsWay && !isPartial) this.forget(id);
    }
    for (const report of reports) this.report(host, report);
  }

  /** An instance is at its host's site, whatever it was labelled with when it started. */
  #relabel(host: string, site: string): void {
    for (const { id } of this.onHost(host).filter((instance) => instance.site !== site)) {
      const entry = this.#entries.get(id);
      if (entry) this.#put(entry.reported, { ...entry, reported: { ...entry.reported, site } });
    }
  }

  /** Drops the commands of other terms. The agent's next report shows whether they arrived. */
  dropOrdersNotOf(epoch: number | undefined): void {
    for (const [id, { pending }] of [...this.#entries]) if (pending?.epoch !== epoch) this.#dropOrder(id);
  }

  #dropOrder(id: string): void {
    const { reported, pending } = this.#entries.get(id) ?? {};
    const why = { cause: 'The last order was dropped before its agent had confirmed it.' };
    if (reported && pending) this.#put(reported, reported.version === 0 ? undefined : { reported }, why);
  }

  /** Takes in what another orchestrator has heard from a host that this one cannot hear. */
  adopt(id: string, entry: InstanceEntry | undefined): void {
    if (entry?.reported.host !== this.get(id)?.host) this.forget(id);
    if (entry) this.#put(entry.reported, entry);
  }

  forget(id: string, why?: Why): void {
    const entry = this.#entries.get(id);
    if (entry) this.#put(entry.reported, undefined, why);
  }

  /** Every change of an instance comes through here, so history misses no start and no stop. */
  #put(instance: Instance, entry: InstanceEntry | undefined, why?: Why): void {
    const { id } = instance;
    const before = this.get(id);
    const after = entry && expectedOf(entry);
    const now = this.#clock.now();
    const since = this.#stageSince(id, after, now);
    const action = actionOf(before, after, now, why);
    if (action) this.#store.record(() => this.#store.cycles.addAction(instance, action));
    const stamped = entry && { ...entry, since };
    setOrDelete(this.#entries, id, stamped);
    this.#store.record(() => this.#store.instances.put(id, stamped));
    this.#index(instance, after);
    this.#events.emit('instance', after ?? before ?? instance, before, after);
  }

  /** When the stage of `after` began. If that is now, the one before it goes into history. */
  #stageSince(id: string, after: Instance | undefined, now: number): number {
    const entry = this.#entries.get(id);
    if (!entry) return now;
    const span = currentSpan(entry);
    if (after && stageOf(after) === span.stage && after.site === entry.reported.site) return span.from;
    if (now > span.from) this.#store.record(() => this.#store.cycles.addSpan(entry.reported, { ...span, to: now }));
    return now;
  }

  #index({ id, service, host }: Instance, expected: Instance | undefined): void {
    const before = this.#byHost.find(host, id);
    const load = this.loadOf(host) + Number(!!expected && isActive(expected)) - Number(!!before && isActive(before));
    setOrDelete(this.#loads, host, load || undefined);
    this.#byService.set(service, id, expected);
    this.#byHost.set(host, id, expected);
  }
}

/**
 * One service's instances as far as they are known, which on an unreachable host is not at all. With none ready, any
 * address beats none: instances that fail their probes together are most likely busy, or lack something that they
 * share, and when every host is silent the fault is most likely our own link.
 */
export function asServed(instances: readonly Instance[], isReachable: (host: string) => boolean): Instance[] {
  const inService = instances.filter(isInService);
  const heard = inService.filter(({ host }) => isReachable(host));
  const anyReady = heard.some(({ state }) => state === 'ready');
  const lastResorts = new Set(anyReady ? [] : heard.length > 0 ? heard : preferringReady(inService));
  return instances.map((instance) => {
    const isLost = instance.state !== 'failed' && !isReachable(instance.host);
    const known: Instance = isLost
      ? { ...instance, state: 'unknown', phase: undefined, progress: undefined, reason: 'Its host is unreachable.' }
      : instance;
    return lastResorts.has(instance) ? { ...known, lastResort: true } : known;
  });
}

function preferringReady(instances: Instance[]): Instance[] {
  const ready = instances.filter(({ state }) => state === 'ready');
  return ready.length > 0 ? ready : instances;
}
