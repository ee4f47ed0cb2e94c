import { isDeepStrictEqual } from 'node:util';
import type { AgentEvent } from '../../../lib/model/agent-wire.ts';
import type { RegistryAccess } from '../../../lib/model/image.ts';
import {
  type ImageList,
  type ImageReport,
  imageKey,
  MOST_IMAGES_AHEAD,
  type PullAheadStatus,
  type WantedImage,
} from '../../../lib/model/pull-ahead.ts';
import type { Catalogue } from '../../state/catalogue.ts';
import { type Holding, Holdings } from '../../state/host-images.ts';
import type { Leadership } from '../../state/leader-guard.ts';
import type { Hosts } from '../links.ts';
import { Deliveries } from './deliveries.ts';
import { hostsNamedBy, isEligible, type KnownHost, kindOf, listOf, type Wants, wantsOf } from './lists.ts';
import { Summary } from './summary.ts';

export interface PullAheadParts {
  leadership: Pick<Leadership, 'epoch'>;
  catalogue: Pick<Catalogue, 'services' | 'registries'>;
  hosts: Pick<Hosts, 'all' | 'client'>;
}

interface Kind {
  wants: Wants;
  list: ImageList;
  hosts: string[];
}

// All that changes within this time shares one list.
const ROUND_MS = 500;
const NOTHING: ImageList = { images: [], logins: [] };
const NO_ROOM: Holding = {
  state: 'failed',
  reason: `A host pulls at most ${MOST_IMAGES_AHEAD} images ahead. Set \`pullAhead: false\` in services that can wait for a pull.`,
};

/** Tells each host which images to hold. Its work follows services, hosts and logins, never instances. */
export class PullAhead {
  readonly #parts: PullAheadParts;
  readonly #deliveries: Deliveries;
  readonly #holdings = new Holdings();
  readonly #timer = setInterval(() => this.round(performance.now()), ROUND_MS).unref();
  /** Hosts that have a list, or may have. The others need not be told to hold nothing. */
  readonly #involved = new Set<string>();
  #kinds = new Map<string, Kind>();
  #lists = new Map<string, ImageList>();
  #namedHosts = new Set<string>();
  #registries: ReadonlyMap<string, RegistryAccess> = new Map();
  #stale: 'lists' | 'hosts' | undefined = 'lists';

  constructor(parts: PullAheadParts) {
    this.#parts = parts;
    this.#deliveries = new Deliveries(parts.hosts);
  }

  serviceChanged(): void {
    this.#stale = 'lists';
  }

  hostChanged(host: string, isUp: boolean): void {
    this.#stale ??= 'hosts';
    if (!isUp) this.#meet(host, []);
  }

  agentSaid(host: string, event: AgentEvent): void {
    if (event.type === 'images') this.#holdings.amend(host, event);
    if (event.type === 'snapshot') this.#meet(host, event.images ?? []);
  }

  round(now: number): void {
    const { registries } = this.#parts.catalogue;
    if (!isDeepStrictEqual(registries, this.#registries)) {
      this.#registries = new Map(registries);
      this.#stale = 'lists';
    }
    this.#refresh();
    if (this.#parts.leadership.epoch === undefined) return;
    for (const [host, list] of this.#lists) {
      if (list.images.length > 0) this.#involved.add(host);
      if (this.#involved.has(host)) this.#deliveries.offer(host, list, now);
    }
  }

  status(service: string): PullAheadStatus | undefined {
    this.#refresh();
    const summary = new Summary();
    for (const { wants, hosts } of this.#kinds.values()) {
      const key = wants.keys.get(service);
      if (key === undefined) continue;
      const holdings = this.#holdings.of(key);
      const isListed = wants.images.has(key);
      for (const host of hosts) summary.add(host, isListed ? (holdings?.get(host) ?? this.#unheard(host)) : NO_ROOM);
    }
    return summary.status();
  }

  isHeld(host: string, image: WantedImage): boolean {
    return this.#holdings.of(imageKey(image))?.get(host)?.state === 'held';
  }

  close(): void {
    clearInterval(this.#timer);
    this.#deliveries.close();
  }

  /** The agent may have restarted, and so have lost its list. */
  #meet(host: string, images: ImageReport[]): void {
    this.#holdings.replace(host, images);
    this.#deliveries.forget(host);
    if (images.length > 0) this.#involved.add(host);
    else this.#involved.delete(host);
  }

  #unheard(host: string): Holding | undefined {
    const reason = this.#deliveries.problem(host);
    return reason === undefined ? undefined : { state: 'failed', reason };
  }

  #refresh(): void {
    if (!this.#stale) return;
    if (this.#stale === 'lists') this.#namedHosts = hostsNamedBy(this.#parts.catalogue.services.values());
    const kinds = new Map<string, Kind>();
    this.#lists = new Map();
    for (const host of this.#parts.hosts.all()) {
      if (host.state === 'up') this.#lists.set(host.name, NOTHING);
      if (!isEligible(host)) continue;
      const name = kindOf(host, this.#namedHosts);
      const kind = kinds.get(name) ?? this.#renew(this.#kinds.get(name), host);
      kinds.set(name, kind);
      kind.hosts.push(host.name);
      this.#lists.set(host.name, kind.list);
    }
    this.#kinds = kinds;
    this.#stale = undefined;
  }

  /** A list that is as it was stays the same object, and so is not sent again. */
  #renew(known: Kind | undefined, host: KnownHost): Kind {
    if (known && this.#stale === 'hosts') return { ...known, hosts: [] };
    const { services, registries } = this.#parts.catalogue;
    const wants = wantsOf(host, services.values());
    const list = listOf(wants, registries);
    return { wants, list: known && isDeepStrictEqual(known.list, list) ? known.list : list, hosts: [] };
  }
}
