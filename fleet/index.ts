import type { DnsSettings } from '../dns-lb/settings.ts';
import type { Client } from '../lib/client/client.ts';
import type { NameServerStatus, ServiceStatus } from '../lib/model/api-wire.ts';
import type { Decision } from '../lib/model/decision.ts';
import type { Counting } from '../lib/model/demand.ts';
import type { FleetEvent } from '../lib/model/events.ts';
import type { Host } from '../lib/model/host.ts';
import type { Instance } from '../lib/model/instance.ts';
import type { Service } from '../lib/model/service.ts';
import type { ScalingInput } from '../lib/optimizer/decide.ts';
import { SharedResources } from '../lib/support/shared-resources.ts';
import {
  type AllModules,
  type Comparisons,
  type Destination,
  LocalClient,
  openApi,
  serviceStatus,
} from './api/index.ts';
import { type InspectImage, openControl } from './control/index.ts';
import { openDemand } from './demand/index.ts';
import { type AcmeSettings, type Listen, openDns } from './dns/index.ts';
import type { Failover } from './ha/index.ts';
import { type Connect, LocalHosts, openHosts } from './hosts/index.ts';
import { type LeaderGuard, type ServiceEntry, State, type StateOptions, type Store } from './state/index.ts';

/** What a simulation replaces. */
export interface Outside extends StateOptions {
  connect?: Connect;
  listen?: Listen;
  inspectImage?: InspectImage;
}

/** Opens the modules, each on those before it. */
export function openModules(dataDir: string, outside: Outside = {}): AllModules {
  const state = new State(dataDir, outside);
  const dns = openDns(state, outside.listen);
  const hosts = openHosts(state, dns, outside.connect);
  const demand = openDemand(state, dns, hosts);
  const control = openControl(state, dns, hosts, demand, outside.inspectImage);
  const modules = { state, dns, hosts, demand, control };
  return { ...modules, ...openApi(modules) };
}

export interface FleetSettings {
  /** In seconds. */
  interval: number;
  retentionDays?: number;
  acme: AcmeSettings;
}

/** What a node may read. */
export interface FleetView {
  readonly services: ReadonlyMap<string, ServiceEntry>;
  sites(): readonly string[];
  hosts(): Host[];
  host(name: string): Host | undefined;
  instance(id: string): Instance | undefined;
  /** The service's instances as its clients find them. */
  served(service: string): Instance[];
  status(service: string): ServiceStatus;
  /** The service with its learned rate as its capacity, if it states none and has learned one. */
  rated(service: Service): Service;
  nameServers(): NameServerStatus[];
  /** The lookups in the topic's last interval. */
  lookups(topic: string): { all: number | undefined; unbacked: number };
  /** How long the service's instances have lately taken to be ready. */
  startupSeconds(service: string): number;
}

/** Where nodes read demand, and keep what they have learned from it. */
export type NodeStorage = Pick<Store, 'history' | 'boards' | 'record'>;

// A palette upgrade loads this file afresh while the fleet runs, so the key must be the same in every copy of it.
const MODULES: unique symbol = Symbol.for('edgetide.modules');

/** Returns the fleet's modules, for the API and for tests. */
export function modulesOf(fleet: Fleet): AllModules {
  return fleet[MODULES];
}

/** All that nodes hold, and that outlives a redeploy. */
function leasesOf(fleet: Fleet): { release(holder: string): void; sweep(): unknown }[] {
  const { dns, demand, problems } = fleet[MODULES];
  return [dns.nameServers, demand.outside, problems.channels, fleet.companions];
}

/** A fleet as the nodes have it. They attach to it and detach, and it outlives them. */
export class Fleet {
  readonly dataDir: string;
  readonly leadership: Pick<LeaderGuard, 'leads' | 'leader' | 'role' | 'problem' | 'status' | 'require'>;
  /** Set if the fleet is kept in etcd. */
  readonly failover: Failover | undefined;
  readonly view: FleetView;
  readonly storage: NodeStorage;
  readonly comparisons: Comparisons;
  /** Whatever a node has started that must outlive a redeploy. */
  readonly companions: SharedResources<{ close(): Promise<void> }> = new SharedResources();
  readonly [MODULES]: AllModules;

  constructor(modules: AllModules, failover?: Failover) {
    const { state, dns, demand } = modules;
    this[MODULES] = modules;
    this.failover = failover;
    this.dataDir = state.dataDir;
    this.leadership = state.leadership;
    this.storage = state.store;
    this.comparisons = modules.comparisons;
    this.view = {
      services: state.catalogue.services,
      sites: () => state.catalogue.sites.names,
      hosts: () => state.hosts.all(),
      host: (name) => state.hosts.get(name),
      instance: (id) => state.instances.get(id),
      served: (service) => state.served(service),
      status: (service) => serviceStatus(modules, service),
      rated: (service) => demand.loads.rated(service),
      nameServers: () => dns.nameServers.status(),
      lookups: (topic) => ({ all: demand.sampler.counts(topic)?.lookups, unbacked: demand.sampler.unbacked(topic) }),
      startupSeconds: demand.startupSeconds,
    };
  }

  /** In seconds. */
  get interval(): number {
    return this[MODULES].state.interval;
  }

  /** Must be called in the turn of the event loop that opens the fleet, before history is first pruned. */
  configure({ interval, retentionDays, acme }: FleetSettings): void {
    const { state, dns } = this[MODULES];
    state.interval = interval;
    state.retention.days = retentionDays;
    dns.certificates.settings = acme;
  }

  /** Has `status` also give these warnings. */
  warnOf(source: () => string[]): void {
    this[MODULES].state.warnings.push(source);
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: (event: FleetEvent) => void): () => void {
    return this[MODULES].state.subscribe(listener);
  }

  /** The API, within this process. */
  client(): Client {
    return new LocalClient(this[MODULES]);
  }

  /** Answers DNS and counts its lookups. Resolves to the port once the name server answers there. */
  listen(holder: string, settings: DnsSettings, counting?: Counting, bursts?: boolean): Promise<number> {
    return this[MODULES].dns.nameServers.claim(holder, settings, counting, bursts);
  }

  /** Resolves once every listener answers, or has failed. */
  listening(): Promise<void> {
    return this[MODULES].dns.nameServers.opened();
  }

  /** Replaces the service's lookups and connections with the holder's figures. Returns a function that takes each. */
  reportDemand(holder: string, service: string): (value: number, perSecond: boolean, lifetimeSeconds: number) => void {
    const { state, demand } = this[MODULES];
    demand.outside.claim(holder, service);
    return (value, perSecond, lifetimeSeconds) => {
      state.catalogue.service(service);
      demand.outside.report(service, { value, perSecond, expires: state.clock.monotonic() + lifetimeSeconds * 1000 });
      if (value > 0) this[MODULES].control.scaleToZero.wake(service, 'Its outside demand woke it.');
    };
  }

  /** Lets an optimizer answer bursts and late forecasts. Returns a function to call as each forecast arrives. */
  optimize(holder: string): (topic: string) => void {
    const { forecasts } = this[MODULES].demand;
    forecasts.optimizers.add(holder);
    return (topic) => forecasts.arrived(topic, holder);
  }

  /** Takes each live forecast that the optimizer gets, with the reason if it is late or cannot be used. */
  noteForecast(holder: string, topic: string, fault: string | undefined): void {
    this[MODULES].problems.noteForecast(holder, topic, fault);
  }

  /** Has the leader hand each alert to the destination, until a deploy leaves the holder out. */
  alertTo(holder: string, destination: Destination): void {
    this[MODULES].problems.alertTo(holder, destination);
  }

  scalingInput(topic: string): ScalingInput {
    return this[MODULES].control.scaling.input(topic);
  }

  /** Resolves to the decision as it was taken and planned. `isOutright` is for a count that no optimizer proposed. */
  setTarget(wanted: Decision, isOutright = false): Promise<Decision> {
    const { state, control } = this[MODULES];
    // Such a count is not undone by a wait for sleep that began before it.
    if (isOutright) state.events.emit('used', wanted.service);
    return control.scaling.setTarget(wanted);
  }

  /** Agents on this machine, for trying Edgetide out. */
  localHosts(): LocalHosts {
    return new LocalHosts(this[MODULES].state, this[MODULES].hosts.links);
  }

  /** Releases the holder's resources. They stay open until `sweep`, so that a redeployed node can take them again. */
  release(holder: string): void {
    this[MODULES].demand.forecasts.optimizers.delete(holder);
    for (const leases of leasesOf(this)) leases.release(holder);
  }

  /** Closes what the nodes of the last deploy let go of. */
  async sweep(): Promise<void> {
    await Promise.all(leasesOf(this).map((leases) => leases.sweep()));
  }

  /** Closes the fleet. Its instances keep running. */
  async close(): Promise<void> {
    const { state, dns, hosts, control, problems } = this[MODULES];
    // An alert that is on its way is noted while this orchestrator still leads.
    if (problems.channels.all().length > 0) await problems.channels.closeAll();
    if (this.failover) await this.failover.stepDown();
    state.clock.stop();
    state.leadership.close();
    state.retention.close();
    state.responses.close();
    dns.followers.stop();
    control.reconciler.close();
    control.volumes.moves.close();
    await dns.certificates.close();
    await this.companions.closeAll();
    hosts.links.close();
    await dns.followers.close();
    await this.failover?.close();
    hosts.profiler.write();
    state.store.close();
  }
}
