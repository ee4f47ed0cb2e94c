import { EdgetideError, messageOf, refuseConflict } from '../../../lib/model/errors.ts';
import type { Host } from '../../../lib/model/host.ts';
import type { InstanceSpec } from '../../../lib/model/instance.ts';
import type { MoveRequest } from '../../../lib/model/volume.ts';
import { isHostPath } from '../../../lib/model/volume-wire.ts';
import { roomOn } from '../../../lib/optimizer/host-room.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { AgentClient, Links } from '../../hosts/index.ts';
import { hostOfWriter, withoutHostRules } from '../../scheduler/index.ts';
import type { State, StoredVolume, VolumeRecord } from '../../state/index.ts';
import {
  accessTo,
  hostsWith,
  NO_RECORD,
  servicesBoundTo,
  sourcesIn,
  specOn,
  specsOf,
  withVolumes,
  writersOf,
} from '../../state/index.ts';

const POLL_MS = 50;

interface Move {
  service: string;
  /** The volumes to copy, each with the host that has it. */
  copies: StoredVolume[];
  to: Host;
  sources: string[];
  spec: InstanceSpec;
  revision: number;
  epoch: number;
}

/**
 * Moves stateful services between hosts: stop, copy, store the new host, start. A move is not stored, so one that is cut
 * short leaves the service with its data on the old host.
 */
export class Moves {
  readonly #state: State;
  readonly #links: Links;
  readonly #failures = new Map<string, string>();
  readonly #closed = new AbortController();

  constructor(state: State, links: Links) {
    this.#state = state;
    this.#links = links;
    state.events.on('service', ({ name, entry }) => !entry && this.#failures.delete(name));
  }

  failureOf(service: string): string | undefined {
    return this.#failures.get(service);
  }

  /** Resolves once the move has begun. All that can be known to stop it is checked before the service is. */
  async begin(service: string, request: MoveRequest): Promise<void> {
    await this.#checkVolumes(this.#plan(service, request));
    // Again, since another command may have come while the hosts were asked.
    const move = this.#plan(service, request);
    this.#state.moves.set(service, move.to.name);
    this.#failures.delete(service);
    this.#state.events.emit('volumes', service);
    this.#carryOut(move)
      .catch((error: unknown) => this.#failures.set(service, `The move to ${move.to.name} failed: ${messageOf(error)}`))
      .finally(() => {
        this.#state.moves.delete(service);
        this.#state.events.emit('volumes', service);
      });
  }

  close(): void {
    this.#closed.abort();
  }

  #plan(service: string, { host, copy }: MoveRequest): Move {
    const { store, hosts, instances, leadership } = this.#state;
    const entry = this.#state.catalogue.service(service);
    const writers = writersOf(store.catalogue, service);
    const to = hosts.named(host);
    const listed = specOn(to, specsOf(entry).map(withoutHostRules));
    if (!writers || !listed)
      refuseConflict(`${service} writes no volume of its own.`, 'Set `hosts` on its build to place it.');
    if (this.#state.moves.has(service))
      refuseConflict(`${service} is already being moved.`, 'Follow that with `edgetide status`.');
    this.#checkInTouch(service, host);

    const others = instances.onHost(host).filter((instance) => instance.service !== service);
    const { room, limit } = roomOn(to, others, listed);
    if (room === 0) refuseConflict(`${service} cannot run on ${host}, which ${limit}.`, 'Choose another host.');
    const sources = sourcesIn(store.catalogue, service);
    for (const other of servicesBoundTo(store.catalogue, host)) {
      const clash = other !== service && sourcesIn(store.catalogue, other).find((source) => sources.includes(source));
      if (clash) refuseConflict(`${other} writes a volume ${clash} on ${host}.`, 'Choose another host.');
    }

    const copies = copy ? sources.flatMap((source) => this.#toCopy(service, source, host)) : [];
    return { service, to, sources, copies, spec: listed, revision: entry.revision, epoch: leadership.require() };
  }

  /** Returns the volume to copy, or none if it is there already or has never been written. */
  #toCopy(service: string, source: string, to: string): StoredVolume[] {
    const { store, hosts } = this.#state;
    const record = store.catalogue.volumes.get(service) ?? NO_RECORD;
    const names = hostsWith(record, source);
    const holders = names.map((host) =>
      hostOfWriter(record.writers.find((writer) => writer.host === host) ?? { host }, (name) => hosts.get(name)),
    );
    if (names.length === 0 || holders.some((holder) => holder?.name === to)) return [];
    if (names.length > 1 || record.rival !== undefined) {
      const problem = `${service} has data on ${[...names, record.rival ?? []].flat().join(' and ')}.`;
      refuseConflict(problem, 'Keep one first, by moving it to that host with --no-copy.');
    }
    if (holders[0]?.state === 'up') return [{ source, host: holders[0].name }];
    const remedy = `Bring it back, or add --no-copy to go on with whatever ${to} has, which may be nothing.`;
    return refuseConflict(`The host ${names[0]} that has the data of ${service} is out of reach.`, remedy);
  }

  /** An instance that cannot be told to stop may still be writing. */
  #checkInTouch(service: string, to: string): void {
    const { instances, hosts } = this.#state;
    for (const { host } of instances.ofService(service)) hosts.checkCompatible(host);
    const lost = instances
      .ofService(service)
      .find(({ host }) => host !== to && hosts.get(host)?.state === 'unreachable');
    if (!lost) return;
    const remedy = `Bring it back. If it is lost for good, run \`edgetide host rm ${lost.host} --force\`, and move with --no-copy.`;
    refuseConflict(`${lost.host} is unreachable, and ${service} may still be running there.`, remedy);
  }

  async #checkVolumes({ service, copies, to }: Move): Promise<void> {
    for (const { source, host: from } of copies.filter((each) => !isHostPath(each.source))) {
      this.#state.hosts.checkCompatible(from);
      if (!(await this.#client(to.name).hasVolume(source))) continue;
      const remedy = `Delete an old copy with \`edgetide volume rm ${service}\`, or add --no-copy to run on what is there.`;
      refuseConflict(`${to.name} already has a volume ${source}.`, remedy);
    }
  }

  async #carryOut(move: Move): Promise<void> {
    const { instances } = this.#state;
    const { service, copies, to, sources } = move;
    while (instances.ofService(service).some(({ host }) => host !== to.name)) {
      await pause(POLL_MS, this.#closed.signal, this.#state.clock);
      this.#closed.signal.throwIfAborted();
      this.#checkInTouch(service, to.name);
      this.#checkUnchanged(move);
    }
    for (const { source, host } of copies) {
      // First, so that what a failed move leaves there is listed, and can be deleted.
      await this.#store(move, (record) => {
        const others = record.volumes.filter((each) => each.source !== source || each.host !== to.name);
        return { ...record, volumes: [...others, { source, host: to.name, isOld: true }] };
      });
      await this.#copy(move, host, source);
    }
    const writers = [{ host: to.name, agentId: to.info?.agentId }];
    await this.#store(move, ({ volumes }) => ({ writers, volumes: withVolumes(volumes, sources, [to.name]) }));
  }

  async #copy({ to, spec: { image = '' } }: Move, from: string, source: string): Promise<void> {
    const { signal } = this.#closed;
    const copy = { source, image, registry: accessTo(image, this.#state.catalogue.registries) };
    const archive = await this.#client(from)
      .exportVolume(copy, signal)
      .catch((error: unknown) => {
        // No instance has made it yet.
        if (!(error instanceof EdgetideError && error.kind === 'not-found')) throw error;
      });
    if (archive) await this.#client(to.name).importVolume(copy, archive, signal);
  }

  #store(move: Move, change: (record: VolumeRecord) => VolumeRecord): Promise<void> {
    const { volumes } = this.#state.catalogue;
    return this.#state.store.inTurn(() => {
      this.#checkUnchanged(move);
      return volumes.put(move.service, change(volumes.get(move.service) ?? NO_RECORD));
    });
  }

  /** Another leader may have run the service on its old host meanwhile, and a new release may write other volumes. */
  #checkUnchanged({ service, revision, sources, epoch }: Move): void {
    const { leadership, store } = this.#state;
    this.#closed.signal.throwIfAborted();
    const isSame =
      this.#state.catalogue.service(service).revision === revision &&
      `${sourcesIn(store.catalogue, service)}` === `${sources}`;
    if (leadership.epoch !== epoch || !isSame)
      refuseConflict('The service or the leader changed meanwhile.', 'Move it again.');
  }

  #client(host: string): AgentClient {
    return this.#links.client(host) ?? refuseConflict(`${host} has left the fleet.`, 'Add it again.');
  }
}
