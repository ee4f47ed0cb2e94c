import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { AgentEvent } from '../lib/model/agent-wire.ts';
import type { HostInfo } from '../lib/model/host.ts';
import { AGENT_PROTOCOL } from '../lib/model/host.ts';
import { INGRESS_FORMAT } from '../lib/model/ingress-wire.ts';
import type { Offer } from '../lib/model/offer.ts';
import type { Runtime } from '../lib/model/runtimes.ts';
import { hostAndPort, isLoopback, type Subnet } from '../lib/support/addresses.ts';
import { checkPortIsFree, listen } from '../lib/support/listen.ts';
import { packageVersion } from '../lib/support/package-version.ts';
import { type AgentApi, agentApi } from './api.ts';
import type { Controls } from './controls/controls.ts';
import { loadCertificate, loadToken } from './credentials.ts';
import { can, type Driver, type DriverContext, type OpenDriver } from './drivers/driver.ts';
import { Instances } from './instances.ts';
import { freeAddresses, isHeld } from './lifecycle.ts';
import { Forwarder, stopForwarding } from './network/forwarder.ts';
import { advertisedAddress, checkHaproxy, type NetworkSettings } from './network/settings.ts';
import { type Platform, THIS_MACHINE } from './platform.ts';
import { Puller, withPullPriority } from './pull-ahead/puller.ts';
import { Resolver } from './resolver/resolver.ts';
import { agentServer } from './server.ts';
import { AgentStore } from './state.ts';

interface HostOptions {
  name: string;
  dataDir: string;
  maxInstances: number;
  /** The one address of a forwarded host. */
  advertise?: string;
  allowShaping?: boolean;
  /** A resolv.conf to use in place of the host's own, for the outside names that instances look up. */
  resolvConf?: string;
  drivers: OpenDriver[];
  /** Why a runtime has no driver, where it was looked for. */
  misses?: ReadonlyMap<Runtime, Error>;
}

export interface AgentOptions extends HostOptions, NetworkSettings {
  address: string;
  port: number;
  platform?: Platform;
}

/** An agent without its server. */
export interface AgentCore {
  api: AgentApi;
  info: HostInfo;
  instances: Instances;
  /** Instances outlive their agent unless it is told to remove them. */
  close(options?: { removeInstances: boolean }): Promise<void>;
}

export interface Agent extends AgentCore {
  url: string;
  token: string;
  /** Of its certificate. It has one wherever the token would otherwise cross a network in the clear. */
  fingerprint?: string;
}

export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { dataDir, address, platform = THIS_MACHINE } = options;
  const attempt = { who: 'The agent', address, port: options.port, setting: '--port' };
  await checkPortIsFree(attempt);
  const advertise = await advertisedAddress(options);
  if (advertise) await checkHaproxy();

  const store = new AgentStore(dataDir, platform);
  let core: AgentCore | undefined;
  try {
    const token = loadToken(dataDir);
    const certificate = isLoopback(address) ? undefined : await loadCertificate(store);
    core = await openAgent({ ...options, advertise }, store, platform);
    const server = agentServer(core.api, token, certificate);
    const url = `${certificate ? 'https' : 'http'}://${hostAndPort(address, await listen(server, attempt))}`;
    const closeCore = core.close;
    const close: Agent['close'] = async (how) => {
      server.close().closeAllConnections();
      await closeCore(how);
      store.close();
    };
    return { ...core, url, token, fingerprint: certificate?.fingerprint, close };
  } catch (error) {
    await core?.close();
    store.close();
    throw error;
  }
}

/** Opens the drivers and adopts the instances that the store knows. The caller closes the store, after the agent. */
export async function openAgent(options: HostOptions, store: AgentStore, platform: Platform): Promise<AgentCore> {
  const { dataDir, advertise, resolvConf } = options;
  const drivers: Driver[] = [];
  // The parts are made before `instances`, through which they report.
  let instances: Instances | undefined;
  let resolver: Resolver | undefined;
  let controls: Promise<Controls> | undefined;
  const warn = (message: string): void => void instances?.emit('warning', message);
  const announce = (event: AgentEvent): void => void instances?.emit('event', event);
  const puller = new Puller(drivers, { warn, announce }, platform);
  const describe = (): HostInfo => describeHost(options, store, drivers, platform);
  const info = describe();
  const onChanged = (): void => {
    const next = describe();
    if (isDeepStrictEqual(next, info)) return;
    Object.assign(info, next);
    instances?.emit('hostChanged');
  };
  const nextAddresses = (subnet: Subnet): string[] =>
    freeAddresses(subnet, new Set(store.records().map(({ address }) => address)), store.pastUses);
  const close: AgentCore['close'] = async (how) => {
    await (await controls)?.close();
    await puller.close();
    await (how?.removeInstances ? instances?.removeAll() : instances?.releaseAll());
    await resolver?.close();
    await Promise.all(drivers.map((driver) => driver.close({ removeSpares: how?.removeInstances })));
  };

  try {
    const context: DriverContext = {
      agentId: store.agentId,
      dataDir,
      isForwarded: advertise !== undefined,
      imagesInUse: () => [...store.records().flatMap(({ spec }) => spec.image ?? []), ...puller.imagesToKeep()],
      nextAddresses,
      onEvicted: (digest) => announce({ type: 'images', changed: [], dropped: [], evicted: [digest] }),
      onChanged,
      warn,
    };
    for (const open of options.drivers) drivers.push(await open(context));
    onChanged();
    store.on('changed', (fault) => {
      if (fault) warn(fault);
      onChanged();
    });
    const folder = join(dataDir, 'haproxy');
    if (!advertise) await stopForwarding(folder, store.facts);
    const isInstance = (client: string): boolean => store.records().some(({ address }) => address === client);
    const names = new Resolver({
      store,
      drivers,
      clock: platform.clock,
      advertise,
      resolvConf,
      isInstance,
      announce,
      warn,
    });
    resolver = names;
    await names.start();
    const onWaiting = (services: string[]): void => announce({ type: 'waiting', services });
    instances = new Instances({
      store,
      drivers: drivers.map((driver) => names.serve(withPullPriority(driver, puller))),
      platform,
      forwarder: advertise ? new Forwarder({ folder, advertise, facts: store.facts, onWaiting, warn }) : undefined,
      zone: () => names.zone,
    });
    await instances.adopt(options.misses);
    for (const driver of drivers) {
      const { subnet } = driver;
      if (!subnet || !can(driver, 'keepSpares')) continue;
      const isOpen = (address: string): boolean => !isHeld(store.pastUses.get(address), platform.clock.now());
      const addresses = (): string[] => nextAddresses(subnet).filter(isOpen);
      driver.keepSpares({ addresses, resolver: () => names.settingsFor(driver) });
    }

    const parts = { info, store, drivers, instances, puller };
    const openControls = (): Promise<Controls> => {
      controls ??= import('./controls/controls.ts').then((module) => new module.Controls(parts));
      return controls;
    };
    // An agent that was killed has left its limits on the links. A failure is logged, and tried again.
    if (store.facts.get('shaping')) await (await openControls()).unshape().catch(() => undefined);
    return { api: agentApi({ ...parts, resolver, controls: openControls, platform }), info, instances, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function describeHost(options: HostOptions, store: AgentStore, drivers: Driver[], platform: Platform): HostInfo {
  const runtimes = drivers.map((driver): Offer => {
    const { problem = store.problem, warning = store.warning, ...offer } = driver.offer();
    return { ...offer, ...(problem && { problem }), ...(warning && { warning }) };
  });
  // The agent of a cluster stands for the cluster, wherever it runs.
  const cluster = runtimes.find((offer) => offer.cluster);
  return {
    agentId: store.agentId,
    name: options.name,
    protocol: AGENT_PROTOCOL,
    version: packageVersion(),
    ...platform.hardware(),
    ...(cluster && { architecture: cluster.architecture, ...cluster.hardware }),
    maxInstances: options.maxInstances,
    shaping: options.allowShaping || undefined,
    runtimes,
    advertise: options.advertise,
    fronts: options.advertise ? INGRESS_FORMAT : undefined,
  };
}
