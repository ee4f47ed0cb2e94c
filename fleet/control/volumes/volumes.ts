import { isDeepStrictEqual } from 'node:util';
import { EdgetideError } from '../../../lib/model/errors.ts';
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
import type { Fleet } from '../../index.ts';
import { everySpecOf, specsOf } from '../../state/specs.ts';
import type { Standing } from '../../scheduler/service-state.ts';
import { Moves } from './move.ts';
import { hostsOf, hostsWith, mountedIn, NO_RECORD, type StoredVolume, sourcesIn, writersOf } from '../../state/volumes.ts';
import { type DataFacts, dataNotice, dataProblem } from '../../scheduler/stateful.ts';
import { Ties } from './ties.ts';

function isWritten({ access }: Volume): boolean {
  return access === 'rw' || access === 'shared';
}

/** Knows where stateful services' data is, and guards it. */
export class Volumes {
  readonly ties: Ties;
  readonly moves: Moves;
  readonly #fleet: Fleet;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.ties = new Ties(fleet);
    this.moves = new Moves(fleet);
  }

  /** Undefined unless the service is stateful. */
  facts(name: string): DataFacts | undefined {
    const { catalogue } = this.#fleet.store;
    const writers = writersOf(catalogue, name);
    if (!writers) return undefined;
    const sources = sourcesIn(catalogue, name);
    const specs = everySpecOf(this.#fleet.service(name));
    const writes = ({ release }: Instance): boolean | undefined => {
      const spec = specs.find((each) => each.release === release);
      return spec && sources.some((source) => spec.volumes?.some((bind) => bind.startsWith(`${source}:`)));
    };
    const rival = catalogue.volumes.all.get(name)?.rival;
    return { service: name, writers, rival, movingTo: this.moves.destinationOf(name), writes };
  }

  /** Why the service does not run, where its data is the cause. */
  problem(name: string): string | undefined {
    const data = this.facts(name);
    if (!data) return undefined;
    return data.writers.length === 0 ? this.ties.obstacleOf(name) : dataProblem(this.standing(name), data);
  }

  status(name: string): Stateful | undefined {
    const data = this.facts(name);
    if (!data) return undefined;
    return {
      volumes: sourcesIn(this.#fleet.store.catalogue, name),
      hosts: hostsOf(data.writers),
      movingTo: data.movingTo,
      moveFailure: this.moves.failureOf(name),
      notice: dataNotice(this.standing(name), data),
    };
  }

  /** Before a revision is stored. Docker knows a volume by its name alone, so two services could write the same one. */
  admit(service: Service): void {
    const { store, book } = this.#fleet;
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
        throw new EdgetideError('conflict', `${name} already writes the volume ${source}.`, remedy);
      }
      for (const [name, record] of volumes.all) {
        if (name === service.name || hostsWith(record, source).length === 0) continue;
        if (!book.ofService(name).some((instance) => this.#isOfForgottenRelease(instance))) continue;
        const remedy = 'Apply this again once its instance has stopped.';
        throw new EdgetideError('conflict', `${name} may still be writing the volume ${source}.`, remedy);
      }
    }
    if (dataSourcesOf(service).length > 0 && !writersOf(store.catalogue, service.name))
      this.ties.becomesStateful(service.name);
  }

  /** For a drain or a removal that its owner has not confirmed. */
  checkNoneOn(host: string): void {
    const { catalogue } = this.#fleet.store;
    const names = [...catalogue.services.keys()].filter((name) =>
      hostsOf(writersOf(catalogue, name) ?? []).includes(host),
    );
    if (names.length === 0) return;
    const remedy =
      'Move the data first with `edgetide volume move`, or confirm with --yes (stopStateful=true in the API).';
    throw new EdgetideError('conflict', strandedText(host, names.sort()), remedy);
  }

  list(): VolumeInfo[] {
    const records = [...this.#fleet.store.catalogue.volumes.all].sort(([a], [b]) => (a < b ? -1 : 1));
    return records.flatMap(([service, { volumes }]) =>
      volumes.map(({ source, host }) => ({ service, source, host, inUse: this.#isInUse(service, { source, host }) })),
    );
  }

  /** Deletes the service's volumes that nothing uses. A host's path, or what a host outside the fleet has, is only forgotten. */
  removeUnused(name: string): Promise<Record<'deleted' | 'forgotten', StoredVolume[]>> {
    const { store, hosts, leadership } = this.#fleet;
    return store.inTurn(async () => {
      leadership.require();
      const shelf = store.catalogue.volumes;
      const unused = shelf.all.get(name)?.volumes.filter((volume) => !this.#isInUse(name, volume)) ?? [];
      if (unused.length === 0) {
        const remedy =
          'See `edgetide volume ls`. To delete data that is in use, delete its service and let it stop first.';
        throw new EdgetideError('conflict', `${name} has no unused volume.`, remedy);
      }
      const deleted: StoredVolume[] = [];
      for (const volume of unused) {
        const client = isHostPath(volume.source) ? undefined : hosts.client(volume.host);
        if (await client?.deleteVolume(volume.source)) deleted.push(volume);
        const record = shelf.all.get(name) ?? NO_RECORD;
        const left = record.volumes.filter((each) => !isDeepStrictEqual(each, volume));
        await (left.length > 0 ? shelf.put(name, { ...record, volumes: left }) : shelf.delete(name));
      }
      const shown = (some: StoredVolume[]): StoredVolume[] => some.map(({ source, host }) => ({ source, host }));
      return { deleted: shown(deleted), forgotten: shown(unused.filter((volume) => !deleted.includes(volume))) };
    });
  }

  #isInUse(owner: string, { source, host }: StoredVolume): boolean {
    const { store, book } = this.#fleet;
    const { catalogue } = store;
    if (this.moves.destinationOf(owner) !== undefined) return true;
    if (book.ofService(owner).some((instance) => instance.host === host && this.#isOfForgottenRelease(instance)))
      return true;
    return [...catalogue.services].some(([name, entry]) => {
      const writers = sourcesIn(catalogue, name).includes(source) ? writersOf(catalogue, name) : undefined;
      const mayBeThere = !writers?.length || hostsOf(writers).includes(host);
      return mayBeThere && mountedIn(entry).some((volume) => volume.source === source && volume.access !== 'scratch');
    });
  }

  /** Nothing says what such an instance mounts. */
  #isOfForgottenRelease({ service, release }: Instance): boolean {
    const entry = this.#fleet.store.catalogue.services.get(service);
    return !entry || !everySpecOf(entry).some((spec) => spec.release === release);
  }

  /** The service as one instance of it, with every host. */
  standing(name: string): Standing {
    const { hosts, book } = this.#fleet;
    const specs = specsOf(this.#fleet.service(name));
    return {
      target: { count: 1 },
      warm: 0,
      specs,
      instances: book.ofService(name),
      hostNamed: (host) => hosts.get(host),
    };
  }
}
