import { randomBytes } from 'node:crypto';
import type { Command } from '../model/agent-wire.ts';
import { type Instance, type InstanceSpec, labelsOf } from '../model/instance.ts';
import { SERVICE_DEFAULTS } from '../model/service.ts';
import type { Candidate } from '../optimizer/placement.ts';
import { candidateOf } from './candidates.ts';
import { Courier } from './courier.ts';
import { dnsTable } from './dns-table.ts';
import { Failures } from './failures.ts';
import type { InstanceBook } from './instance-book.ts';
import { specOn, specsOf } from './instance-spec.ts';
import type { Hosts } from './links/hosts.ts';
import type { NameServers } from './name-servers.ts';
import { type Plan, plan } from './plan.ts';
import { asServed } from './served.ts';
import type { Catalogue } from './store/catalogue.ts';
import type { Targets } from './targets.ts';

export interface FleetParts {
  catalogue: Catalogue;
  hosts: Hosts;
  book: InstanceBook;
  targets: Targets;
  nameServers: NameServers;
}

// There is one leader, and so one epoch.
const EPOCH = 0;

/** Brings services to their targets and keeps DNS in step, whenever anything about them changes. */
export class Reconciler {
  readonly courier: Courier;
  readonly #parts: FleetParts;
  readonly #failures = new Map<string, Failures>();
  readonly #due = new Set<string>();
  readonly #retries = new Map<string, NodeJS.Timeout>();
  #round: NodeJS.Immediate | undefined;
  #serial: number = Math.floor(Date.now() / 1000);
  #closed = false;

  constructor(parts: FleetParts) {
    this.#parts = parts;
    this.courier = new Courier(parts.book, parts.hosts, parts.catalogue);
  }

  /** Changes that arrive together share one round. */
  schedule(...services: string[]): void {
    for (const service of services) this.#due.add(service);
    if (!this.#closed) this.#round ??= setImmediate(() => this.#runRound());
  }

  scheduleAll(): void {
    this.schedule(...this.#parts.catalogue.services.keys(), ...this.#parts.book.services());
  }

  instanceChanged(service: string, before: Instance | undefined, after: Instance | undefined): void {
    this.#serving(service).failures.observe(before, after, performance.now());
    // The room that it leaves may be what another service is waiting for.
    if (!after || after.state === 'failed') this.scheduleAll();
    else this.schedule(service);
  }

  candidates(service: string): Candidate[] {
    const { specs, failures } = this.#serving(service);
    const now = performance.now();
    return this.#parts.hosts.all().flatMap((host) => {
      const spec = specOn(host, specs);
      return spec ? candidateOf(host, this.#parts.book.onHost(host.name), spec, failures.backOff(host.name), now) : [];
    });
  }

  /** Why the service has fewer instances than its target, if it has. */
  problem(service: string): string | undefined {
    const failure = this.#serving(service).failures.latest(performance.now());
    const { shortfall } = this.#plan(service);
    const retrying = failure && this.#parts.book.ofService(service).some(({ state }) => state === 'failed');
    return shortfall || retrying ? [shortfall, failure].filter(Boolean).join(' ') : undefined;
  }

  served(service: string): Instance[] {
    const { book, hosts } = this.#parts;
    return asServed(book.ofService(service), (host) => hosts.get(host)?.state !== 'unreachable');
  }

  publish(): void {
    const services = [...this.#parts.catalogue.services.values()].map(({ service }) => service);
    this.#parts.nameServers.publish(dnsTable(++this.#serial, services, (name) => this.served(name)));
  }

  close(): void {
    this.#closed = true;
    clearImmediate(this.#round);
    for (const timer of this.#retries.values()) clearTimeout(timer);
    this.courier.close();
  }

  #runRound(): void {
    this.#round = undefined;
    const services = this.#parts.hosts.settled ? [...this.#due] : [];
    for (const service of services) this.#due.delete(service);
    const ordered = services.flatMap((service) => this.#reconcile(service));
    // An address leaves DNS before its agent starts to count down the TTL.
    this.publish();
    for (const id of ordered) this.courier.deliver(id);
  }

  /** What the service should run, and how that has been failing. A deleted service runs nothing. */
  #serving(service: string): { specs: InstanceSpec[]; failures: Failures } {
    const entry = this.#parts.catalogue.services.get(service);
    const specs = entry ? specsOf(entry) : [];
    const known = this.#failures.get(service);
    const failures = known?.concerns(specs) ? known : new Failures(specs);
    if (entry) this.#failures.set(service, failures);
    else this.#failures.delete(service);
    return { specs, failures };
  }

  #plan(name: string): Plan {
    const { catalogue, targets, book, hosts } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    return plan({
      target: service ? targets.of(service) : { count: 0 },
      specs: this.#serving(name).specs,
      instances: book.ofService(name),
      hosts: hosts.all(),
      candidates: this.candidates(name),
    });
  }

  /** Books the service's commands, and returns the IDs that they are for. */
  #reconcile(name: string): string[] {
    const { catalogue, book, hosts, nameServers } = this.#parts;
    const { specs, failures } = this.#serving(name);
    const now = performance.now();
    const { deploy, takeBack, remove } = this.#plan(name);
    const drainTimeout = catalogue.services.get(name)?.service.drainTimeout ?? SERVICE_DEFAULTS.drainTimeout;
    const order = (instance: Instance, command: Goal): string => {
      book.order(instance, { ...command, version: instance.version + 1, epoch: EPOCH, ttl: nameServers.ttl });
      return instance.id;
    };
    const bringUp = (host: string, existing?: Instance): string[] => {
      const spec = specOn(hosts.get(host), specs);
      return spec ? [order(existing ?? newInstance(spec, host, Date.now()), { goal: 'ready', spec })] : [];
    };
    this.#retryAt(name, failures.nextRetry(now), now);
    return [
      ...remove.map((instance) => order(instance, { goal: 'gone', drainTimeout })),
      ...takeBack.flatMap((instance) => bringUp(instance.host, instance)),
      ...deploy.flatMap((host) => bringUp(host)),
    ];
  }

  #retryAt(name: string, time: number | undefined, now: number): void {
    clearTimeout(this.#retries.get(name));
    this.#retries.delete(name);
    if (time === undefined) return;
    const timer = setTimeout(() => this.schedule(name), time - now);
    this.#retries.set(name, timer);
  }
}

type Goal =
  Pick<Command & { goal: 'ready' }, 'goal' | 'spec'> | Pick<Command & { goal: 'gone' }, 'goal' | 'drainTimeout'>;

function newInstance(spec: InstanceSpec, host: string, now: number): Instance {
  const id = `${spec.service}-${randomBytes(5).toString('hex')}`;
  return { id, host, ...labelsOf(spec), state: 'starting', phase: 'pulling', version: 0, createdAt: now };
}
