import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../lib/model/errors.ts';
import type { Host, HostInfo } from '../../lib/model/host.ts';
import { labelList } from '../../lib/model/host-labels.ts';
import type { RegistryAccess } from '../../lib/model/image.ts';
import { lacks, offerFor } from '../../lib/model/offer.ts';
import { type ImageList, imageKey, MOST_IMAGES_AHEAD, type PullAheadStatus } from '../../lib/model/pull-ahead.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import { accessTo, type Holding, type ServiceEntry, type State, specsOf } from '../state/index.ts';
import type { Links } from './links.ts';
import { DesiredStateSender } from './sender.ts';

type Registries = ReadonlyMap<string, RegistryAccess>;
type KnownHost = Host & { info: HostInfo };

/** What one kind of host should hold. */
interface Wants {
  list: ImageList;
  /** The keys of the images on the list. */
  listed: Set<string>;
  /** By service, the key of its image, even where the list had no room for it. */
  keys: Map<string, string>;
}

interface HostKind extends Wants {
  hosts: string[];
}

// All that changes within this time shares one list.
const ROUND_MS = 500;
// An agent that refused a list will refuse it again, until it is restarted, and then it gets the list anyway.
const RETRY_REFUSED_MS = 60_000;
// A reason can name a host's own port or path, so there could be one for each host.
const MOST_REASONS = 5;
const NOTHING: ImageList = { images: [], logins: [] };
const NO_ROOM = `A host pulls at most ${MOST_IMAGES_AHEAD} images ahead. Set \`pullAhead: false\` in services that can wait for a pull.`;

/** Tells each host which images to hold. Services, hosts and logins change that, and instances never do. */
export class PullAhead {
  readonly #state: State;
  readonly #sender: DesiredStateSender<ImageList>;
  /** Hosts that have a list, or may have. The others need not be told to hold nothing. */
  readonly #hostsWithList = new Set<string>();
  #kinds = new Map<string, HostKind>();
  #lists = new Map<string, ImageList>();
  #namedHosts = new Set<string>();
  #isRoundDue = false;
  #turn: Promise<void> = Promise.resolve();
  #stale: 'lists' | 'hosts' | undefined = 'lists';

  constructor(state: State, links: Pick<Links, 'client'>) {
    const { events } = state;
    this.#state = state;
    this.#sender = new DesiredStateSender<ImageList>(state, links, {
      refusedMs: RETRY_REFUSED_MS,
      wanted: (host) => (this.#hostsWithList.has(host) ? this.#lists.get(host) : undefined),
      send: async (client, list) => {
        // One host is served in each turn of the event loop: encoding 200 full lists at once would hold up decisions for 0.1 s.
        this.#turn = this.#turn.then(() => new Promise((resolve) => state.clock.soon(resolve)));
        await this.#turn;
        await client.call('images', list);
      },
      failed: (_host, _list, error) => `The agent did not take its list of images. ${messageOf(error)}`,
    });
    for (const change of ['service', 'rollout', 'registries'] as const) events.on(change, () => this.#changed('lists'));
    events.on('host', () => this.#changed('hosts'));
    events.on('agent', (host, event) => {
      if (event.type === 'snapshot' && event.images?.length) this.#hostsWithList.add(host);
      else if (event.type === 'snapshot') this.#hostsWithList.delete(host);
    });
  }

  /** Returns undefined if no host should hold an image of the service. */
  status(service: string): PullAheadStatus | undefined {
    this.#refresh();
    const counts = { hosts: 0, held: 0, pulling: 0, failed: 0 };
    const failing: { host: string; reason: string }[] = [];
    for (const { keys, listed, hosts } of this.#kinds.values()) {
      const key = keys.get(service);
      if (key === undefined) continue;
      const holdings = this.#state.hostImages.of(key);
      counts.hosts += hosts.length;
      for (const host of hosts) {
        const holding = listed.has(key)
          ? (holdings?.get(host) ?? failure(this.#sender.problem(host)))
          : failure(NO_ROOM);
        if (holding && holding.state !== 'waiting') counts[holding.state]++;
        if (holding?.state === 'failed') failing.push({ host, reason: holding.reason ?? 'The agent gave no reason.' });
      }
    }
    const failures = [...Map.groupBy(failing, ({ reason }) => reason)]
      .map(([reason, each]) => ({ reason, hosts: each.map(({ host }) => host).sort() }))
      .sort((a, b) => b.hosts.length - a.hosts.length);
    return counts.hosts > 0 ? { ...counts, failures: failures.slice(0, MOST_REASONS) } : undefined;
  }

  #changed(what: 'lists' | 'hosts'): void {
    if (this.#stale !== 'lists') this.#stale = what;
    if (this.#isRoundDue) return;
    this.#isRoundDue = true;
    this.#state.clock.after(ROUND_MS, () => {
      this.#isRoundDue = false;
      this.#refresh();
      for (const [host, list] of this.#lists) {
        if (list.images.length > 0) this.#hostsWithList.add(host);
        this.#sender.update(host);
      }
    });
  }

  #refresh(): void {
    if (!this.#stale) return;
    if (this.#stale === 'lists') this.#namedHosts = hostsNamedBy(this.#state.catalogue.services.values());
    const kinds = new Map<string, HostKind>();
    this.#lists = new Map();
    for (const host of this.#state.hosts.all()) {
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

  /** An unchanged list stays the same object, and so is not sent again. */
  #renew(known: HostKind | undefined, host: KnownHost): HostKind {
    if (known && this.#stale === 'hosts') return { ...known, hosts: [] };
    const { services, registries } = this.#state.catalogue;
    const { list, ...wants } = wantsOf(host, services.values(), registries);
    return { ...wants, list: known && isDeepStrictEqual(known.list, list) ? known.list : list, hosts: [] };
  }
}

function failure(reason: string | undefined): Holding | undefined {
  return reason === undefined ? undefined : { state: 'failed', reason };
}

function isEligible(host: Host): host is KnownHost {
  return host.state === 'up' && host.info !== undefined && !host.leaving && !host.draining && !host.incompatible;
}

/** The hosts that builds in use list under `hosts`, and as KEY=VALUE the labels that they ask for. */
function hostsNamedBy(services: Iterable<ServiceEntry>): Set<string> {
  const specs = [...services].flatMap(specsOf);
  return new Set(specs.flatMap(({ hosts = [], hostLabels }) => [...hosts, ...labelList(hostLabels)]));
}

/** A key of all that `whyNotOn` looks at. Hosts of one kind share a list, so a large fleet needs few. */
function kindOf(host: KnownHost, named: ReadonlySet<string>): string {
  const { runtimes, cpus, advertise } = host.info;
  const offers = runtimes.map(({ name, architecture, hardware }) => [name, architecture, hardware?.cpus ?? cpus]);
  const names = [host.name, ...labelList(host.labels)].filter((each) => named.has(each));
  return JSON.stringify([offers, advertise === undefined, names]);
}

/** Lists each service's image for such a host, or all that its goal may choose. Each image and login is listed once. */
export function wantsOf(host: KnownHost, services: Iterable<ServiceEntry>, registries: Registries): Wants {
  const wants: Wants = { list: { images: [], logins: [] }, listed: new Set(), keys: new Map() };
  const { images, logins } = wants.list;
  const entries = [...services].filter(({ service }) => service.pullAhead !== false);
  // They are sorted by name, so that a full list holds the same images after a restart.
  for (const entry of entries.sort((a, b) => (a.service.name < b.service.name ? -1 : 1))) {
    const fitting = specsOf(entry).filter((each) => whyNotOn(host, host.info, each) === undefined);
    for (const { service, runtime, image } of entry.service.goal ? fitting : fitting.slice(0, 1)) {
      if (image === undefined || lacks(offerFor(host.info, runtime), 'pull-ahead')) continue;
      const key = imageKey({ runtime, image });
      // A service's last image is pulled last, so it tells when a host has them all.
      wants.keys.set(service, key);
      if (wants.listed.has(key) || images.length === MOST_IMAGES_AHEAD) continue;
      const access = accessTo(image, registries);
      if (access && !logins.includes(access)) logins.push(access);
      images.push({ runtime, image, ...(access && { login: logins.indexOf(access) }) });
      wants.listed.add(key);
    }
  }
  return wants;
}
