import type { AgentEvent, AgentState } from '../../lib/model/agent-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type Host, type HostAccess, type HostInfo, hostAccessSchema } from '../../lib/model/host.ts';
import { changeLabels, type Labels, parseLabelChanges } from '../../lib/model/host-labels.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import { type SshKeyPair, sshAddressText } from '../../lib/model/ssh.ts';
import { validate } from '../../lib/model/validate.ts';
import { subnetsOverlap } from '../../lib/support/addresses.ts';
import { makeKeyPair } from '../../lib/support/ssh-keys.ts';
import type { Authority } from '../state/leader-guard.ts';
import type { Catalogue, HostEntry } from '../state/catalogue.ts';
import type { Store } from '../state/store/store.ts';
import { AgentClient } from './agent-client.ts';
import { AgentLink } from './agent-link.ts';
import { Ownership } from './ownership.ts';
import { SshTunnels } from './ssh/tunnel.ts';

export const TUNNEL_KEY = 'tunnel';

export interface HostsListener {
  knows(instance: string): boolean;
  onEvent(host: string, event: AgentEvent): void;
  /** Its state changed, it began to drain or leave, or it is gone. */
  onChange(host: string): void;
}

/** The catalogue's hosts, each with a live link. */
export class Hosts {
  readonly #catalogue: Catalogue;
  readonly #store: Store;
  readonly #listener: HostsListener;
  readonly #authority: Authority;
  readonly #ownership: Ownership;
  /** The transient hosts that this process added. */
  readonly #ownTransients = new Set<string>();
  readonly #tunnels = new SshTunnels();
  readonly #links = new Map<string, AgentLink>();

  constructor(store: Store, authority: Authority, listener: HostsListener) {
    this.#authority = authority;
    this.#store = store;
    this.#catalogue = store.catalogue;
    this.#listener = listener;
    this.#ownership = new Ownership(store, authority, this);
    for (const entry of store.catalogue.hosts.values()) this.#link(entry);
  }

  /** Until every host has been heard from or given up on, the first to answer would get all the work. */
  get settled(): boolean {
    return [...this.#links.values()].every(({ settled }) => settled);
  }

  /** Whether there are hosts, and none of them is up. */
  get areAllOutOfReach(): boolean {
    return this.#links.size > 0 && [...this.#links.values()].every(({ state }) => state !== 'up');
  }

  /** For a new leader. */
  claimAll(): void {
    for (const link of this.#links.values()) link.claim();
  }

  /** Transient hosts that went with the process that added them, or that only it can reach. */
  orphans(): string[] {
    const transients = [...this.#catalogue.hosts.values()].filter(({ transient }) => transient);
    return transients.map(({ name }) => name).filter((name) => !this.#ownTransients.has(name));
  }

  all(): Host[] {
    return [...this.#links.keys()].sort().flatMap((name) => this.get(name) ?? []);
  }

  get(name: string): Host | undefined {
    const entry = this.#catalogue.hosts.get(name);
    const link = this.#links.get(name);
    if (!entry || !link) return undefined;
    const { state, info, usage } = link;
    const faults = info?.runtimes.flatMap((offer) => [offer.problem ?? [], offer.warning ?? []].flat());
    const problem = link.problem ?? (faults?.join(' ') || undefined);
    const { url, site, labels, leaving, draining } = entry;
    return { name, url, site, labels, leaving, draining, ssh: sshTextOf(entry), state, info, usage, problem };
  }

  named(name: string): Host {
    return this.get(name) ?? refuseUnknown(name);
  }

  client(name: string): AgentClient | undefined {
    return this.#links.get(name)?.client;
  }

  /** For a host's authorized_keys. The private half never leaves the store. */
  get publicKey(): string {
    return this.#keyPair().publicKey;
  }

  /** Adding a name again replaces how it is reached. Nothing is stored unless the agent answers. */
  async add(input: unknown, { force, transient }: { force?: boolean; transient?: boolean } = {}): Promise<Host> {
    const remedy = 'Use the `edgetide host add` line that the agent prints when it starts.';
    const access = validate(hostAccessSchema, input, { name: 'The host', remedy });
    this.#electedEpoch();
    const client = this.#clientFor(access, true);
    try {
      const state = await client.state();
      return await this.#store.inTurn(() => this.#join({ ...access, transient }, state, client, force === true));
    } finally {
      client.close();
    }
  }

  async markLeaving(name: string): Promise<void> {
    await this.#amend(name, () => ({ leaving: true }));
  }

  /** Undoing a drain also calls off a removal that is still waiting. */
  async setDraining(name: string, draining: boolean): Promise<void> {
    await this.#amend(name, () => (draining ? { draining } : { draining, leaving: false }));
  }

  /** Returns all that it then has. */
  async relabel(name: string, changes: unknown): Promise<Labels> {
    const { labels } = await this.#amend(name, (entry) => ({
      labels: changeLabels(entry.labels, parseLabelChanges(changes)),
    }));
    return labels ?? {};
  }

  async move(name: string, site: string): Promise<void> {
    await this.#amend(name, () => ({ site: this.#siteField(site) }));
  }

  /** Changes which of the host's instances are spared after a restore. */
  async spare(name: string, next: (current: HostEntry['spared']) => HostEntry['spared']): Promise<void> {
    await this.#amend(name, ({ spared }) => ({ spared: next(spared) }));
  }

  /** An agent that can be reached is freed for any fleet. One that cannot joins another only with --force. */
  async forget(name: string): Promise<void> {
    const entry = this.#catalogue.hosts.get(name);
    const isOurs = entry && this.#authority.leads && this.#links.get(name)?.state === 'up';
    // It is made while the link is open, so it shares the link's SSH connection.
    const client = isOurs ? this.#clientFor(entry) : undefined;
    try {
      await this.#store.inTurn(() => this.#catalogue.deleteHost(name));
      this.stored(name, undefined);
      await client?.release().catch(() => undefined);
    } finally {
      client?.close();
    }
  }

  /** For a host that is new, changed or gone in the catalogue. `previous` is what it was. */
  stored(name: string, previous: HostEntry | undefined): void {
    const entry = this.#catalogue.hosts.get(name);
    if (!entry) {
      this.#links.get(name)?.close();
      this.#links.delete(name);
    } else if (!previous || accessOf(previous) !== accessOf(entry)) this.#link(entry);
    this.#listener.onChange(name);
    if (!entry) this.#ownership.hostRemoved(name);
  }

  close(): void {
    for (const link of this.#links.values()) link.close();
  }

  #amend(name: string, changesTo: (entry: HostEntry) => Partial<HostEntry>): Promise<HostEntry> {
    return this.#store.inTurn(async () => {
      const entry = this.#catalogue.hosts.get(name) ?? refuseUnknown(name);
      const amended = { ...entry, ...changesTo(entry) };
      await this.#catalogue.putHost(amended);
      this.#listener.onChange(name);
      return amended;
    });
  }

  /** An outranked leader may still add a host, since that is the remedy. */
  #electedEpoch(): number {
    return this.#authority.electedEpoch ?? this.#authority.require();
  }

  async #join(
    access: Omit<HostEntry, 'name' | 'leaving'> & HostAccess,
    state: AgentState,
    client: AgentClient,
    force: boolean,
  ): Promise<Host> {
    const { host: info } = state;
    const name = access.name ?? info.name;
    const earlier = this.#catalogue.hosts.get(name);
    const labels = changeLabels(earlier?.labels, access.labels);
    const site = access.site ? this.#siteField(access.site) : earlier?.site;
    this.#checkNoClash(name, info);
    if (!force) this.#checkIsOursOrFree(name, state);

    const { fleet, epoch = 0 } = state;
    const isOfThisFleet = fleet && this.#ownership.fleet ? fleet === this.#ownership.fleet : earlier !== undefined;
    const takesFleet = force && isOfThisFleet && this.#ownership.isDisplaced;
    if (takesFleet) this.#ownership.takeOverFleet(epoch);
    // An agent that names no fleet is an older one, which has only an epoch to be taken from.
    const isBound = fleet === undefined ? epoch <= this.#electedEpoch() : fleet === this.#ownership.fleet && !force;
    if (!isBound && (force || this.#authority.leads)) await client.takeOver(this.#electedEpoch());
    if (force && !this.#ownership.isDisplaced && this.#ownership.hasMetRival) this.#authority.resume();

    // A host is often drained for its upgrade, which adds it again.
    const { draining, spared = takesFleet ? { except: [] } : undefined } = this.#catalogue.hosts.get(name) ?? {};
    const entry = { ...access, name, labels, site, leaving: false, draining, spared };
    if (access.transient) this.#ownTransients.add(name);
    await this.#catalogue.putHost(entry);
    this.#link(entry).info = info;
    return { name, url: entry.url, site, labels, leaving: false, draining, ssh: sshTextOf(entry), state: 'up', info };
  }

  #checkIsOursOrFree(name: string, { fleet, instances, epoch = 0 }: AgentState): void {
    if (this.#ownership.hasMetRival) throw this.#authority.refusal();
    const remedy = 'Remove the host from its other fleet, check this one’s --data-dir, or take it over with --force.';
    const stranger = instances.find(({ id }) => !this.#listener.knows(id));
    if (stranger) {
      const problem = `${name} runs instances that this fleet did not start, such as ${stranger.id}, and they could be removed.`;
      throw new EdgetideError('conflict', problem, remedy);
    }
    if (fleet && fleet !== this.#ownership.fleet) {
      throw new EdgetideError('conflict', `${name} belongs to another fleet.`, remedy);
    }
    if (epoch > this.#electedEpoch()) {
      const problem = `${name} has obeyed the leader of another fleet, and would refuse this one’s commands.`;
      throw new EdgetideError('conflict', problem, 'Remove the host from that fleet, and take it over with --force.');
    }
  }

  #siteField(site: string): string | undefined {
    return this.#catalogue.sites.named(site) === DEFAULT_SITE ? undefined : site;
  }

  #keyPair(): SshKeyPair {
    const stored = this.#store.sshKeys.get(TUNNEL_KEY);
    if (stored) return stored;
    // With etcd the first leader makes it, for all.
    if (this.#store.mirror) this.#authority.require();
    const made = makeKeyPair();
    this.#store.writeNow(() => this.#store.sshKeys.set(TUNNEL_KEY, made));
    return made;
  }

  #clientFor(access: HostAccess, isAsked = false): AgentClient {
    const tunnel = access.ssh && this.#tunnels.to(access.ssh, this.#keyPair().privateKey, isAsked);
    try {
      return new AgentClient(access, tunnel, this.#ownership);
    } catch (error) {
      tunnel?.close();
      throw error;
    }
  }

  #checkNoClash(name: string, info: HostInfo): void {
    for (const other of this.all()) {
      const sameAgent = other.info?.agentId === info.agentId;
      if (other.name === name) {
        if (sameAgent || other.state !== 'up') continue;
        throw new EdgetideError('conflict', `Another agent is already called ${name}.`, 'Choose a name with --name.');
      }
      if (sameAgent) {
        const remedy = `To rename it, run \`edgetide host rm ${other.name}\` first.`;
        throw new EdgetideError('conflict', `That agent is already in the fleet as ${other.name}.`, remedy);
      }
      if (info.advertise !== undefined && info.advertise === other.info?.advertise) {
        const problem = `${other.name} already advertises ${info.advertise}.`;
        throw new EdgetideError('conflict', problem, 'Give each forwarded host its own address with --advertise.');
      }
      // Only its own host ever sees the address of a forwarded instance.
      if (info.advertise !== undefined || other.info?.advertise !== undefined) continue;
      for (const subnet of info.runtimes.flatMap(subnetsOf)) {
        if (!other.info?.runtimes.flatMap(subnetsOf).some((taken) => subnetsOverlap(taken, subnet))) continue;
        const problem = `Its subnet ${subnet} overlaps one of ${other.name}, so two instances could share an address.`;
        throw new EdgetideError(
          'conflict',
          problem,
          'Restart the agent with a subnet of its own, or with --network forwarded.',
        );
      }
    }
  }

  #link(entry: HostEntry): AgentLink {
    // The new client comes first, so that an SSH connection which both use stays open.
    const client = this.#clientFor(entry);
    this.#links.get(entry.name)?.close();
    const link = new AgentLink(client, {
      onEvent: (event) => {
        this.#ownership.agentSaid(entry.name, event);
        this.#listener.onEvent(entry.name, event);
      },
      onState: () => this.#listener.onChange(entry.name),
    });
    this.#links.set(entry.name, link);
    return link;
  }
}

function refuseUnknown(name: string): never {
  throw new EdgetideError('not-found', `There is no host "${name}".`, 'List them with `edgetide host ls`.');
}

/** All that a link depends on. */
function accessOf({ site, labels, leaving, draining, spared, ...access }: HostEntry): string {
  return JSON.stringify(access);
}

function sshTextOf({ ssh }: HostEntry): string | undefined {
  const last = ssh?.at(-1);
  return last && sshAddressText(last);
}
