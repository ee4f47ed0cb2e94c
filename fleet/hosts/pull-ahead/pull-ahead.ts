import { isDeepStrictEqual } from 'node:util';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { type ImageList, MOST_IMAGES_AHEAD, type PullAheadStatus } from '../../../lib/model/pull-ahead.ts';
import type { Holding, State } from '../../state/index.ts';
import type { Links } from '../links.ts';
import { DesiredStateSender } from '../sender.ts';
import { hostsNamedBy, isEligible, type KnownHost, kindOf, listOf, type Wants, wantsOf } from './lists.ts';
import { Summary } from './summary.ts';

interface Kind {
  wants: Wants;
  list: ImageList;
  hosts: string[];
}

// All that changes within this time shares one list.
const ROUND_MS = 500;
// An agent that refused a list will refuse it again, until it is restarted, and then it gets the list anyway.
const RETRY_REFUSED_MS = 60_000;
const NOTHING: ImageList = { images: [], logins: [] };
const NO_ROOM: Holding = {
  state: 'failed',
  reason: `A host pulls at most ${MOST_IMAGES_AHEAD} images ahead. Set \`pullAhead: false\` in services that can wait for a pull.`,
};

/** Tells each host which images to hold. Its work follows services, hosts and logins, never instances. */
export class PullAhead {
  readonly #state: State;
  readonly #sender: DesiredStateSender<ImageList>;
  /** Hosts that have a list, or may have. The others need not be told to hold nothing. */
  readonly #involved = new Set<string>();
  #kinds = new Map<string, Kind>();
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
      wanted: (host) => (this.#involved.has(host) ? this.#lists.get(host) : undefined),
      send: async (client, list) => {
        // One host to a turn of the event loop: encoding 200 full lists at once would hold up decisions for 0.1 s.
        this.#turn = this.#turn.then(() => new Promise((resolve) => state.clock.soon(resolve)));
        await this.#turn;
        await client.holdImages(list);
      },
      failed: (_host, _list, error) =>
        error instanceof EdgetideError && error.kind === 'not-found'
          ? 'The agent is too old to pull ahead. Upgrade it with `edgetide host add`.'
          : `The agent did not take its list of images. ${messageOf(error)}`,
    });
    for (const change of ['service', 'rollout', 'registries'] as const) events.on(change, () => this.#changed('lists'));
    events.on('host', () => this.#changed('hosts'));
    events.on('agent', (host, event) => {
      if (event.type === 'snapshot' && event.images?.length) this.#involved.add(host);
      else if (event.type === 'snapshot') this.#involved.delete(host);
    });
  }

  status(service: string): PullAheadStatus | undefined {
    this.#refresh();
    const summary = new Summary();
    for (const { wants, hosts } of this.#kinds.values()) {
      const key = wants.keys.get(service);
      if (key === undefined) continue;
      const holdings = this.#state.hostImages.of(key);
      const isListed = wants.images.has(key);
      for (const host of hosts) summary.add(host, isListed ? (holdings?.get(host) ?? this.#unheard(host)) : NO_ROOM);
    }
    return summary.status();
  }

  #changed(what: 'lists' | 'hosts'): void {
    if (this.#stale !== 'lists') this.#stale = what;
    if (this.#isRoundDue) return;
    this.#isRoundDue = true;
    this.#state.clock.after(ROUND_MS, () => {
      this.#isRoundDue = false;
      this.#refresh();
      for (const [host, list] of this.#lists) {
        if (list.images.length > 0) this.#involved.add(host);
        this.#sender.update(host);
      }
    });
  }

  #unheard(host: string): Holding | undefined {
    const reason = this.#sender.problem(host);
    return reason === undefined ? undefined : { state: 'failed', reason };
  }

  #refresh(): void {
    if (!this.#stale) return;
    if (this.#stale === 'lists') this.#namedHosts = hostsNamedBy(this.#state.catalogue.services.values());
    const kinds = new Map<string, Kind>();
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

  /** A list that is as it was stays the same object, and so is not sent again. */
  #renew(known: Kind | undefined, host: KnownHost): Kind {
    if (known && this.#stale === 'hosts') return { ...known, hosts: [] };
    const { services, registries } = this.#state.catalogue;
    const wants = wantsOf(host, services.values());
    const list = listOf(wants, registries);
    return { wants, list: known && isDeepStrictEqual(known.list, list) ? known.list : list, hosts: [] };
  }
}
