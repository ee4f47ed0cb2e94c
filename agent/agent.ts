import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { availableParallelism, machine, totalmem } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { FRONTS_FORMAT } from '../lib/model/front-wire.ts';
import type { HostInfo } from '../lib/model/host.ts';
import { ociArchitecture } from '../lib/model/image.ts';
import type { Offer } from '../lib/model/offer.ts';
import type { Runtime } from '../lib/model/runtimes.ts';
import { hostAndPort, isLoopback } from '../lib/support/addresses.ts';
import { checkPortIsFree, listen } from '../lib/support/listen.ts';
import { packageVersion } from '../lib/support/package-version.ts';
import { agentApi } from './api.ts';
import type { Controls } from './controls/controls.ts';
import { loadCertificate, loadToken } from './credentials.ts';
import type { Driver, OpenDriver } from './drivers/driver.ts';
import { Instances } from './instances.ts';
import { Forwarder, stopForwarding } from './network/forwarder.ts';
import { advertisedAddress, checkHaproxy, type NetworkSettings } from './network/settings.ts';
import { Puller } from './pull-ahead/puller.ts';
import { withRightOfWay } from './pull-ahead/right-of-way.ts';
import { Resolver } from './resolver/resolver.ts';
import { AgentStore } from './state.ts';

// The command that matters most comes after a long calm, and should find its connection open. A refused one is closed.
const IDLE_CONNECTION_MS = 24 * 3_600_000;
// A volume's content may take hours to arrive, and has a registry's login in its headers.
const LIMITS = { requestTimeout: 0, headersTimeout: 60_000, maxHeaderSize: 2 ** 17 };

export interface AgentOptions extends NetworkSettings {
  name: string;
  dataDir: string;
  address: string;
  port: number;
  maxInstances: number;
  allowShaping?: boolean;
  /** In place of the host's own, for instances' outside names. */
  resolvConf?: string;
  drivers: OpenDriver[];
  /** Why a runtime has no driver, where it was looked for. */
  misses?: ReadonlyMap<Runtime, Error>;
}

export interface Agent {
  url: string;
  token: string;
  /** Of its certificate; it has one wherever the token would otherwise cross a network in the clear. */
  fingerprint?: string;
  info: HostInfo;
  instances: Instances;
  /** Instances outlive their agent unless it is told to remove them. */
  close(options?: { removeInstances: boolean }): Promise<void>;
}

export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { dataDir, address } = options;
  const attempt = { who: 'The agent', address, port: options.port, setting: '--port' };
  await checkPortIsFree(attempt);
  const advertise = await advertisedAddress(options);
  if (advertise) await checkHaproxy();

  const store = new AgentStore(dataDir);
  let instances: Instances | undefined;
  let resolver: Resolver | undefined;
  const drivers: Driver[] = [];
  try {
    const token = loadToken(dataDir);
    const certificate = isLoopback(address) ? undefined : await loadCertificate(store);
    const warn = (message: string): void => void instances?.emit('warning', message);
    const puller = new Puller(drivers, { warn, announce: (event) => void instances?.emit('event', event) });
    const imagesInUse = (): string[] => [
      ...store.records().flatMap(({ spec }) => spec.image ?? []),
      ...puller.imagesToKeep(),
    ];
    const onEvicted = (digest: string): void =>
      void instances?.emit('event', { type: 'images', changed: [], dropped: [], evicted: [digest] });
    let onChanged: (() => void) | undefined;
    const context = {
      agentId: store.agentId,
      dataDir,
      isForwarded: advertise !== undefined,
      imagesInUse,
      onEvicted,
      onChanged: () => onChanged?.(),
      warn,
    };
    for (const open of options.drivers) drivers.push(await open(context));
    const info = {
      ...describeHost(options, store, drivers),
      advertise,
      fronts: advertise ? FRONTS_FORMAT : undefined,
    };
    onChanged = () => {
      const next = { ...info, ...describeHost(options, store, drivers) };
      if (isDeepStrictEqual(next, info)) return;
      Object.assign(info, next);
      instances?.emit('hostChanged');
    };
    store.on('changed', (fault) => {
      if (fault) warn(fault);
      onChanged?.();
    });
    const folder = join(dataDir, 'haproxy');
    if (!advertise) await stopForwarding(folder, store.facts);
    const names = new Resolver({
      store,
      drivers,
      advertise,
      resolvConf: options.resolvConf,
      isInstance: (client) => instances?.supervisors.some(({ record }) => record.address === client) ?? false,
      announce: (event) => void instances?.emit('event', event),
      warn,
    });
    resolver = names;
    await names.start();
    const forDeploys = drivers.map((driver) => names.serve(withRightOfWay(driver, puller)));
    const adopted = new Instances(
      store,
      forDeploys,
      advertise ? new Forwarder({ folder, advertise, facts: store.facts, warn }) : undefined,
      () => names.zone,
    );
    instances = adopted;
    await adopted.adopt(options.misses);

    let controls: Promise<Controls> | undefined;
    const openControls = (): Promise<Controls> => {
      const parts = { info, store, drivers, instances: adopted, puller };
      controls ??= import('./controls/controls.ts').then((module) => new module.Controls(parts));
      return controls;
    };
    // An agent that was killed has left its limits on the links. A failure is logged, and tried again.
    if (store.facts.get('shaping')) await (await openControls()).unshape().catch(() => undefined);

    const api = agentApi(token, info, adopted, puller, openControls, names);
    const server = certificate ? createHttpsServer({ ...certificate, ...LIMITS }, api) : createHttpServer(LIMITS, api);
    server.keepAliveTimeout = IDLE_CONNECTION_MS;
    const port = await listen(server, attempt);
    return {
      url: `${certificate ? 'https' : 'http'}://${hostAndPort(address, port)}`,
      token,
      fingerprint: certificate?.fingerprint,
      info,
      instances: adopted,
      async close({ removeInstances } = { removeInstances: false }): Promise<void> {
        server.close().closeAllConnections();
        await (await controls)?.close();
        await puller.close();
        await (removeInstances ? adopted.removeAll() : adopted.releaseAll());
        await names.close();
        for (const driver of drivers) driver.close();
        store.close();
      },
    };
  } catch (error) {
    await instances?.releaseAll();
    await resolver?.close();
    for (const driver of drivers) driver.close();
    store.close();
    throw error;
  }
}

function describeHost(
  { name, maxInstances, allowShaping }: AgentOptions,
  store: AgentStore,
  drivers: Driver[],
): HostInfo {
  const runtimes = drivers.map((driver): Offer => {
    const { problem = store.problem, warning = store.warning, ...offer } = driver.offer();
    return { ...offer, ...(problem && { problem }), ...(warning && { warning }) };
  });
  const own = { architecture: ociArchitecture(machine()), cpus: availableParallelism(), memory: totalmem() };
  // The agent of a cluster stands for the cluster, wherever it runs.
  const cluster = runtimes.find((offer) => offer.cluster);
  return {
    agentId: store.agentId,
    name,
    version: packageVersion(),
    ...own,
    ...(cluster && { architecture: cluster.architecture, ...cluster.hardware }),
    maxInstances,
    shaping: allowShaping || undefined,
    runtimes,
  };
}
