import { EdgetideError } from '../../lib/model/errors.ts';
import { type Host, protocolMismatch } from '../../lib/model/host.ts';
import { sshAddressText } from '../../lib/model/ssh.ts';
import type { Table } from './catalogue.ts';
import type { HostEntry } from './entries.ts';
import type { Events } from './events.ts';

/** What a host's link knows. */
export interface LinkState extends Pick<Host, 'state' | 'info' | 'usage' | 'problem'> {
  /** False until the agent has either answered or been given up on. */
  settled: boolean;
}

/** The catalogue's hosts, each with what its link knows. */
export class HostTable {
  readonly #entries: Table<HostEntry>;
  readonly #events: Events;
  /** A round of planning asks for each host many times, so its view is kept until something in it changes. */
  readonly #links = new Map<string, { link: LinkState; entry?: HostEntry; problem?: string; view?: Host }>();

  constructor(entries: Table<HostEntry>, events: Events) {
    this.#entries = entries;
    this.#events = events;
  }

  /** Until every host has been heard from or given up on, the first to answer would get all the work. */
  get settled(): boolean {
    return this.#links.values().every(({ link }) => link.settled);
  }

  /** Whether there are hosts, and none of them is up. */
  get areAllOutOfReach(): boolean {
    return this.#links.size > 0 && this.#links.values().every(({ link }) => link.state !== 'up');
  }

  /** By name. */
  all(): Host[] {
    return [...this.#links.keys()].sort().flatMap((name) => this.get(name) ?? []);
  }

  get(name: string): Host | undefined {
    const entry = this.#entries.get(name);
    const kept = this.#links.get(name);
    if (!entry || !kept) return undefined;
    const { link, view } = kept;
    const isSameLink = view?.state === link.state && view.info === link.info && view.usage === link.usage;
    if (isSameLink && kept.entry === entry && kept.problem === link.problem) return view;
    return Object.assign(kept, { entry, problem: link.problem, view: hostOf(entry, link) }).view;
  }

  /** Refuses a name that no host has. */
  named(name: string): Host {
    const host = this.get(name);
    if (host) return host;
    throw new EdgetideError('not-found', `There is no host "${name}".`, 'List them with `edgetide host ls`.');
  }

  /** Refuses a host whose agent speaks another protocol. */
  checkCompatible(name: string): void {
    const info = this.get(name)?.info;
    const mismatch = info && protocolMismatch(name, info);
    if (mismatch) throw mismatch;
  }

  /** Takes a host's link, whenever that or its entry has changed. Without a link, the host is gone. */
  update(name: string, link: LinkState | undefined): void {
    if (link) this.#links.set(name, { link });
    else this.#links.delete(name);
    // A link that is not settled soon will be, and the event is emitted then.
    if (link?.settled !== false) this.#events.emit('host', name, this.get(name));
  }
}

export function hostOf(entry: HostEntry, link: Omit<LinkState, 'settled'>): Host {
  const { state, info, usage } = link;
  const faults = info?.runtimes.flatMap((offer) => [offer.problem ?? [], offer.warning ?? []].flat());
  const mismatch = info && protocolMismatch(entry.name, info);
  const problem = link.problem ?? mismatch?.message ?? (faults?.join(' ') || undefined);
  const { name, url, site, labels, leaving, draining } = entry;
  const lastHop = entry.ssh?.at(-1);
  return {
    name,
    url,
    site,
    labels,
    leaving,
    draining,
    ssh: lastHop && sshAddressText(lastHop),
    state,
    ...(mismatch && { incompatible: true }),
    info,
    usage,
    problem,
  };
}
