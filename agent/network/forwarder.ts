import { chmodSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import type { ConnectionsEvent } from '../../lib/model/agent-wire.ts';
import { messageOf, refuseConflict } from '../../lib/model/errors.ts';
import { endsTls } from '../../lib/model/ingress.ts';
import type { RouteList } from '../../lib/model/ingress-wire.ts';
import { publicPortOf } from '../../lib/model/instance.ts';
import type { Ration } from '../../lib/model/load.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import type { ConnectionCounter, Listener, Readings } from '../connections/counter.ts';
import { selfSigned } from '../credentials.ts';
import type { InstanceRecord } from '../lifecycle.ts';
import type { AgentStore } from '../state.ts';
import { ClientQueue, LINGER_MS } from './client-queue.ts';
import { type ForwardedPort, forwardedPorts, hasTaker, openQueues, seesRequests } from './forwarded-ports.ts';
import { whyUnservable } from './haproxy/certificates.ts';
import { Haproxy } from './haproxy/process.ts';
import { RunningTotals } from './haproxy/servers.ts';
import { INGRESS_FACT, IngressStore } from './ingress.ts';
import { QueueWatch } from './queue-watch.ts';
import { Rations } from './rations.ts';
import { RequestTally } from './request-tally.ts';
import { bindAddressFor } from './settings.ts';

// This is also how soon a killed HAProxy is started again.
const CHECK_EVERY_MS = 1000;

function portsIn(folder: string): number[] {
  return readdirSync(folder).flatMap((name) => (/^\d+\.cfg$/.test(name) ? parseInt(name, 10) : []));
}

/** Stops the HAProxy processes of an agent that has come back routed. */
export async function stopForwarding(folder: string, facts: AgentStore['facts']): Promise<void> {
  facts.delete(INGRESS_FACT);
  for (const port of existsSync(folder) ? portsIn(folder) : []) await new Haproxy(folder, port).stop();
}

interface ForwarderSettings {
  folder: string;
  advertise: string;
  facts: AgentStore['facts'];
  /** Names the services whose clients are waiting. */
  onWaiting(services: string[]): void;
  warn(message: string): void;
}

/** Keeps HAProxy in step with the instances, on a host whose clients all come to one address. */
export class Forwarder implements ConnectionCounter {
  readonly advertise: string;
  readonly #settings: ForwarderSettings;
  readonly #repeater = new Repeater(
    () => this.#sync(),
    () => (this.#isLingering ? LINGER_MS : CHECK_EVERY_MS),
  );
  readonly #admitted = new Set<string>();
  readonly #unnamed = new Set<string>();
  readonly #faults = new Map<number, unknown>();
  readonly #ingress: IngressStore;
  readonly #queue: ClientQueue;
  #hasReportedWaiting = false;
  #isLingering = false;
  readonly #totals = new RunningTotals();
  #ports = new Map<number, ForwardedPort>();
  /** The ports that may have a process. */
  readonly #running = new Map<number, Haproxy>();
  readonly #rations = new Rations();
  readonly #requests = new RequestTally(performance.now());
  readonly #queueWatch = new QueueWatch(this.#rations, {
    proxies: () => [...this.#running.values()],
    onChanged: () => void this.#repeater.runSoon(),
    onQueue: () => this.#onQueue?.(),
  });
  #onQueue: (() => void) | undefined;
  readonly #bindAddress: string;
  #records: (() => InstanceRecord[]) | undefined;

  constructor(settings: ForwarderSettings) {
    this.advertise = settings.advertise;
    this.#settings = settings;
    mkdirSync(settings.folder, { recursive: true, mode: 0o700 });
    // HAProxy gives up root, and must still reach its own sockets there. Each file is closed to others.
    chmodSync(settings.folder, 0o711);
    this.#ingress = new IngressStore(settings.facts, async (keyPair, service) => {
      const refusal = await whyUnservable(keyPair, settings.folder);
      if (refusal) settings.warn(`HAProxy cannot serve the new certificate of ${service}: ${refusal}.`);
      return refusal;
    });
    this.#queue = new ClientQueue(settings.folder, () => this.#reportWaiting());
    this.#bindAddress = bindAddressFor(settings.advertise);
    for (const port of portsIn(settings.folder)) this.#proxy(port);
  }

  /**
   * Until the agent knows all its instances, whatever was being forwarded is left as it is. `onQueue` is called ten
   * times a second while requests wait for room, and once more after that.
   */
  start(records: () => InstanceRecord[], onQueue: () => void): void {
    this.#onQueue = onQueue;
    this.#records = records;
    void this.#repeater.runSoon();
  }

  /** Resolves once the ingress routes are stored, and HAProxy has them. */
  async setIngressRoutes(list: RouteList): Promise<void> {
    await this.#ingress.take(list, () => this.#records?.() ?? []);
    await this.#repeater.runSoon();
  }

  /** Resolves once HAProxy has the limits. */
  async setRations(rations: Record<string, Ration>): Promise<void> {
    this.#rations.replace(rations, performance.now());
    await this.#repeater.runSoon();
    this.#queueWatch.lookNow();
  }

  /** Gives up the ports and keys of services that have no instance here, for a host that has left its fleet. */
  async dropIngressRoutes(): Promise<void> {
    this.#ingress.clear(this.#records?.() ?? []);
    await this.#repeater.runSoon();
  }

  /** Says what the orchestrator has yet to send for the instance. An orchestrator that gives no mode sends nothing. */
  lacks({ spec: { service, mode } }: InstanceRecord): string | undefined {
    if (mode === undefined || mode === 'tcp') return undefined;
    const front = this.#ingress.byService.get(service);
    if (!front) return 'It waits for its host to be told its names.';
    if (!endsTls(mode) || front.keyPair) return undefined;
    return front.refusal ? `HAProxy cannot serve its certificate: ${front.refusal}.` : 'It waits for its certificate.';
  }

  /** Resolves once clients of this host can reach the instance, so that DNS may name the host for it. */
  async admit({ id, spec }: InstanceRecord): Promise<void> {
    this.#admitted.add(id);
    await this.#repeater.runSoon();
    const port = publicPortOf(spec);
    const pools = this.#ports.get(port)?.pools ?? [];
    const holder = pools.find(({ service }) => service !== spec.service)?.service;
    if (holder && this.#admitted.has(id) && !pools.some(({ servers }) => servers.some((server) => server.id === id))) {
      refuseConflict(`This host forwards port ${port} to ${holder}.`, 'Give each its own port.');
    }
    if (this.#faults.has(port)) throw this.#faults.get(port);
  }

  /** Called when an instance has drained for a TTL. If it is its service's last here, HTTP/2 clients are sent away. */
  ttlRanOut(id: string): Promise<void> {
    this.#unnamed.add(id);
    return this.#repeater.runSoon();
  }

  /** Whether a draining instance has no client and can get none, since others here take its service's. */
  async isUnused({ id, spec }: InstanceRecord): Promise<boolean> {
    const port = publicPortOf(spec);
    const isRelieved = (): boolean =>
      (this.#ports.get(port)?.pools ?? []).some(
        (pool) => hasTaker(pool) && pool.servers.some((server) => server.id === id && !server.takesNew),
      );
    const proxy = this.#running.get(port);
    if (!proxy || !isRelieved() || proxy.hasPredecessor) return false;
    const stat = (await proxy.stats())?.get(id);
    return stat?.takesNew === false && stat.open === 0 && isRelieved();
  }

  stageChanged(id: string): void {
    this.#unnamed.delete(id);
    this.#admitted.delete(id);
    void this.#repeater.runSoon();
  }

  /** Called after a change to an instance's weight or readiness. */
  weightChanged(): void {
    void this.#repeater.runSoon();
  }

  async countConnections(listeners: readonly Listener[]): Promise<Readings> {
    const asking = [...this.#running.values()].map((proxy) => proxy.stats());
    const stats = await Promise.all(asking.map((answer) => answer.catch(() => undefined)));
    const ids = listeners.map(({ id }) => id);
    const readings = this.#totals.advance(new Map(stats.flatMap((servers) => [...(servers ?? [])])), ids);
    const seen = [...readings].flatMap(([id, { open, requests }]) =>
      requests === undefined ? [] : [[id, open] as const],
    );
    const work = this.#requests.takeWork(new Map(seen), performance.now());
    for (const { id, spec } of this.#records?.() ?? []) if (work.get(id)?.busy) this.#queueWatch.used(spec.service);
    return new Map([...readings].map(([id, reading]) => [id, { ...reading, work: work.get(id) }]));
  }

  /** Returns what a report says of whole services. It gives each response once. */
  takeServiceFigures(): Pick<ConnectionsEvent, 'queued' | 'responses'> {
    const figures = { queued: this.#rations.queued, responses: this.#requests.takeResponses() };
    return Object.fromEntries(Object.entries(figures).filter(([, byService]) => Object.keys(byService).length > 0));
  }

  /** A port that still has instances or a queue goes on forwarding, unless the agent leaves `nothing`. */
  async close(leaves: 'all' | 'nothing'): Promise<void> {
    // With no agent to lift them, no limits may stay.
    this.#rations.replace({}, performance.now());
    await Promise.all([this.#queueWatch.close(), this.#repeater.stop()]);
    for (const proxy of this.#running.values()) proxy.release();
    this.#queue.close();
    if (leaves === 'nothing') await stopForwarding(this.#settings.folder, this.#settings.facts);
  }

  #reportWaiting(): void {
    const { services } = this.#queue;
    if (services.length > 0 || this.#hasReportedWaiting) this.#settings.onWaiting(services);
    this.#hasReportedWaiting = services.length > 0;
  }

  #proxy(port: number): Haproxy {
    const proxy =
      this.#running.get(port) ??
      new Haproxy(this.#settings.folder, port, (service, request) => {
        this.#requests.add(service, request, performance.now() - Math.max(Date.now() - request.endedAt, 0));
        this.#queueWatch.used(service);
      });
    this.#running.set(port, proxy);
    return proxy;
  }

  async #sync(): Promise<void> {
    if (!this.#records) return;
    const records = this.#records();
    try {
      this.#ingress.prune(records);
    } catch {
      // A full disk must not stop the forwarding, and the next round tries again.
    }
    const isQueueInUse = (service: string): boolean => this.#queue.isInUse(service);
    this.#ports = forwardedPorts(records, this.#admitted, this.#ingress.byService, this.#unnamed, isQueueInUse);
    this.#rations.lapse(performance.now());
    for (const [port, { pools }] of this.#ports) {
      this.#proxy(port);
      for (const pool of pools.filter(({ mode }) => seesRequests(mode))) {
        pool.limit = this.#rations.limitOf(pool.service);
        pool.isFull = this.#rations.isFull(pool.service);
      }
    }
    const queues = openQueues(this.#ports);
    const unserved = queues.flatMap(({ service, isServed }) => (isServed ? [] : service));
    await this.#queue.open(unserved).catch((error) => this.#settings.warn(`Clients cannot wait: ${messageOf(error)}`));
    await Promise.all([...this.#running.keys()].map((port) => this.#syncPort(port)));
    this.#queue.releaseExcept(unserved);
    this.#isLingering = queues.some(({ isServed }) => isServed);
    this.#reportWaiting();
  }

  async #syncPort(port: number): Promise<void> {
    const forwarded = this.#ports.get(port);
    try {
      const pem = forwarded?.kind === 'tls' ? await selfSigned(this.#settings.facts, 'placeholder') : '';
      const placeholder = `${pem}\n`.trimStart().replace(/\s*\n/g, '\n');
      const proxy = this.#proxy(port);
      await (forwarded ? proxy.serve(this.#bindAddress, forwarded, placeholder) : proxy.stop());
      if (!forwarded) this.#running.delete(port);
      this.#faults.delete(port);
    } catch (error) {
      if (!this.#faults.has(port)) this.#settings.warn(`Port ${port} is not forwarded: ${messageOf(error)}`);
      this.#faults.set(port, error);
    }
  }
}
