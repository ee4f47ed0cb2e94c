import { EventEmitter } from 'node:events';
import type { AgentEvent, Command } from '../lib/model/agent-wire.ts';
import { EdgetideError, refuseConflict } from '../lib/model/errors.ts';
import { endsTls } from '../lib/model/ingress.ts';
import type { RouteList } from '../lib/model/ingress-wire.ts';
import { FULL_WEIGHT, type InstanceReport } from '../lib/model/instance.ts';
import type { Ration } from '../lib/model/load.ts';
import type { Runtime } from '../lib/model/runtimes.ts';
import { runs } from '../lib/model/runtimes.ts';
import { within } from '../lib/support/clock.ts';
import { ConnectionWatch } from './connections/connection-watch.ts';
import type { Driver, Volumes } from './drivers/driver.ts';
import { can, pausable } from './drivers/driver.ts';
import { Fence } from './fence.ts';
import {
  afterCommand,
  afterResult,
  chooseAddress,
  createRecord,
  type InstanceRecord,
  isPaused,
  reportOf,
} from './lifecycle.ts';
import type { Forwarder } from './network/forwarder.ts';
import type { Platform } from './platform.ts';
import type { AgentStore } from './state.ts';
import { Supervisor } from './supervisor.ts';

const RELEASE_WAIT_MS = 3000;
// The fleet foresees a resume's steps, and reports of them would take the processor from it. Most are over by then.
const QUIET_RESUME_MS = 50;

interface InstancesParts {
  store: AgentStore;
  drivers: readonly Driver[];
  platform: Platform;
  /** Absent on a routed host. */
  forwarder?: Forwarder;
  zone(): string | undefined;
}

/** All of one host's instances: takes commands, and announces every change. */
export class Instances extends EventEmitter<{ event: [AgentEvent]; warning: [string]; hostChanged: [] }> {
  readonly fence: Fence;
  readonly #store: AgentStore;
  readonly #drivers: readonly Driver[];
  readonly #platform: Platform;
  readonly #supervisors = new Map<string, Supervisor>();
  readonly #forwarder: Forwarder | undefined;
  readonly #zone: () => string | undefined;
  readonly #connections: ConnectionWatch;
  /** Absent on a forwarded host, where no client has an instance's own address. */
  readonly #refusals: ReturnType<Platform['refusals']> | undefined;

  constructor({ store, drivers, platform, forwarder, zone }: InstancesParts) {
    super();
    this.fence = new Fence(store.facts, platform.clock);
    this.#store = store;
    this.#drivers = drivers;
    this.#platform = platform;
    this.#forwarder = forwarder;
    this.#zone = zone;
    const warn = (message: string): void => void this.emit('warning', message);
    this.#refusals = forwarder ? undefined : platform.refusals(store, () => this.#pausedAddresses(), warn);
    this.#connections = new ConnectionWatch({
      clock: platform.clock,
      supervisors: () => this.supervisors,
      counters: forwarder ? [[forwarder, () => true]] : drivers.map((own) => [own, ({ driver }) => driver === own]),
      report: (instances, spanMs) => {
        const figures = forwarder?.takeServiceFigures();
        if (Object.keys({ ...instances, ...figures }).length > 0)
          this.emit('event', { type: 'connections', instances, spanMs, ...figures });
      },
    });
  }

  async adopt(misses?: ReadonlyMap<Runtime, Error>): Promise<void> {
    const records = await adopt(this.#store.records(), this.#drivers, misses);
    // All are known before any starts, so that none is given an address that another holds.
    for (const supervisor of records.map((record) => this.#supervise(record))) supervisor.start();
    this.#forwarder?.start(
      () => this.supervisors.map(({ record }) => record),
      () => void this.#connections.reportOnce(),
    );
    this.#connections.start();
    await this.#refusals?.bringInStep();
  }

  get supervisors(): Supervisor[] {
    return [...this.#supervisors.values()];
  }

  get volumes(): Volumes {
    const volumes = this.#drivers.find((driver) => can(driver, 'volumes'))?.volumes;
    if (volumes) return volumes;
    throw new EdgetideError('invalid', 'This host has no Docker, and so no volumes.', 'Choose a host with Docker.');
  }

  reports(): InstanceReport[] {
    return this.supervisors.map(({ record }) => this.#reportOf(record));
  }

  command(id: string, command: Command): void {
    const known = this.#supervisors.get(id);
    if (command.goal === 'warm') this.#checkCanPause(command);
    if (known) {
      known.update(afterCommand(known.record, command));
    } else if (command.goal === 'gone' || this.#store.isGone(id)) {
      // A remove can overtake its deploy, which must then find that the ID has been used.
      this.#store.markGone(id);
      this.emit('event', { type: 'gone', id });
    } else {
      const record = createRecord(id, command, this.#platform.clock.now());
      this.#driverFor(record);
      this.#checkPort(record);
      this.#store.add(record);
      this.#announce(record, undefined);
      this.#supervise(record).start(command.registry);
    }
  }

  async setIngressRoutes(list: RouteList): Promise<void> {
    if (this.#forwarder) return this.#forwarder.setIngressRoutes(list);
    const problem = 'This host uses routed networking, so it cannot accept proxy routes.';
    throw new EdgetideError('invalid', problem, 'Start the agent with --network forwarded.');
  }

  async dropIngressRoutes(): Promise<void> {
    await this.#forwarder?.dropIngressRoutes();
  }

  /** A routed host sees no requests, and so has none to ration. */
  async setRations(rations: Record<string, Ration>): Promise<void> {
    await this.#forwarder?.setRations(rations);
  }

  /** Has connections reported at once, and often for a while. */
  reportNow(): void {
    this.#connections.reportNow();
  }

  weigh(id: string, weight: number): void {
    const supervisor = this.#supervisorOf(id);
    supervisor.update({ ...supervisor.record, weight });
    this.#forwarder?.weightChanged();
  }

  async logs(id: string, lines: number): Promise<string> {
    return this.#supervisorOf(id).logs(lines);
  }

  /** Removes every instance without draining it. */
  async removeAll(): Promise<void> {
    const { supervisors } = this;
    for (const supervisor of supervisors) supervisor.dismiss();
    await Promise.all(supervisors.map(({ finished }) => finished));
    await this.#closeParts('nothing');
  }

  /** Stops supervising the instances, and leaves them running. */
  async releaseAll(): Promise<void> {
    for (const supervisor of this.supervisors) supervisor.release();
    // A boot that outlasts this is cleared up at the next start.
    const finished = Promise.all(this.supervisors.map((supervisor) => supervisor.finished));
    await within(RELEASE_WAIT_MS, finished, this.#platform.clock);
    await this.#closeParts('all');
  }

  async #closeParts(leaves: 'all' | 'nothing'): Promise<void> {
    await Promise.all([this.#forwarder?.close(leaves), this.#connections.close(), this.#refusals?.close()]);
  }

  #supervisorOf(id: string): Supervisor {
    const supervisor = this.#supervisors.get(id);
    if (supervisor) return supervisor;
    throw new EdgetideError('not-found', `This host has no instance ${id}.`, 'List them with `edgetide status`.');
  }

  #pausedAddresses(): string[] {
    return this.supervisors.flatMap(({ record: { stage, address } }) =>
      address && (stage === 'pausing' || stage === 'warm') ? address : [],
    );
  }

  #checkCanPause({ spec }: Pick<InstanceRecord, 'spec'>): void {
    for (const driver of this.#drivers) if (runs(driver.runtime, spec.runtime)) pausable(driver);
  }

  #driverFor({ spec }: InstanceRecord): Driver {
    const driver = this.#drivers.find(({ runtime }) => runs(runtime, spec.runtime));
    if (driver) return driver;
    const remedy = `Start the agent with --runtime ${spec.runtime}.`;
    throw new EdgetideError('invalid', `The ${spec.runtime} runtime is not enabled on this host.`, remedy);
  }

  #checkPort({ spec: { port, publicPort, mode, proxyProtocol } }: InstanceRecord): void {
    if (this.#forwarder) return;
    if (endsTls(mode) || proxyProtocol) {
      const problem = `This host is routed, so it cannot honour ${proxyProtocol ? 'proxyProtocol' : 'tls'}.`;
      throw new EdgetideError('invalid', problem, 'Start the agent with --network forwarded.');
    }
    if (publicPort === undefined) return;
    const problem = `This host is routed, so it cannot pass port ${publicPort} to ${port}.`;
    throw new EdgetideError('invalid', problem, 'Start the agent with --network forwarded, or leave out targetPort.');
  }

  #supervise(record: InstanceRecord): Supervisor {
    const driver = this.#driverFor(record);
    const supervisor = new Supervisor(record, {
      driver,
      clock: this.#platform.clock,
      probe: this.#platform.probe,
      zone: this.#zone,
      chooseAddress: ({ spec }) => {
        if (!driver.subnet) return undefined;
        const taken = new Set(this.supervisors.map((other) => other.record.address));
        const spares = can(driver, 'keepSpares') ? driver.spareAddresses(spec) : [];
        const now = this.#platform.clock.now();
        return chooseAddress(driver.subnet, taken, this.#store.pastUses, spec.service, now, spares);
      },
      waitsFor: (passed) => this.#forwarder?.lacks(passed),
      admit: this.#forwarder?.admit.bind(this.#forwarder),
      ttlRanOut: async (id) => this.#forwarder?.ttlRanOut(id),
      isUnused: this.#forwarder?.isUnused.bind(this.#forwarder),
      reportLastRequests: async () => this.#forwarder && this.#connections.reportOnce(),
      refusePaused: async () => this.#refusals?.bringInStep(),
      openConnections: (id) => this.#connections.open(id),
      commit: (next, previous) => this.#commit(next, previous),
      warn: (message) => this.emit('warning', message),
    });
    this.#supervisors.set(record.id, supervisor);
    return supervisor;
  }

  #reportOf(record: InstanceRecord): InstanceReport {
    const weight = this.#forwarder && (record.weight ?? FULL_WEIGHT);
    return { ...reportOf(record), hostAddress: this.#forwarder?.advertise, weight };
  }

  #commit(record: InstanceRecord, previous: InstanceRecord): void {
    this.#store.save(record, previous, this.#platform.clock.now());
    this.#announce(record, previous);
  }

  #report(record: InstanceRecord): void {
    this.emit('event', { type: 'instance', instance: this.#reportOf(record) });
  }

  #announce(record: InstanceRecord, previous: InstanceRecord | undefined): void {
    const leavesPause = previous !== undefined && isPaused(previous) && record.stage !== previous.stage;
    if (record.stage !== previous?.stage) {
      // HAProxy treats all paused instances alike.
      if (!(leavesPause && isPaused(record))) this.#forwarder?.stageChanged(record.id);
      // A resume has already lifted its refusal.
      const isResumed = record.stage === 'probing' || record.stage === 'ready';
      if (leavesPause && !isPaused(record) && !isResumed) void this.#refusals?.bringInStep();
    } else if (record.unready !== previous.unready) {
      this.#forwarder?.weightChanged();
    }
    if (record.stage === 'gone') {
      this.#supervisors.delete(record.id);
      this.emit('event', { type: 'gone', id: record.id, removal: record.removal });
    } else if (leavesPause && (record.stage === 'resuming' || record.stage === 'probing')) {
      this.#platform.clock.after(QUIET_RESUME_MS, () => {
        if (this.#supervisors.get(record.id)?.record === record) this.#report(record);
      });
    } else {
      this.#report(record);
    }
    // Clients are waiting for the event, which is written on the next tick, so counting begins after that.
    if (record.stage === 'ready' && previous?.stage !== 'ready')
      process.nextTick(() => this.#connections.begin(record.id));
  }
}

/** Returns the stored records, corrected by what really runs, after a restart of the agent or its host. */
export async function adopt(
  records: InstanceRecord[],
  drivers: readonly Driver[],
  misses?: ReadonlyMap<Runtime, Error>,
): Promise<InstanceRecord[]> {
  const stranded = records.find(({ spec }) => !drivers.some(({ runtime }) => runs(runtime, spec.runtime)));
  if (stranded) {
    const { runtime } = stranded.spec;
    const problem = `This agent still has ${runtime} instances, such as ${stranded.id}.`;
    const remedy = misses?.get(runtime)?.message ?? `Add ${runtime} to --runtime until they have been removed.`;
    refuseConflict(problem, remedy);
  }

  const running = new Set<string>();
  for (const driver of drivers) {
    const found = await driver.list();
    for (const instance of found) if (instance.running) running.add(instance.id);
    const strays = found.filter((instance) => !records.some(({ id }) => id === instance.id));
    await Promise.all(strays.map(({ id }) => driver.remove(id)));
  }
  return records.map((record) => {
    const isPod = drivers.some(({ runtime, subnet }) => !subnet && runs(runtime, record.spec.runtime));
    const reason = whyLost(record, running.has(record.id), isPod);
    return reason ? afterResult(record, { from: record.stage, done: false, reason }, 0) : record;
  });
}

function whyLost(record: InstanceRecord, isRunning: boolean, isPod: boolean): string | undefined {
  const { stage, spec } = record;
  // The registry's login was never stored; the fleet sends it again with the replacement. A Pod pulls as it boots.
  if (stage === 'pulling' && spec.image) return 'Its agent restarted during the pull.';
  if (stage === 'booting' && isPod) return 'Its agent restarted while its Pod was starting.';
  const shouldRun = stage === 'probing' || stage === 'ready' || isPaused(record);
  return shouldRun && !isRunning ? 'It stopped while its agent was down.' : undefined;
}
