import { apportionMix, buildCapacity, mixOf, namesInUse } from '../../lib/model/capacity.ts';
import { type InstanceReport, isActive } from '../../lib/model/instance.ts';
import { stopsFirst } from '../../lib/model/service.ts';
import { exclusiveSources } from '../../lib/model/volume.ts';
import type { Host } from './host.ts';
import { checkOrderHasLine } from './lines.ts';
import { INTERVAL, type Orchestrator, TTL } from './orchestrator.ts';
import type { Container, Runtime } from './runtime.ts';
import type { World } from './world.ts';

export const LOOK_EVERY_MS = 250;
// The fleet gives a silent host four seconds, and an agent gives a hung instance three probes of three seconds.
const SILENT_HOST_MS = 5000;
const HUNG_INSTANCE_MS = 14_000;

/** The rules that must hold at every moment. Each counts the cases that it had to judge, so that none is vacuous. */
export class Invariants {
  readonly #world: World;
  /** By instance: its agent's last report, and when it was last ready. */
  readonly #reports = new Map<string, InstanceReport>();
  readonly #leftServiceAt = new Map<string, number>();
  /** Each is a service and an address at which it has been ready. */
  readonly #everReady = new Set<string>();
  /** By address, the last instance that stopped there after it had been in DNS. */
  readonly #lastUses = new Map<string, { service: string; until: number }>();
  /** By volume, what its last writer left in it. */
  readonly #latestData = new Map<string, number>();
  /** The volumes that the owner has given up, though their latest data is left on a host outside the fleet. */
  readonly #givenUp = new Set<string>();
  /** By a run of a fleet, the state in which it last saw each instance. */
  readonly #believed = new WeakMap<object, Map<string, string>>();
  /** By service, the last count that any leader decided, and its epoch. */
  readonly #decided = new Map<string, { count: number; epoch: number }>();
  /** What was wrong in DNS at the last look. */
  #suspects = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  agentSaid(host: string, event): void {
    const { trace, clock } = this.#world;
    if (event.type === 'gone') trace.note(host, `${event.id} is gone`);
    if (event.type !== 'instance') return;
    const { id, service, state, phase, address, reason, build, revision } = event.instance;
    const before = this.#reports.get(id);
    this.#reports.set(id, event.instance);
    if (state === 'ready') this.#everReady.add(`${service} ${address}`);
    if (state === 'ready' || state === 'unready') this.#leftServiceAt.delete(id);
    else if (before?.state === 'ready' || before?.state === 'unready') this.#leftServiceAt.set(id, clock.monotonic());
    if (state === before?.state && (phase === before.phase || phase === 'booting' || phase === 'probing')) return;
    trace.note(
      host,
      [id, `(${build} ${revision}) is`, phase ?? state, address && `at ${address}.`, reason].filter(Boolean).join(' '),
    );
  }

  decided({ fleet }: Orchestrator, { service, after }): void {
    this.#decided.set(service, { count: after, epoch: fleet.leadership.epoch });
  }

  /** No planned removal takes ready capacity below the target. It is judged by what the leader knew as it decided. */
  instanceChanged(orchestrator: Orchestrator, { id, service, state, host }): void {
    const believed = this.#believed.get(orchestrator.process) ?? new Map();
    const before = believed.get(id);
    this.#believed.set(orchestrator.process, believed.set(id, state));
    if (before !== 'ready' || state !== 'draining' || !orchestrator.leads || !orchestrator.isOrdered(id)) return;
    const { entry, instances, target } = orchestrator.viewOf(service);
    if (!entry) return;
    const base = entry.rollout?.base?.service;
    const sides = entry.rollout?.state === 'rolled-back' ? [base] : [entry.service, ...(base ? [base] : [])];
    // Such a service has asked for an instance to stop before its replacement starts.
    if (sides.some(stopsFirst)) return;
    const capacityOf = (build) => buildCapacity(entry.service, build, INTERVAL);
    const ready = instances
      .filter((each) => each.state === 'ready')
      .reduce((sum, { build }) => sum + capacityOf(build), 0);
    const floor = Math.min(...sides.map((side) => this.#capacityFor(side, target)));
    this.#world.trace.count(base ? 'removal judged in a rollout' : 'removal judged');
    this.#check(
      ready >= floor,
      'capacity',
      `${orchestrator.name} removes ${id}, which leaves ${ready} where ${target.count} instances give ${floor}`,
    );

    // The last leader's target may never have reached etcd. It holds all the same, until this one decides.
    const last = this.#decided.get(service);
    const { draining, leaving } = orchestrator.fleet.view.hosts().find(({ name }) => name === host);
    const isScaleDown = !entry.rollout && !draining && !leaving && !this.#world.hasSites;
    if (!isScaleDown || !(last?.epoch < orchestrator.fleet.leadership.epoch)) return;
    const left = instances.filter(isActive).length;
    this.#check(
      left >= Math.min(last.count, entry.service.replicas.max),
      'capacity',
      `${orchestrator.name} removes ${id}, which leaves ${left} of the ${last.count} that the last leader decided on`,
    );
  }

  /** DNS never names an address at which the service has not been ready. */
  published(orchestrator: Orchestrator, records): void {
    for (const { name, address } of records) {
      const isKnown = this.#everReady.has(`${name.split('.').at(-1)} ${address}`);
      this.#check(
        isKnown,
        'dns',
        `${orchestrator.name} names ${address} for ${name}, which has never been ready there`,
      );
    }
  }

  /** An address leaves DNS before the command that has its instance drain. */
  commandSent(orchestrator: Orchestrator, host: Host, id: string, { goal, version, epoch }): void {
    this.#world.trace.note(orchestrator.name, `tells ${host.name}: ${id} ${goal} (version ${version}, epoch ${epoch})`);
    // A new leader keeps only what it finds running. If it has to start an instance, that was less than was decided.
    const [owner] = id.split('-');
    if (version === 1 && epoch > this.#decided.get(owner)?.epoch) this.#decided.delete(owner);
    checkOrderHasLine(this.#world, orchestrator, id, goal);
    const { service, address, state } = this.#reports.get(id) ?? {};
    if (goal === 'ready' || state !== 'ready') return;
    this.#world.trace.count('drain judged');
    const isNamed = orchestrator.dns.addressesOf(service).includes(address);
    this.#check(!isNamed, 'dns', `${orchestrator.name} has ${id} drain while it still names ${address}`);
  }

  /** A stateful service has one writer, on its latest data. No address is held twice, or passed on while it is cached. */
  starting(container: Container, runtime: Runtime): void {
    const { trace, hosts, clock } = this.#world;
    const { id, address, spec } = container;
    const holder = runtime.at(address);
    this.#check(!holder, 'address', `${id} starts at ${address}, which ${holder?.id} has`);
    const last = this.#lastUses.get(address);
    if (last) trace.count('address used again');
    const isCached = last && last.service !== spec.service && clock.monotonic() < last.until;
    this.#check(
      !isCached,
      'address',
      `${id} starts at ${address}, which resolvers may still have for ${last?.service}`,
    );
    for (const source of exclusiveSources(spec.volumes)) {
      const latest = this.#latestData.get(source) ?? 0;
      if (latest > 0) trace.count('writer replaced');
      const writer = hosts.map((host) => host.runtime.writerOf(source)).find(Boolean);
      this.#check(
        !writer,
        'one writer',
        `${id} starts on ${container.host} while ${writer?.id} writes ${source} on ${writer?.host}`,
      );
      const mayBeEmpty = this.#givenUp.delete(source) || latest === 0;
      const isLatest = runtime.volumes.has(source) ? runtime.volumes.get(source) === latest : mayBeEmpty;
      this.#check(
        isLatest,
        'one writer',
        `${id} starts on ${container.host}, which lacks the latest data of ${source}`,
      );
      for (const volumes of [runtime.volumes, this.#latestData]) volumes.set(source, latest + 1);
    }
  }

  /** An instance that is well is stopped only after resolvers have had a TTL to forget it. */
  stopping({ id, address, spec, state }: Container): void {
    const now = this.#world.clock.monotonic();
    const report = this.#reports.get(id);
    if (report?.readyAt === undefined) return;
    this.#lastUses.set(address, { service: spec.service, until: now + TTL * 1000 });
    if (state !== 'running' || report.state === 'failed') return;
    const waited = now - (this.#leftServiceAt.get(id) ?? now);
    this.#check(waited >= TTL * 1000, 'dns', `${id} is stopped ${waited} ms after it left service, within the TTL`);
  }

  volumeDeleted(source: string): void {
    const isKept = this.#world.hosts.some(
      ({ runtime }) => runtime.volumes.get(source) === this.#latestData.get(source),
    );
    if (!isKept) this.#latestData.delete(source);
  }

  /** Takes the API's answer to the owner. Deleting a volume on a host that has left only takes it off the list. */
  answered(method: string, answer): void {
    if (method !== 'deleteVolumes') return;
    for (const { source, host } of answer.forgotten) {
      const { runtime } = this.#world.hosts.find(({ name }) => name === host);
      if (runtime.volumes.get(source) === this.#latestData.get(source)) this.#givenUp.add(source);
    }
  }

  /** DNS names only what may be named. A record that is wrong at two looks in a row is no change on its way. */
  look(): void {
    const wrong = new Set(this.#world.orchestrators.flatMap((each) => (each.process ? this.#wrongRecords(each) : [])));
    for (const text of wrong) this.#check(!this.#suspects.has(text), 'dns', text);
    this.#suspects = wrong;
  }

  #wrongRecords({ name, dns, streams, process }: Orchestrator): string[] {
    const { hosts, clock, trace } = this.#world;
    const now = clock.monotonic();
    const heard = hosts.filter((host) => host.agent && streams.get(host.name)?.isCaughtUp);
    const reports = heard.flatMap(({ agent }) =>
      agent.instances.supervisors.map(({ record }) => this.#reports.get(record.id)),
    );
    return dns.table.records.flatMap((record) => {
      const service = record.name.split('.').at(-1);
      const host = hosts.find(({ runtime }) => runtime.subnet.addresses.includes(record.address));
      const own = reports.filter((report) => report.service === service);
      const hasBetter = own.some(
        ({ state, address }) => state === 'ready' && dns.addressesOf(service).includes(address),
      );
      const named = `${name} names ${record.address} for ${record.name}`;
      if (!heard.includes(host)) {
        const isSilent = now - (process.heardAt.get(host.name) ?? process.startedAt) > SILENT_HOST_MS;
        if (isSilent) trace.count('last resort named');
        return isSilent && hasBetter ? `${named}, though ${host.name} is silent and another instance is ready` : [];
      }
      const { state = 'gone' } = own.find(({ address }) => address === record.address) ?? {};
      const container = host.runtime.at(record.address);
      if (state === 'unready' && !hasBetter) return [];
      if (state !== 'ready') return `${named}, which is ${state}`;
      if (container?.state !== 'running') return `${named}, where nothing runs`;
      const hungMs = now - Math.max(container.hungSince ?? now, host.process.startedAt);
      return hungMs > HUNG_INSTANCE_MS ? `${named}, which has long stopped answering` : [];
    });
  }

  /** What the target's instances serve. With sites a mix is rounded at each, so only its least build is sure. */
  #capacityFor(service, { count, builds }): number {
    if (builds)
      return builds.reduce((sum, share) => sum + share.count * buildCapacity(service, share.build, INTERVAL), 0);
    const mix = this.#world.hasSites ? [] : mixOf(service, INTERVAL);
    if (mix.length > 0) return apportionMix(mix, count).reduce((sum, share, at) => sum + share * mix[at].capacity, 0);
    return count * Math.min(...namesInUse(service).map((build) => buildCapacity(service, build, INTERVAL)));
  }

  #check(holds: boolean, invariant: string, text: string): void {
    if (!holds) this.#world.trace.violate(invariant, `${text}.`);
  }
}
