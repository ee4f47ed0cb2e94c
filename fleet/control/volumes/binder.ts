import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../lib/model/errors.ts';
import { type Instance, isActive } from '../../../lib/model/instance.ts';
import { whyNotOn } from '../../../lib/optimizer/host-room.ts';
import { describeShortfall } from '../../../lib/optimizer/placement.ts';
import { lastDeploys } from '../../demand/index.ts';
import { type DataFacts, dataFactsOf, isOpen, placeStateful, rivalsAmong } from '../../scheduler/index.ts';
import type { State, VolumeRecord, Writer } from '../../state/index.ts';
import {
  hostsOf,
  hostsWith,
  mountedIn,
  NO_RECORD,
  sourcesIn,
  specOn,
  specsOf,
  withVolumes,
} from '../../state/index.ts';
import type { Reconciler } from '../reconciler.ts';

const RETRY_MS = 1000;

/**
 * Binds each stateful service to a host, and stores that. Nothing starts until then, so no crash loses track of data.
 */
export class VolumeBinder {
  readonly #state: State;
  readonly #reconciler: Reconciler;
  readonly #storing = new Set<string>();
  /** By service: why it could not be bound to a host. */
  readonly #obstacles = new Map<string, string>();
  /** The services that this process made stateful. Any other with no record dates from before records were kept. */
  readonly #newlyStateful = new Set<string>();

  constructor(state: State, reconciler: Reconciler) {
    this.#state = state;
    this.#reconciler = reconciler;
    reconciler.on('planned', ({ service }) => this.#review(service));
    state.events.on('service', ({ name, entry }) => {
      this.#obstacles.delete(name);
      if (!entry) this.#newlyStateful.delete(name);
    });
  }

  obstacleOf(service: string): string | undefined {
    return this.#obstacles.get(service);
  }

  /** Notes that a service which is about to be stored has not been stateful until now. */
  becomesStateful(service: string): void {
    this.#newlyStateful.add(service);
  }

  #review(name: string): void {
    const { store, leadership, clock } = this.#state;
    if (!leadership.leads || this.#storing.has(name) || this.#recordsToStore(name).size === 0) return;
    this.#storing.add(name);
    const end = (): void => {
      this.#storing.delete(name);
      this.#reconciler.plan(name);
    };
    store
      .inTurn(() => store.catalogue.volumes.putAll(this.#recordsToStore(name)))
      .then(end, (error: unknown) => {
        this.#obstacles.set(name, `Nothing starts until its host can be stored: ${messageOf(error)}`);
        clock.after(RETRY_MS, end);
      });
  }

  /** Returns the records to change: none if the stored ones are right, or if no host can take the service. */
  #recordsToStore(name: string): Map<string, VolumeRecord> {
    const { store, hosts } = this.#state;
    const data = dataFactsOf(this.#state, name);
    if (!data || data.movingTo !== undefined) return new Map();
    const sources = sourcesIn(store.catalogue, name);
    const stored = store.catalogue.volumes.get(name) ?? NO_RECORD;
    const instances = this.#state.instances.ofService(name);
    const isBound = data.writers.length > 0;
    const handedOver = isBound ? undefined : this.#handOver(name, sources, stored);
    if (handedOver) return handedOver;

    const writers = (isBound ? data.writers : this.#findWriters(data, sources, stored)).map(({ host, agentId }) => {
      // An agent that runs the service has its data, whatever ID it has been given since.
      const runsIt = instances.some((each) => each.host === host && each.state === 'ready');
      const known = (agentId === undefined || runsIt ? hosts.get(host)?.info?.agentId : undefined) ?? agentId;
      return { host, ...(known !== undefined && { agentId: known }) };
    });
    const rival = data.rival ?? (isBound ? rivalsAmong(instances, data)[0]?.host : undefined);
    if (writers.length === 0 || (isDeepStrictEqual(writers, data.writers) && rival === data.rival)) return new Map();
    return new Map([[name, { writers, volumes: withVolumes(stored.volumes, sources, hostsOf(writers)), rival }]]);
  }

  /** A service takes over the volumes of one that has been deleted or no longer mounts them, as after a renaming. */
  #handOver(name: string, sources: readonly string[], own: VolumeRecord): Map<string, VolumeRecord> | undefined {
    const { catalogue } = this.#state.store;
    const wanted = sources.filter((source) => hostsWith(own, source).length === 0);
    for (const [donor, record] of catalogue.volumes) {
      const isFree = (source: string): boolean =>
        !mountedIn(catalogue.services.get(donor)).some((volume) => volume.source === source);
      const given = record.volumes.filter(({ source }) => donor !== name && wanted.includes(source) && isFree(source));
      if (given.length === 0) continue;
      const writers = own.volumes.length > 0 ? own.writers : record.writers.slice(0, 1);
      return new Map([
        [donor, { ...record, volumes: record.volumes.filter((volume) => !given.includes(volume)) }],
        [name, { writers, volumes: [...own.volumes, ...given] }],
      ]);
    }
    return undefined;
  }

  /** Finds the hosts that have the service's data, by the best evidence first, or else a host with room. */
  #findWriters(data: DataFacts, sources: readonly string[], stored: VolumeRecord): readonly Writer[] {
    const { service: name } = data;
    const recorded = [...new Set(sources.flatMap((source) => hostsWith(stored, source)))];
    if (recorded.length > 0 && recorded.every((host) => hostsOf(stored.writers).includes(host))) return stored.writers;
    if (recorded.length === 1) return recorded.map((host) => ({ host }));
    if (recorded.length > 1) {
      const remedy = `Bring them together with \`edgetide volume move ${name} HOST\`.`;
      this.#obstacles.set(name, `Its volumes are on different hosts, ${recorded.join(' and ')}. ${remedy}`);
      return [];
    }

    const instances = this.#state.instances.ofService(name).sort((a, b) => b.createdAt - a.createdAt);
    const writing = instances.filter((instance) => isActive(instance) && data.writes(instance));
    if (writing.length > 0) return writing.map(({ host }) => ({ host }));
    const { host } = instances.find(data.writes) ?? this.#lastStart(name, instances, stored) ?? {};
    if (host !== undefined) return [{ host }];

    const placement = placeStateful(this.#state, name, this.#state.clock.monotonic());
    this.#obstacles.set(name, describeShortfall(placement) ?? '');
    return placement.add.map((each) => ({ host: each }));
  }

  /** A service from before there were records has its data where it last ran. Any other only prefers that host. */
  #lastStart(name: string, instances: readonly Instance[], stored: VolumeRecord): { host: string } | undefined {
    const { hosts } = this.#state;
    const specs = specsOf(this.#state.catalogue.service(name));
    const hasData = stored === NO_RECORD && !this.#newlyStateful.has(name);
    const starts = [...instances, ...lastDeploys(this.#state, name, this.#state.catalogue.sites.names.length)];
    if (hasData) return starts[0];
    return starts.find((start) => {
      const host = hosts.get(start.host);
      const spec = specOn(host, specs);
      return isOpen(host) && host.state === 'up' && host.info && spec && whyNotOn(host, host.info, spec) === undefined;
    });
  }
}
