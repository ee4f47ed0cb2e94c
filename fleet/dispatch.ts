import type { AgentEvent } from '../lib/model/agent-wire.ts';
import { messageOf } from '../lib/model/errors.ts';
import type { FleetEvent } from '../lib/model/events.ts';
import { type Instance, isInRotation, isInService, type Startup } from '../lib/model/instance.ts';
import { siteOfHost } from '../lib/model/site.ts';
import type { Fleet } from './index.ts';
import { reviewSparing } from './hosts/restore.ts';

/** Passes what happens on hosts to each part of the fleet that must know. */
export class Dispatch {
  readonly #fleet: Fleet;
  readonly #emit: (event: FleetEvent) => void;

  constructor(fleet: Fleet, emit: (event: FleetEvent) => void) {
    this.#fleet = fleet;
    this.#emit = emit;
  }

  agentSaid(host: string, event: AgentEvent): void {
    const { book, connections, pulse, pullAhead } = this.#fleet;
    pullAhead.agentSaid(host, event);
    this.#fleet.profiles.agentSaid(host, event);
    if (event.type === 'snapshot') book.snapshot(host, event.instances);
    if (event.type === 'snapshot' || event.type === 'heartbeat') this.#fleet.leadership.agentSaw(host, event.epoch);
    if (event.type === 'snapshot' || event.type === 'heartbeat') this.#fleet.failover?.agentSaid(host, event);
    if (event.type === 'snapshot' || event.type === 'heartbeat') reviewSparing(this.#fleet, host, event);
    if (event.type === 'instance') book.report(host, event.instance);
    if (event.type === 'gone' && book.get(event.id)?.host === host) this.#recordGone(event);
    if (event.type === 'lookup') void this.#fleet.resolvers.relay(host, event);
    if (event.type === 'connections') {
      connections.report(host, event.instances);
      pulse.connections(host, event);
    }
    if (event.type === 'figures') {
      const figures = { host: event.host, instances: event.instances };
      this.#fleet.figures.set(host, figures);
      const cpus = this.#fleet.hosts.get(host)?.info?.cpus ?? Number.POSITIVE_INFINITY;
      this.#fleet.cpu.report(host, cpus, figures, performance.now());
      this.#emit({ type: 'figures', host, figures });
    }
  }

  hostChanged(name: string): void {
    const { hosts, book, reconciler, pullAhead } = this.#fleet;
    const host = hosts.get(name);
    if (!host) for (const { id } of book.onHost(name)) book.forget(id);
    else book.recount(name, siteOfHost(host));
    if (!host) this.#fleet.profiles.hostRemoved(name);
    this.#fleet.resolvers.hostChanged(name);
    if (host?.state === 'up') reconciler.courier.deliverAllTo(name);
    else this.#lostTouch(name);
    reconciler.hostChanged(name);
    this.#fleet.fronts.hostChanged(name);
    pullAhead.hostChanged(name, host?.state === 'up');
    this.#emit({ type: 'host', host: name, state: host?.state ?? 'removed' });
    this.letGoIfLeft(name);
    // Not from within the removal, since a term may begin with it.
    if (!host) queueMicrotask(() => this.#fleet.leadership.agentSaw(name, undefined));
  }

  instanceChanged(before: Instance | undefined, after: Instance | undefined): void {
    const instance = after ?? before;
    if (!instance) return;
    const { reconciler, connections } = this.#fleet;
    const { service } = instance;
    // Ahead of its command, so that it is told the zone even if the name server has only just begun.
    if (!before) this.#fleet.resolvers.review(instance.host);
    reconciler.instanceChanged(service, before, after);
    this.#fleet.cpu.instanceChanged(before, after, performance.now());
    this.#fleet.fronts.instanceChanged(before, after);
    if (after) this.#fleet.rollouts.instanceChanged(before, after);
    if (!after || after.state === 'failed' || after.state === 'warm') connections.forget(instance.id);
    if (after?.startup && !before?.startup) {
      this.#recordDeploy(after, after.startup);
      this.#fleet.profiles.started(after, after.startup);
    }
    if (!after) {
      this.#fleet.profiles.instanceGone(instance.id);
      this.#emit({ type: 'gone', service, instance });
      this.letGoIfLeft(instance.host);
    } else if (after.state !== before?.state || after.phase !== before.phase) {
      this.#emit({ type: 'instance', service, instance });
    }
  }

  /** For a host that is out of touch as an interval begins, while DNS may still name it. */
  stillUnheard(host: string): void {
    const { book, reconciler, connections } = this.#fleet;
    const services = new Set(book.onHost(host).map(({ service }) => service));
    const served = [...services].flatMap((service) => reconciler.served(service));
    connections.missed(served.filter((instance) => instance.host === host && isInRotation(instance)));
  }

  letGoIfLeft(name: string): void {
    const { hosts, book } = this.#fleet;
    if (hosts.get(name)?.leaving && book.onHost(name).length === 0) this.forgetHost(name);
  }

  forgetHost(name: string): void {
    if (!this.#fleet.leadership.leads) return;
    this.#fleet.hosts.forget(name).catch((error: unknown) => this.#emit({ type: 'fault', message: messageOf(error) }));
  }

  #lostTouch(host: string): void {
    const { book, connections, figures } = this.#fleet;
    figures.delete(host);
    this.#fleet.cpu.forgetHost(host);
    const residents = book.onHost(host);
    connections.missed(residents.filter(isInService));
    for (const { id } of residents) connections.forget(id);
  }

  #recordDeploy({ id, host, service, site, build, runtime }: Instance, startup: Startup): void {
    const { store, metrics, startups } = this.#fleet;
    const deploy = { id, host, service, site, build, runtime, time: Date.now(), ...startup };
    store.record(() => store.history.addDeploy(deploy));
    startups.add(deploy);
    metrics.counters.deployed(deploy);
  }

  #recordGone({ id, removal }: Extract<AgentEvent, { type: 'gone' }>): void {
    const { store, book } = this.#fleet;
    if (removal !== undefined) store.record(() => store.history.addRemoval(id, removal));
    book.forget(id);
  }
}
