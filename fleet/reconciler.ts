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
import { specOf } from './instance-spec.ts';
import type { Hosts } from './links/hosts.ts';
import type { NameServers } from './name-servers.ts';
import { type Plan, plan } from './plan.ts';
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
  readonly #failures = new Failures();
  readonly #due = new Set<string>();
  readonly #retries = new Map<string, NodeJS.Timeout>();
  #round: NodeJS.Immediate | undefined;
  #serial: number = Math.floor(Date.now() / 1000);
  #closed = false;

  constructor(parts: FleetParts) {
    this.#parts = parts;
    this.courier = new Courier(parts.book, parts.hosts);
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
    this.#failures.observe(before, after, this.#specOf(service)?.release, performance.now());
    // The room that it leaves may be what another service is waiting for.
    if (!after || after.state === 'failed') this.scheduleAll();
    else this.schedule(service);
  }

  candidates(spec: InstanceSpec): Candidate[] {
    const now = performance.now();
    return this.#parts.hosts.all().map((host) => {
      const backOff = this.#failures.backOff(spec.service, spec.release, host.name);
      return candidateOf(host, this.#parts.book.onHost(host.name), spec, backOff, now);
    });
  }

  /** Why the service has fewer instances than its target, if it has. */
  problem(service: string): string | undefined {
    const spec = this.#specOf(service);
    const failure = spec && this.#failures.latest(service, spec.release, performance.now());
    const { shortfall } = this.#plan(service, spec);
    const retrying = failure && this.#parts.book.ofService(service).some(({ state }) => state === 'failed');
    return shortfall || retrying ? [shortfall, failure].filter(Boolean).join(' ') : undefined;
  }

  publish(): void {
    const { catalogue, book, hosts, nameServers } = this.#parts;
    const services = [...catalogue.services.values()].map(({ service }) => service);
    const isReachable = (host: string): boolean => hosts.get(host)?.state !== 'unreachable';
    nameServers.publish(dnsTable(++this.#serial, services, (name) => book.ofService(name), isReachable));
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

  #specOf(service: string): InstanceSpec | undefined {
    const entry = this.#parts.catalogue.services.get(service);
    return entry && specOf(entry);
  }

  #plan(name: string, spec: InstanceSpec | undefined): Plan {
    const { catalogue, targets, book, hosts } = this.#parts;
    const service = catalogue.services.get(name)?.service;
    return plan({
      target: service ? targets.of(service) : { count: 0 },
      release: spec?.release,
      instances: book.ofService(name),
      hosts: hosts.all(),
      candidates: spec ? this.candidates(spec) : [],
    });
  }

  /** Books the service's commands, and returns the IDs that they are for. */
  #reconcile(name: string): string[] {
    const { catalogue, book, nameServers } = this.#parts;
    const spec = this.#specOf(name);
    const now = performance.now();
    const { deploy, takeBack, remove } = this.#plan(name, spec);
    const drainTimeout = catalogue.services.get(name)?.service.drainTimeout ?? SERVICE_DEFAULTS.drainTimeout;
    const order = (instance: Instance, command: Goal): string => {
      book.order(instance, { ...command, version: instance.version + 1, epoch: EPOCH, ttl: nameServers.ttl });
      return instance.id;
    };
    const ordered = remove.map((instance) => order(instance, { goal: 'gone', drainTimeout }));
    if (spec) {
      const wanted = [...takeBack, ...deploy.map((host) => newInstance(spec, host, Date.now()))];
      ordered.push(...wanted.map((instance) => order(instance, { goal: 'ready', spec })));
    } else {
      this.#failures.forget(name);
    }
    this.#retryAfterBackOff(name, spec, now);
    return ordered;
  }

  #retryAfterBackOff(name: string, spec: InstanceSpec | undefined, now: number): void {
    clearTimeout(this.#retries.get(name));
    this.#retries.delete(name);
    const time = spec && this.#failures.nextRetry(name, spec.release, now);
    if (time !== undefined)
      this.#retries.set(
        name,
        setTimeout(() => this.schedule(name), time - now),
      );
  }
}

type Goal =
  Pick<Command & { goal: 'ready' }, 'goal' | 'spec'> | Pick<Command & { goal: 'gone' }, 'goal' | 'drainTimeout'>;

function newInstance(spec: InstanceSpec, host: string, now: number): Instance {
  const id = `${spec.service}-${randomBytes(5).toString('hex')}`;
  return { id, host, ...labelsOf(spec), state: 'starting', phase: 'pulling', version: 0, createdAt: now };
}
