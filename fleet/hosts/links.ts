import type { AgentState } from '../../lib/model/agent-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type Host, type HostAccess, type HostInfo, hostAccessSchema } from '../../lib/model/host.ts';
import { changeLabels, type Labels, parseLabelChanges } from '../../lib/model/host-labels.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import type { SshKeyPair } from '../../lib/model/ssh.ts';
import { validate } from '../../lib/model/validate.ts';
import { subnetsOverlap } from '../../lib/support/addresses.ts';
import { makeKeyPair } from '../../lib/support/ssh-keys.ts';
import type { Catalogue, HostEntry, LeaderGuard, State, Store } from '../state/index.ts';
import { hostOf } from '../state/index.ts';
import type { Sender } from './agent-client.ts';
import { AgentClient } from './agent-client.ts';
import type { LinkListener } from './agent-link.ts';
import { AgentLink } from './agent-link.ts';
import { Ownership } from './ownership.ts';
import { SshTunnels } from './ssh/tunnel.ts';

export const TUNNEL_KEY = 'tunnel';

/** Makes the client of one agent. */
export type Connect = (access: HostAccess, sender: Sender) => AgentClient;

/** Keeps a live link to each of the catalogue's hosts, and adds, changes and removes hosts. */
export class Links {
  readonly #catalogue: Catalogue;
  readonly #state: State;
  readonly #store: Store;
  readonly #connect: Connect | undefined;
  readonly #leadership: LeaderGuard;
  readonly #ownership: Ownership;
  /** The transient hosts that this process added. */
  readonly #ownTransients = new Set<string>();
  /** By host that is being added, what its agent has just said of itself. */
  readonly #joining = new Map<string, HostInfo>();
  readonly #tunnels = new SshTunnels();
  readonly #links = new Map<string, AgentLink>();

  constructor(state: State, connect?: Connect) {
    const { store, catalogue, leadership, events } = state;
    this.#state = state;
    this.#leadership = leadership;
    this.#store = store;
    this.#catalogue = catalogue;
    this.#connect = connect;
    this.#ownership = new Ownership(state, this);
    for (const entry of catalogue.hosts.values()) state.hosts.update(entry.name, this.#link(entry));
    events.on('hostEntry', (name, previous) => this.#entryChanged(name, previous));
    events.on('host', (name) => this.#forgetIfLeft(name));
    events.on('instance', ({ host }, _before, after) => !after && this.#forgetIfLeft(host));
    events.on('term', () => {
      // Nothing is planned until the fresh snapshots are in.
      if (leadership.leads) this.claimAll();
      this.#tidy();
    });
    this.#tidy();
  }

  /** For a new leader. */
  claimAll(): void {
    for (const link of this.#links.values()) link.claim();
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
    const isOurs = entry && this.#leadership.leads && this.#links.get(name)?.state === 'up';
    // It is made while the link is open, so it shares the link's SSH connection.
    const client = isOurs ? this.#clientFor(entry) : undefined;
    try {
      await this.#store.inTurn(() => this.#catalogue.hosts.remove(name));

      await client?.release().catch(() => undefined);
    } finally {
      client?.close();
    }
  }

  close(): void {
    for (const link of this.#links.values()) link.close();
  }

  #entryChanged(name: string, previous: HostEntry | undefined): void {
    const entry = this.#catalogue.hosts.get(name);
    if (!entry) {
      this.#links.get(name)?.close();
      this.#links.delete(name);
    } else if (!previous || this.#joining.has(name) || accessOf(previous) !== accessOf(entry)) {
      this.#link(entry).info = this.#joining.get(name);
    }
    this.#state.hosts.update(name, this.#links.get(name));
  }

  /** Forgets the hosts that have left, and the transient ones that went with another process or that only it can reach. */
  #tidy(): void {
    for (const { name, transient } of [...this.#catalogue.hosts.values()]) {
      if (transient && !this.#ownTransients.has(name)) this.#forgetAsLeader(name);
      else this.#forgetIfLeft(name);
    }
  }

  #forgetIfLeft(name: string): void {
    if (this.#catalogue.hosts.get(name)?.leaving && this.#state.instances.onHost(name).length === 0)
      this.#forgetAsLeader(name);
  }

  #forgetAsLeader(name: string): void {
    if (this.#leadership.leads) this.forget(name).catch(this.#state.events.fault);
  }

  #amend(name: string, changesTo: (entry: HostEntry) => Partial<HostEntry>): Promise<HostEntry> {
    return this.#store.inTurn(async () => {
      const entry = this.#catalogue.hosts.get(this.#state.hosts.named(name).name) as HostEntry;
      const amended = { ...entry, ...changesTo(entry) };
      await this.#catalogue.putHost(amended);
      return amended;
    });
  }

  /** An outranked leader may still add a host, since that is the remedy. */
  #electedEpoch(): number {
    return this.#leadership.electedEpoch ?? this.#leadership.require();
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
    if (!isBound && (force || this.#leadership.leads)) await client.takeOver(this.#electedEpoch());
    if (force && !this.#ownership.isDisplaced && this.#ownership.hasMetRival) this.#leadership.resume();

    // A host is often drained for its upgrade, which adds it again.
    const { draining, spared = takesFleet ? { except: [] } : undefined } = this.#catalogue.hosts.get(name) ?? {};
    const entry = { ...access, name, labels, site, leaving: false, draining, spared };
    if (access.transient) this.#ownTransients.add(name);
    this.#joining.set(name, info);
    await this.#catalogue.putHost(entry).finally(() => this.#joining.delete(name));
    return hostOf(entry, { state: 'up', info });
  }

  #checkIsOursOrFree(name: string, { fleet, instances, epoch = 0 }: AgentState): void {
    if (this.#ownership.hasMetRival) throw this.#leadership.refusal();
    const remedy = 'Remove the host from its other fleet, check this one’s --data-dir, or take it over with --force.';
    const stranger = instances.find(({ id }) => !this.#state.instances.get(id));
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
    if (this.#store.mirror) this.#leadership.require();
    const made = makeKeyPair();
    this.#store.writeNow(() => this.#store.sshKeys.set(TUNNEL_KEY, made));
    return made;
  }

  #clientFor(access: HostAccess, isAsked = false): AgentClient {
    if (this.#connect) return this.#connect(access, this.#ownership);
    const tunnel = access.ssh && this.#tunnels.to(access.ssh, this.#keyPair().privateKey, isAsked);
    try {
      return new AgentClient(access, tunnel, this.#ownership);
    } catch (error) {
      tunnel?.close();
      throw error;
    }
  }

  #checkNoClash(name: string, info: HostInfo): void {
    for (const other of this.#state.hosts.all()) {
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
    const listener: LinkListener = {
      onEvent: (event) => {
        this.#ownership.agentSaid(entry.name, event);
        this.#state.agentSaid(entry.name, event);
      },
      onState: () => this.#state.hosts.update(entry.name, link),
    };
    const link: AgentLink = new AgentLink(client, listener, this.#state.clock);
    this.#links.set(entry.name, link);
    return link;
  }
}

/** All that a link depends on. */
function accessOf({ site, labels, leaving, draining, spared, ...access }: HostEntry): string {
  return JSON.stringify(access);
}
