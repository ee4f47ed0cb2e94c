import { isDeepStrictEqual } from 'node:util';
import { EdgetideError, messageOf } from '../../model/errors.ts';
import { type Instance, isActive } from '../../model/instance.ts';
import type { Service } from '../../model/service.ts';
import { dataSourcesOf, type Stateful, strandedText, type VolumeInfo, volumesOf } from '../../model/volume.ts';
import { isHostPath } from '../../model/volume-wire.ts';
import { whyNotOn } from '../../optimizer/host-room.ts';
import { describeShortfall, place } from '../../optimizer/placement.ts';
import type { Fleet } from '../fleet.ts';
import { everySpecOf, specOn, specsOf } from '../instance-spec.ts';
import type { Standing } from '../roles.ts';
import { Moves } from './move.ts';
import {
  hostsOf,
  isCurrent,
  type StoredVolume,
  sourcesIn,
  type VolumeRecord,
  type Writer,
  withVolumes,
  writersOf,
} from './record.ts';
import { type DataFacts, dataNotice, dataProblem } from './standings.ts';

const RETRY_MS = 1000;

/** Ties each stateful service to the host that has its data, and guards that data. */
export class Volumes {
  readonly moves: Moves;
  readonly #fleet: Fleet;
  readonly #storing = new Set<string>();
  /** By service: why it could not be tied to a host. */
  readonly #untied = new Map<string, string>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.moves = new Moves(fleet);
  }

  /** Undefined unless the service is stateful. */
  facts(name: string): DataFacts | undefined {
    const { catalogue } = this.#fleet.store;
    const writers = writersOf(catalogue, name);
    if (!writers) return undefined;
    const sources = sourcesIn(catalogue, name);
    const specs = everySpecOf(this.#fleet.service(name));
    const mayWrite = ({ release }: Instance): boolean => {
      const spec = specs.find((each) => each.release === release);
      return !spec || sources.some((source) => spec.volumes?.some((bind) => bind.startsWith(`${source}:`)));
    };
    return { service: name, writers, movingTo: this.moves.destinationOf(name), mayWrite };
  }

  /** Before each plan. Nothing starts until its host is stored, so no crash can lose track of the data. */
  review(name: string): void {
    const data = this.facts(name);
    if (!data) this.#untied.delete(name);
    const { store, leadership, reconciler } = this.#fleet;
    if (!data || !leadership.leads || this.#storing.has(name) || !this.#recordToStore(name)) return;
    this.#storing.add(name);
    const end = (): void => {
      this.#storing.delete(name);
      reconciler.schedule(name);
    };
    store
      .inTurn(async () => {
        const record = this.#recordToStore(name);
        if (record) await store.catalogue.volumes.put(name, record);
      })
      .then(end, (error: unknown) => {
        this.#untied.set(name, `Nothing starts until its host can be stored: ${messageOf(error)}`);
        setTimeout(end, RETRY_MS).unref();
      });
  }

  /** Why the service does not run, where its data is the cause. */
  problem(name: string): string | undefined {
    const data = this.facts(name);
    if (!data) return undefined;
    return data.writers.length === 0 ? this.#untied.get(name) : dataProblem(this.#standing(name), data);
  }

  status(name: string): Stateful | undefined {
    const data = this.facts(name);
    if (!data) return undefined;
    return {
      volumes: sourcesIn(this.#fleet.store.catalogue, name),
      hosts: hostsOf(data.writers),
      movingTo: data.movingTo,
      moveFailure: this.moves.failureOf(name),
      notice: dataNotice(this.#standing(name), data),
    };
  }

  /** Docker knows a volume by its name alone, so two services that name it would write the same one. */
  checkNoOtherWriter(service: Service): void {
    const { store, book } = this.#fleet;
    const { services, volumes } = store.catalogue;
    const written = (each: Service | undefined): string[] =>
      (each ? volumesOf(each) : []).flatMap(({ source, access }) =>
        access === 'rw' || access === 'shared' ? source : [],
      );
    const before = written(services.get(service.name)?.service);
    for (const source of written(service).filter((each) => !before.includes(each))) {
      const isExclusive = dataSourcesOf(service).includes(source);
      for (const [name, { service: other }] of services) {
        if (name === service.name || !(isExclusive ? written(other) : dataSourcesOf(other)).includes(source)) continue;
        const remedy = 'Give each its own, or put :shared after it in both if they may write it together.';
        throw new EdgetideError('conflict', `${name} already writes the volume ${source}.`, remedy);
      }
      for (const [name, record] of volumes.all) {
        if (name === service.name || !isCurrent(record, source)) continue;
        if (!book.ofService(name).some((instance) => this.#stillWrites(instance))) continue;
        const remedy = 'Apply this again once its instance has stopped.';
        throw new EdgetideError('conflict', `${name} may still be writing the volume ${source}.`, remedy);
      }
    }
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
      volumes.map((volume) => ({ service, ...volume, inUse: this.#isInUse(service, volume) })),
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
        const { writers = [], volumes = [] } = shelf.all.get(name) ?? {};
        const left = volumes.filter((each) => !isDeepStrictEqual(each, volume));
        await (left.length > 0 ? shelf.put(name, { writers, volumes: left }) : shelf.delete(name));
      }
      return { deleted, forgotten: unused.filter((volume) => !deleted.includes(volume)) };
    });
  }

  #isInUse(owner: string, { source, host }: StoredVolume): boolean {
    const { store, book } = this.#fleet;
    const { catalogue } = store;
    if (this.moves.destinationOf(owner) !== undefined) return true;
    if (book.ofService(owner).some((instance) => instance.host === host && this.#stillWrites(instance))) return true;
    return [...catalogue.services].some(([name, { service, rollout }]) => {
      const mounted = [service, ...(rollout?.base ? [rollout.base.service] : [])].flatMap(volumesOf);
      const writers = sourcesIn(catalogue, name).includes(source) ? writersOf(catalogue, name) : undefined;
      const mayBeThere = !writers?.length || hostsOf(writers).includes(host);
      return mayBeThere && mounted.some((volume) => volume.source === source && volume.access !== 'scratch');
    });
  }

  /** Whether it is of a release that is no longer stored, so that nothing says what it mounts. */
  #stillWrites({ service, release }: Instance): boolean {
    const entry = this.#fleet.store.catalogue.services.get(service);
    return !entry || !everySpecOf(entry).some((spec) => spec.release === release);
  }

  #standing(name: string): Standing {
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

  /** Undefined if the stored one is right, or if no host can take the service. */
  #recordToStore(name: string): VolumeRecord | undefined {
    const { store, hosts, book } = this.#fleet;
    const data = this.facts(name);
    if (!data || data.movingTo !== undefined) return undefined;
    const stored = store.catalogue.volumes.all.get(name);
    const found = data.writers.length > 0 ? data.writers : this.#findWriters(data);
    const writers = found.map(({ host, agentId }) => {
      // An agent that runs the service has its data, whatever ID it has been given since.
      const runsIt = book.ofService(name).some((each) => each.host === host && each.state === 'ready');
      const known = (agentId === undefined || runsIt ? hosts.get(host)?.info?.agentId : undefined) ?? agentId;
      return { host, ...(known !== undefined && { agentId: known }) };
    });
    if (writers.length === 0 || isDeepStrictEqual(writers, data.writers)) return undefined;
    return { writers, volumes: withVolumes(stored?.volumes ?? [], sourcesIn(store.catalogue, name), hostsOf(writers)) };
  }

  /** Where its data may already be, from the best evidence down. Failing all of it, where there is room. */
  #findWriters({ service: name, mayWrite }: DataFacts): readonly Writer[] {
    const { store, book, hosts, planner } = this.#fleet;
    const { catalogue, history } = store;
    const sources = sourcesIn(catalogue, name);
    const hasData = (record: VolumeRecord | undefined): boolean =>
      record !== undefined && sources.some((source) => isCurrent(record, source));
    const own = catalogue.volumes.all.get(name);
    if (own && hasData(own)) return own.writers;

    const instances = book.ofService(name).sort((a, b) => b.createdAt - a.createdAt);
    const writing = instances.filter((instance) => isActive(instance) && mayWrite(instance));
    if (writing.length > 0) return writing.map(({ host }) => ({ host }));
    // A service that has been renamed, or has taken over another's volume.
    const [, inherited] = [...catalogue.volumes.all].find(([, record]) => hasData(record)) ?? [];
    if (inherited) return inherited.writers.slice(0, 1);
    const stopped = instances.find(mayWrite);
    if (stopped) return [{ host: stopped.host }];

    const specs = specsOf(this.#fleet.service(name));
    const fits = ({ host: asked }: { host: string }): boolean => {
      const host = hosts.get(asked);
      const spec = specOn(host, specs);
      return !!host && !!spec && (!host.info || whyNotOn(host, host.info, spec) === undefined);
    };
    const lastStarts = catalogue.sites.names.flatMap((site) => history.deploys({ service: name, site }, 1));
    const isOpen = ({ host }: Instance): boolean => hosts.get(host)?.state === 'up' && !hosts.get(host)?.draining;
    const last = (instances.length > 0 ? instances.filter(isOpen) : lastStarts.sort((a, b) => b.time - a.time)).find(
      fits,
    );
    if (last) return [{ host: last.host }];

    const placement = place({ count: 1 }, planner.candidatesAt(name, { ...this.#standing(name), instances: [] }));
    this.#untied.set(name, describeShortfall(placement) ?? '');
    return placement.add.map((host) => ({ host }));
  }
}
