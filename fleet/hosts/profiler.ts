import { type AgentEvent, arrivalsIn } from '../../lib/model/agent-wire.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import type { Instance, InstanceSpec, Startup } from '../../lib/model/instance.ts';
import type { BusyMeasure } from '../../lib/model/profile.ts';
import type { Fleet } from '../index.ts';
import { HostNotes } from '../state/host-images.ts';
import { imageSize, kindOfHost, type Subject, subjectOf } from '../state/profile-keys.ts';
import { Ledger } from '../state/profiles.ts';
import { everySpecOf } from '../state/specs.ts';
import type { Store } from '../state/store/store.ts';
import { isBusy } from './advice.ts';
import { type Reading, UsageWatch } from './usage-watch.ts';

type Parts = Pick<Fleet, 'book' | 'hosts' | 'connections' | 'pullAhead' | 'store'>;

interface Known {
  spec: InstanceSpec;
  subject: Subject;
  kind: string;
  info: HostInfo;
  size: number | undefined;
}

const WRITE_EVERY_MS = 30_000;

/** Learns what each build costs on each kind of host, from whatever runs. */
export class Profiles {
  readonly ledger: Ledger;
  readonly notes: HostNotes;
  readonly #fleet: Parts;
  readonly #usage: UsageWatch;
  /** By instance, since one is often removed after its service has changed or gone. */
  readonly #known = new Map<string, Known>();
  readonly #timer = setInterval(() => this.#write(), WRITE_EVERY_MS).unref();

  constructor(fleet: Parts, store: Store) {
    this.#fleet = fleet;
    this.ledger = new Ledger(store.profiles);
    this.notes = new HostNotes(store.hostNotes);
    this.#usage = new UsageWatch(
      (id) => {
        const total = fleet.connections.of(id);
        return total && arrivalsIn(total);
      },
      (id, cores) => this.#busyMeasure(id, cores),
    );
  }

  /** As far as is known. A build without an image needs none. */
  hasImage(host: string, { runtime, image }: Pick<InstanceSpec, 'runtime' | 'image'>): boolean {
    return (
      image === undefined || this.#fleet.pullAhead.isHeld(host, { runtime, image }) || this.notes.holds(host, image)
    );
  }

  started(instance: Instance, { image, pull, boot, probe }: Startup): void {
    const known = this.#about(instance);
    if (!known) return;
    const { spec, info, size } = known;
    const isPulled = image === 'pulled';
    this.#add(known, { pull: isPulled ? pull : undefined, boot: boot + probe });
    if (spec.image)
      this.notes.ran(instance.host, info.agentId, spec.image, isPulled && size ? [size, pull] : undefined);
  }

  /** Before the book has the event. */
  agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'figures') {
      for (const [id, reading] of this.#usage.report(host, event.instances, performance.now())) {
        const instance = this.#fleet.book.get(id);
        if (instance?.state === 'ready' && instance.host === host) this.#add(this.#about(instance), reading);
      }
    } else if (event.type === 'gone' && event.removal !== undefined) {
      const instance = this.#fleet.book.get(event.id);
      // One that never ran, or has failed, is quick to remove.
      const hasRun = instance?.host === host && instance.startup && instance.state !== 'failed';
      if (hasRun) this.#add(this.#about(instance), { removal: event.removal });
    } else if (event.type === 'images') {
      const missing = event.changed.filter(({ state }) => state === 'pulling' || state === 'failed');
      for (const image of [...missing.map(({ image }) => image), ...(event.evicted ?? [])])
        this.notes.lacks(host, image);
    } else if (event.type === 'snapshot') {
      this.notes.forgetUnless(host, event.host.agentId);
      this.#usage.forget(host);
    }
  }

  instanceGone(id: string): void {
    this.#known.delete(id);
  }

  hostRemoved(host: string): void {
    this.notes.forgetUnless(host, undefined);
    this.#usage.forget(host);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#write();
  }

  #busyMeasure(id: string, cores: number): BusyMeasure | undefined {
    const instance = this.#fleet.book.get(id);
    if (!instance || !isBusy(cores, this.#about(instance)?.spec.cpus)) return undefined;
    return this.#fleet.connections.of(id)?.requests === undefined ? 'busyConnection' : 'busyRequest';
  }

  #add(known: Known | undefined, reading: Reading): void {
    if (known) this.ledger.add(known.subject, known.kind, reading, Date.now());
  }

  #about({ id, host, service, release }: Instance): Known | undefined {
    if (this.#known.has(id)) return this.#known.get(id);
    const stored = this.#fleet.store.catalogue.services.get(service);
    const isIts = (spec: InstanceSpec): boolean => spec.release === release;
    // During a rollout, and after a rollback, the release before it starts instances too.
    const entry = [stored, stored?.rollout?.base].find((each) => each && everySpecOf(each).some(isIts));
    const spec = entry && everySpecOf(entry).find(isIts);
    const info = this.#fleet.hosts.get(host)?.info;
    if (!spec || !info) return undefined;
    const kind = kindOfHost(info, spec.runtime);
    const known = { spec, subject: subjectOf(spec), kind, info, size: imageSize(entry, spec, info) };
    this.#known.set(id, known);
    return known;
  }

  #write(): void {
    this.#fleet.store.record(() => {
      this.ledger.write();
      this.notes.write();
    });
  }
}
