import { type AgentEvent, arrivalsIn } from '../../lib/model/agent-wire.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import type { Instance, InstanceSpec, Startup } from '../../lib/model/instance.ts';
import type { BusyMeasure } from '../../lib/model/profile.ts';
import type { ProfileKey, Reading, State } from '../state/index.ts';
import { everySpecOf, imageSize, kindOfHost, profileKeyOf } from '../state/index.ts';
import { isBusy } from './advice.ts';
import { UsageWatch } from './usage-watch.ts';

interface Known {
  spec: InstanceSpec;
  subject: ProfileKey;
  kind: string;
  info: HostInfo;
  size: number | undefined;
}

const WRITE_EVERY_MS = 30_000;

/** Learns what each build costs on each kind of host, from whatever runs. */
export class Profiler {
  readonly #state: State;
  readonly #usage: UsageWatch;
  /** By instance, since one is often removed after its service has changed or gone. */
  readonly #known = new Map<string, Known>();

  constructor(state: State) {
    const { events, clock, connections, hostNotes } = state;
    this.#state = state;
    events.on('agent', (host, event) => this.#agentSaid(host, event));
    events.on('deploy', (deploy, instance) => this.#started(instance, deploy));
    events.on('instance', ({ id }, _before, after) => !after && this.#known.delete(id));
    events.on('host', (name, host) => {
      if (host) return;
      hostNotes.forgetUnless(name, undefined);
      this.#usage.forget(name);
    });
    clock.every(WRITE_EVERY_MS, () => this.write());
    this.#usage = new UsageWatch(
      (id) => {
        const total = connections.of(id);
        return total && arrivalsIn(total);
      },
      (id, cores) => this.#busyMeasure(id, cores),
    );
  }

  #started(instance: Instance, { image, pull, boot, probe }: Startup): void {
    const known = this.#about(instance);
    if (!known) return;
    const { spec, info, size } = known;
    const isPulled = image === 'pulled';
    this.#add(known, { pull: isPulled ? pull : undefined, boot: boot + probe });
    if (spec.image)
      this.#state.hostNotes.ran(instance.host, info.agentId, spec.image, isPulled && size ? [size, pull] : undefined);
  }

  #agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'figures') {
      for (const [id, reading] of this.#usage.report(host, event.instances, this.#state.clock.monotonic())) {
        const instance = this.#state.instances.get(id);
        if (instance?.state === 'ready' && instance.host === host) this.#add(this.#about(instance), reading);
      }
    } else if (event.type === 'gone' && event.removal !== undefined) {
      const instance = this.#state.instances.get(event.id);
      // One that never ran, or has failed, is quick to remove.
      const hasRun = instance?.host === host && instance.startup && instance.state !== 'failed';
      if (hasRun) this.#add(this.#about(instance), { removal: event.removal });
    } else if (event.type === 'images') {
      const missing = event.changed.filter(({ state }) => state === 'pulling' || state === 'failed');
      for (const image of [...missing.map(({ image }) => image), ...(event.evicted ?? [])])
        this.#state.hostNotes.lacks(host, image);
    } else if (event.type === 'snapshot') {
      this.#state.hostNotes.forgetUnless(host, event.host.agentId);
      this.#usage.forget(host);
    }
  }

  #busyMeasure(id: string, cores: number): BusyMeasure | undefined {
    const instance = this.#state.instances.get(id);
    if (!instance || !isBusy(cores, this.#about(instance)?.spec.cpus)) return undefined;
    return this.#state.connections.of(id)?.requests === undefined ? 'busyConnection' : 'busyRequest';
  }

  #add(known: Known | undefined, reading: Reading): void {
    if (known) this.#state.profiles.add(known.subject, known.kind, reading, this.#state.clock.now());
  }

  #about({ id, host, service, release }: Instance): Known | undefined {
    if (this.#known.has(id)) return this.#known.get(id);
    const stored = this.#state.catalogue.services.get(service);
    const isIts = (spec: InstanceSpec): boolean => spec.release === release;
    // During a rollout, and after a rollback, the release before it starts instances too.
    const entry = [stored, stored?.rollout?.base].find((each) => each && everySpecOf(each).some(isIts));
    const spec = entry && everySpecOf(entry).find(isIts);
    const info = this.#state.hosts.get(host)?.info;
    if (!spec || !info) return undefined;
    const kind = kindOfHost(info, spec.runtime);
    const known = { spec, subject: profileKeyOf(spec), kind, info, size: imageSize(entry, spec, info) };
    this.#known.set(id, known);
    return known;
  }

  /** Stores what has been learned. */
  write(): void {
    this.#state.store.record(() => {
      this.#state.profiles.write();
      this.#state.hostNotes.write();
    });
  }
}
