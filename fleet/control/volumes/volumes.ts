import { isDeepStrictEqual } from 'node:util';
import { refuseConflict } from '../../../lib/model/errors.ts';
import type { Instance } from '../../../lib/model/instance.ts';
import type { Service } from '../../../lib/model/service.ts';
import {
  dataSourcesOf,
  type Stateful,
  strandedText,
  type Volume,
  type VolumeInfo,
  volumesOf,
} from '../../../lib/model/volume.ts';
import { isHostPath } from '../../../lib/model/volume-wire.ts';
import type { Links } from '../../hosts/index.ts';
import { dataFactsOf, dataNotice, dataProblem, wholeService } from '../../scheduler/index.ts';
import type { State, StoredVolume } from '../../state/index.ts';
import {
  everySpecOf,
  hostsOf,
  hostsWith,
  mountedIn,
  NO_RECORD,
  servicesBoundTo,
  sourcesIn,
  writersOf,
} from '../../state/index.ts';
import type { Reconciler } from '../reconciler.ts';
import { VolumeBinder } from './binder.ts';
import { Moves } from './move.ts';

function isWritten({ access }: Volume): boolean {
  return access === 'rw' || access === 'shared';
}

/** Knows where stateful services' data is, and guards it. */
export class Volumes {
  readonly binder: VolumeBinder;
  readonly moves: Moves;
  readonly #state: State;
  readonly #links: Links;

  constructor(state: State, links: Links, reconciler: Reconciler) {
    this.#state = state;
    this.#links = links;
    this.binder = new VolumeBinder(state, reconciler);
    this.moves = new Moves(state, links);
  }

  /** Why the service does not run, where its data is the cause. */
  problem(name: string): string | undefined {
    const data = dataFactsOf(this.#state, name);
    if (!data) return undefined;
    return data.writers.length === 0
      ? this.binder.obstacleOf(name)
      : dataProblem(wholeService(this.#state, name), data);
  }

  status(name: string): Stateful | undefined {
    const data = dataFactsOf(this.#state, name);
    if (!data) return undefined;
    return {
      volumes: sourcesIn(this.#state.catalogue, name),
      hosts: hostsOf(data.writers),
      movingTo: data.movingTo,
      moveFailure: this.moves.failureOf(name),
      notice: dataNotice(wholeService(this.#state, name), data),
    };
  }

  /** Refuses a revision that would write another service's volume, since Docker knows a volume by its name alone. */
  admit(service: Service): void {
    const { store, instances } = this.#state;
    const { services, volumes } = store.catalogue;
    const before = mountedIn(services.get(service.name)).filter(isWritten);
    // What is stored already stays allowed, and so does marking it as shared.
    const isNew = ({ source, access }: Volume): boolean =>
      !before.some((old) => old.source === source && (old.access === access || access === 'shared'));
    for (const { source, access } of volumesOf(service).filter(isWritten).filter(isNew)) {
      const clashes = (other: Volume): boolean => other.source === source && [access, other.access].includes('rw');
      for (const [name, entry] of services) {
        if (name === service.name || !mountedIn(entry).filter(isWritten).some(clashes)) continue;
        const remedy = 'Give each its own, or put :shared after it in both if they may write it together.';
        refuseConflict(`${name} already writes the volume ${source}.`, remedy);
      }
      for (const [name, record] of volumes) {
        if (name === service.name || hostsWith(record, source).length === 0) continue;
        if (!instances.ofService(name).some((instance) => this.#isOfForgottenRelease(instance))) continue;
        const remedy = 'Apply this again once its instance has stopped.';
        refuseConflict(`${name} may still be writing the volume ${source}.`, remedy);
      }
    }
    if (dataSourcesOf(service).length > 0 && !writersOf(store.catalogue, service.name))
      this.binder.becomesStateful(service.name);
  }

  /** Refuses an unconfirmed drain or removal of a host that has a stateful service's data. */
  checkNoneOn(host: string): void {
    const names = servicesBoundTo(this.#state.catalogue, host);
    if (names.length === 0) return;
    const remedy =
      'Move the data first with `edgetide volume move`, or confirm with --yes (stopStateful=true in the API).';
    refuseConflict(strandedText(host, names.sort()), remedy);
  }

  list(): VolumeInfo[] {
    const records = [...this.#state.catalogue.volumes].sort(([a], [b]) => (a < b ? -1 : 1));
    return records.flatMap(([service, { volumes }]) =>
      volumes.map(({ source, host }) => ({ service, source, host, inUse: this.#isInUse(service, { source, host }) })),
    );
  }

  /** Deletes the service's volumes that nothing uses. A host's path, or what a host outside the fleet has, is only forgotten. */
  removeUnused(name: string): Promise<Record<'deleted' | 'forgotten', StoredVolume[]>> {
    const { store, leadership } = this.#state;
    return store.inTurn(async () => {
      leadership.require();
      const table = store.catalogue.volumes;
      const unused = table.get(name)?.volumes.filter((volume) => !this.#isInUse(name, volume)) ?? [];
      if (unused.length === 0) {
        const remedy =
          'See `edgetide volume ls`. To delete data that is in use, delete its service and let it stop first.';
        refuseConflict(`${name} has no unused volume.`, remedy);
      }
      const deleted: StoredVolume[] = [];
      for (const volume of unused) {
        const client = isHostPath(volume.source) ? undefined : this.#links.client(volume.host);
        if (await client?.deleteVolume(volume.source)) deleted.push(volume);
        const record = table.get(name) ?? NO_RECORD;
        const left = record.volumes.filter((each) => !isDeepStrictEqual(each, volume));
        await (left.length > 0 ? table.put(name, { ...record, volumes: left }) : table.remove(name));
      }
      const shown = (some: StoredVolume[]): StoredVolume[] => some.map(({ source, host }) => ({ source, host }));
      return { deleted: shown(deleted), forgotten: shown(unused.filter((volume) => !deleted.includes(volume))) };
    });
  }

  #isInUse(owner: string, { source, host }: StoredVolume): boolean {
    const { store, instances } = this.#state;
    const { catalogue } = store;
    if (this.#state.moves.has(owner)) return true;
    if (instances.ofService(owner).some((instance) => instance.host === host && this.#isOfForgottenRelease(instance)))
      return true;
    return [...catalogue.services].some(([name, entry]) => {
      const writers = sourcesIn(catalogue, name).includes(source) ? writersOf(catalogue, name) : undefined;
      const mayBeThere = !writers?.length || hostsOf(writers).includes(host);
      return mayBeThere && mountedIn(entry).some((volume) => volume.source === source && volume.access !== 'scratch');
    });
  }

  /** Whether the instance's release is no longer stored, so that nothing says what it mounts. */
  #isOfForgottenRelease({ service, release }: Instance): boolean {
    const entry = this.#state.catalogue.services.get(service);
    return !entry || !everySpecOf(entry).some((spec) => spec.release === release);
  }
}
