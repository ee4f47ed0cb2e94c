import type { AgentState } from '../../lib/model/agent-wire.ts';
import { refuseConflict } from '../../lib/model/errors.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type Host, type HostAccess, type HostInfo, hostAccessSchema } from '../../lib/model/host.ts';
import { changeLabels, type Labels, parseLabelChanges } from '../../lib/model/host-labels.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import type { SshKeyPair } from '../../lib/model/ssh.ts';
import { validate } from '../../lib/model/validate.ts';
import { subnetsOverlap } from '../../lib/support/addresses.ts';
import { makeKeyPair } from '../../lib/support/ssh-keys.ts';
import { type HostEntry, hostOf, type State } from '../state/index.ts';
import { AgentClient, type Sender } from './agent-client.ts';
import { USE_PRINTED_LINE } from './agent-http.ts';
import { AgentLink } from './agent-link.ts';
import { Ownership } from './ownership.ts';
import { SshTunnels } from './ssh-tunnels.ts';

export const TUNNEL_KEY = 'tunnel';

/** Makes the client of one agent. */
export type Connect = (access: HostAccess, sender: Sender) => AgentClient;

type NewHost = HostAccess & Pick<HostEntry, 'transient'>;

/** Keeps a live link to each of the catalogue's hosts, and adds, changes and removes hosts. */
export class Links {
  readonly #state: State;
  readonly #connect: Connect | undefined;
  readonly #ownership: Ownership;
  /** The transient hosts that this process added. */
  readonly #ownTransients = new Set<string>();
  /** By host that is being added, what its agent has just said of itself. */
  readonly #joining = new Map<string, HostInfo>();
  readonly #tunnels = new SshTunnels();
  readonly #links = new Map<string, AgentLink>();

  constructor(state: State, connect?: Connect) {
    const { catalogue, leadership, events } = state;
    this.#state = state;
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

  /** Opens every stream again, which tells the agents of this orchestrator's epoch. */
  claimAll(): void {
    for (const link of this.#links.values()) link.claim();
  }

  client(name: string): AgentClient | undefined {
    return this.#links.get(name)?.client;
  }

  /** The key that a host's authorized_keys needs. Its private half never leaves the store. */
  get publicKey(): string {
    return this.#keyPair().publicKey;
  }

  /** Adding a name again replaces how it is reached. Nothing is stored unless the agent answers. */
  async add(input: unknown, { force, transient }: { force?: boolean; transient?: boolean } = {}): Promise<Host> {
    const access = validate(hostAccessSchema, input, { name: 'The host', remedy: USE_PRINTED_LINE });
    this.#electedEpoch();
    const client = this.#clientFor(access, true);
    try {
      const state = await client.state();
      return await this.#state.store.inTurn(() => this.#join({ ...access, transient }, state, client, force === true));
    } finally {
      client.close();
    }
  }

  /** `isForced` says that the host will be forgotten at once, whatever runs there. */
  async markLeaving(name: string, isForced = false): Promise<void> {
    if (!isForced) this.#checkCanEmpty(name);
    await this.#amend(name, () => ({ leaving: true }));
  }

  /** Undoing a drain also calls off a removal that is still waiting. */
  async setDraining(name: string, draining: boolean): Promise<void> {
    if (draining) this.#checkCanEmpty(name);
    await this.#amend(name, () => (draining ? { draining } : { draining, leaving: false }));
  }

  /** Resolves to all the labels that the host then has. */
  async relabel(name: string, changes: unknown): Promise<Labels> {
    const entry = await this.#amend(name, ({ labels }) => ({
      labels: changeLabels(labels, parseLabelChanges(changes)),
    }));
    return entry.labels ?? {};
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
    const { store, catalogue, hosts, leadership } = this.#state;
    const [entry, host] = [catalogue.hosts.get(name), hosts.get(name)];
    const canRelease = entry && leadership.leads && host?.state === 'up' && !host.incompatible;
    // The client is made while the link is open, so that it shares the link's SSH connection.
    const client = canRelease ? this.#clientFor(entry) : undefined;
    try {
      await store.inTurn(() => catalogue.hosts.remove(name));
      await client?.call('release').catch(() => undefined);
    } finally {
      client?.close();
    }
  }

  close(): void {
    for (const link of this.#links.values()) link.close();
  }

  #entryChanged(name: string, previous: HostEntry | undefined): void {
    const entry = this.#state.catalogue.hosts.get(name);
    if (!entry) {
      this.#links.get(name)?.close();
      this.#links.delete(name);
    } else if (!previous || this.#joining.has(name) || accessOf(previous) !== accessOf(entry)) {
      this.#link(entry).info = this.#joining.get(name);
    }
    this.#state.hosts.update(name, this.#links.get(name));
  }

  /** Forgets the hosts that have left, and the transient ones of other processes, which only those could reach. */
  #tidy(): void {
    for (const { name, transient } of [...this.#state.catalogue.hosts.values()]) {
      if (transient && !this.#ownTransients.has(name)) this.#forgetAsLeader(name);
      else this.#forgetIfLeft(name);
    }
  }

  #forgetIfLeft(name: string): void {
    const { catalogue, instances } = this.#state;
    if (catalogue.hosts.get(name)?.leaving && instances.onHost(name).length === 0) this.#forgetAsLeader(name);
  }

  #forgetAsLeader(name: string): void {
    if (this.#state.leadership.leads) this.forget(name).catch(this.#state.events.fault);
  }

  /** A host that gets no commands would never become empty. */
  #checkCanEmpty(name: string): void {
    if (this.#state.instances.onHost(name).length > 0) this.#state.hosts.checkCompatible(name);
  }

  #amend(name: string, changesTo: (entry: HostEntry) => Partial<HostEntry>): Promise<HostEntry> {
    return this.#state.store.inTurn(async () => {
      const entry = this.#state.catalogue.hosts.get(this.#state.hosts.named(name).name) as HostEntry;
      const amended = { ...entry, ...changesTo(entry) };
      await this.#state.catalogue.putHost(amended);
      return amended;
    });
  }

  /** An outranked leader may still add a host, since that is the remedy. */
  #electedEpoch(): number {
    return this.#state.leadership.electedEpoch ?? this.#state.leadership.require();
  }

  async #join(access: NewHost, state: AgentState, client: AgentClient, force: boolean): Promise<Host> {
    const { catalogue, leadership } = this.#state;
    const { host: info } = state;
    const name = access.name ?? info.name;
    const earlier = catalogue.hosts.get(name);
    const labels = changeLabels(earlier?.labels, access.labels);
    const site = access.site ? this.#siteField(access.site) : earlier?.site;
    for (const other of this.#state.hosts.all()) checkNoClash(name, info, other);
    if (!force) this.#checkIsOursOrFree(name, state);

    const { fleet, epoch = 0 } = state;
    const isOfThisFleet = fleet && this.#ownership.fleet ? fleet === this.#ownership.fleet : earlier !== undefined;
    const takesFleet = force && isOfThisFleet && this.#ownership.isDisplaced;
    if (takesFleet) this.#ownership.takeOverFleet(epoch);
    // An agent of protocol 1 names no fleet, so only its epoch can stand in the way.
    const isBound = fleet === undefined ? epoch <= this.#electedEpoch() : fleet === this.#ownership.fleet && !force;
    if (!isBound && (force || leadership.leads)) await client.call('takeOver', { epoch: this.#electedEpoch() });
    if (force && !this.#ownership.isDisplaced && this.#ownership.hasMetRival) leadership.resume();

    // A drain outlasts an upgrade, which adds the host again.
    const { draining, spared = takesFleet ? { except: [] } : undefined } = catalogue.hosts.get(name) ?? {};
    const entry = { ...access, name, labels, site, leaving: false, draining, spared };
    if (access.transient) this.#ownTransients.add(name);
    this.#joining.set(name, info);
    await catalogue.putHost(entry).finally(() => this.#joining.delete(name));
    return hostOf(entry, { state: 'up', info });
  }

  #checkIsOursOrFree(name: string, { fleet, instances, epoch = 0 }: AgentState): void {
    if (this.#ownership.hasMetRival) throw this.#state.leadership.refusal();
    const remedy = 'Remove the host from its other fleet, check this one’s --data-dir, or take it over with --force.';
    const stranger = instances.find(({ id }) => !this.#state.instances.get(id))?.id;
    const strangers = `${name} runs instances that this fleet did not start, such as ${stranger}`;
    if (stranger) refuseConflict(`${strangers}, and they could be removed.`, remedy);
    if (fleet && fleet !== this.#ownership.fleet) refuseConflict(`${name} belongs to another fleet.`, remedy);
    if (epoch <= this.#electedEpoch()) return;
    const problem = `${name} has obeyed the leader of another fleet, and would refuse this one’s commands.`;
    refuseConflict(problem, 'Remove the host from that fleet, and take it over with --force.');
  }

  #siteField(site: string): string | undefined {
    return this.#state.catalogue.sites.named(site) === DEFAULT_SITE ? undefined : site;
  }

  #keyPair(): SshKeyPair {
    const { store, leadership } = this.#state;
    const stored = store.sshKeys.get(TUNNEL_KEY);
    if (stored) return stored;
    // With etcd, the first leader makes the key for every orchestrator.
    if (store.mirror) leadership.require();
    const made = makeKeyPair();
    store.writeNow(() => store.sshKeys.set(TUNNEL_KEY, made));
    return made;
  }

  #clientFor(access: HostAccess, isByOwner = false): AgentClient {
    if (this.#connect) return this.#connect(access, this.#ownership);
    const tunnel = access.ssh && this.#tunnels.to(access.ssh, this.#keyPair().privateKey, isByOwner);
    return new AgentClient(access, tunnel, this.#ownership);
  }

  #link(entry: HostEntry): AgentLink {
    // The new client comes first, so that an SSH connection which both use stays open.
    const client = this.#clientFor(entry);
    this.#links.get(entry.name)?.close();
    const link: AgentLink = new AgentLink(client, this.#state.clock, {
      onEvent: (event) => {
        this.#ownership.agentSaid(entry.name, event);
        this.#state.agentSaid(entry.name, event);
      },
      onState: () => this.#state.hosts.update(entry.name, link),
    });
    this.#links.set(entry.name, link);
    return link;
  }
}

/** Refuses a new host that shares its name, its agent or an address with `other`. */
function checkNoClash(name: string, info: HostInfo, other: Host): void {
  const isSameAgent = other.info?.agentId === info.agentId;
  if (other.name === name) {
    if (isSameAgent || other.state !== 'up') return;
    refuseConflict(`Another agent is already called ${name}.`, 'Choose a name with --name.');
  }
  if (isSameAgent) {
    const remedy = `To rename it, run \`edgetide host rm ${other.name}\` first.`;
    refuseConflict(`That agent is already in the fleet as ${other.name}.`, remedy);
  }
  if (info.advertise !== undefined && info.advertise === other.info?.advertise) {
    const remedy = 'Give each forwarded host its own address with --advertise.';
    refuseConflict(`${other.name} already advertises ${info.advertise}.`, remedy);
  }
  // Only its own host ever sees the address of a forwarded instance.
  if (info.advertise !== undefined || other.info?.advertise !== undefined) return;
  const taken = other.info?.runtimes.flatMap(subnetsOf) ?? [];
  const subnet = info.runtimes.flatMap(subnetsOf).find((own) => taken.some((each) => subnetsOverlap(each, own)));
  if (!subnet) return;
  const problem = `Its subnet ${subnet} overlaps one of ${other.name}, so two instances could share an address.`;
  refuseConflict(problem, 'Restart the agent with a subnet of its own, or with --network forwarded.');
}

/** The fields of an entry that its link depends on. */
function accessOf({ site, labels, leaving, draining, spared, ...access }: HostEntry): string {
  return JSON.stringify(access);
}
