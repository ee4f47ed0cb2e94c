import { existsSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { resolve } from 'node:path';
import express, { type Express } from 'express';
import RED from 'node-red';
import { parseDnsSettings } from '../../dns-lb/settings.ts';
import { refuseBadBody } from '../../fleet/api/mount.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { fleets, takeFleet } from '../../fleet/registry.ts';
import { API } from '../../model/api-wire.ts';
import { messageOf } from '../../model/errors.ts';
import { DEFAULT_INTERVAL, parseInterval } from '../../model/interval.ts';
import type { Defaults } from '../../nodes/common/settings.ts';
import { followFlowState } from '../../nodes/fleet/flow-state.ts';
import { hostAndPort } from '../../support/addresses.ts';
import { checkPortIsFree, listen } from '../../support/listen.ts';
import { basicGuard, checkExposure, dashboardSettings } from './access.ts';
import { checkDnsPorts, shippedFlows } from './flows.ts';
import { refuseForeignPages } from './same-origin.ts';
import { loadSettings, type Settings } from './settings.ts';

export interface OrchestratorOptions {
  dataDir: string;
  /** The shipped flow to copy to `flowFile` if that is not there yet. */
  loop: string;
  flowFile: string;
  /** These win over the settings files, where they are defined. */
  settings: Partial<Settings>;
  defaults: Defaults;
}

export interface Orchestrator {
  fleet: Fleet;
  editorUrl: string;
  dashboardUrl: string;
  close(): Promise<void>;
}

function defined<Values extends object>(values: Values | undefined): Partial<Values> {
  return Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== undefined)) as Partial<Values>;
}

/** Runs Node-RED with Edgetide's nodes. Whatever can be refused is refused before anything is written. */
export async function startOrchestrator(options: OrchestratorOptions): Promise<Orchestrator> {
  const dataDir = resolve(options.dataDir);
  const settings = { ...(await loadSettings(dataDir)), ...defined(options.settings) } as Settings;
  const dns = parseDnsSettings({ ...settings.edgetide?.dns, ...defined(options.defaults.dns) });
  const interval = parseInterval(options.defaults.interval ?? settings.edgetide?.interval ?? DEFAULT_INTERVAL);
  const edgetide = { dataDir, interval, dns };
  const flowFile = resolve(dataDir, options.flowFile);
  const attempt = { who: 'The editor', address: settings.uiHost, port: settings.uiPort, setting: '--port' };
  checkExposure(settings, dataDir);
  await checkPortIsFree(attempt);
  await checkDnsPorts(flowFile, options.loop, edgetide);

  const app = express().disable('x-powered-by');
  const tls = typeof settings.https === 'function' ? await settings.https() : settings.https;
  const server: Server = tls ? createHttpsServer(tls, app) : createHttpServer(app);
  if (!settings.adminAuth) refuseForeignPages(server);
  const fleet = takeFleet(dataDir, 'command');
  fleet.interval = interval;
  if (!existsSync(flowFile)) writeFileSync(flowFile, JSON.stringify(shippedFlows(options.loop), null, 2));

  RED.init(server, {
    ...settings,
    userDir: dataDir,
    flowFile,
    edgetide,
    dashboard: dashboardSettings(settings),
  } as never);
  // A promise that a function node drops must not take DNS down with it.
  process.on('unhandledRejection', (reason) => RED.log.error(`A flow dropped a failed promise: ${messageOf(reason)}`));
  mount(app, settings);
  const flowTrouble = followFlowState(RED.events);
  await startFlows();
  if (flowTrouble()) console.error(flowTrouble());
  const origin = `${tls ? 'https' : 'http'}://${hostAndPort(settings.uiHost, await listen(server, attempt))}`;
  return {
    fleet,
    editorUrl: origin + settings.httpAdminRoot,
    dashboardUrl: `${origin}${settings.httpNodeRoot}dashboard/overview`,
    async close(): Promise<void> {
      server.close().closeAllConnections();
      await RED.stop();
      await fleets().closeAll();
    },
  };
}

function mount(app: Express, { httpAdminRoot, httpNodeRoot, httpNodeAuth }: Settings): void {
  app.use(httpAdminRoot, RED.httpAdmin);
  app.use(httpAdminRoot + API.slice(1), refuseBadBody);
  if (httpNodeAuth && 'user' in httpNodeAuth) {
    app.use(httpNodeRoot, basicGuard([{ username: httpNodeAuth.user, password: httpNodeAuth.pass }]));
  } else if (httpNodeAuth) {
    app.use(httpNodeRoot, httpNodeAuth);
  }
  app.use(httpNodeRoot, RED.httpNode);
}

/** `RED.start` resolves before the flows run. This waits until they do, or until Node-RED says why they will not. */
async function startFlows(): Promise<void> {
  const settled = new Promise<void>((done) => {
    RED.events.on('runtime-event', ({ id, payload }: { id: string; payload?: object }) => {
      if (id === 'runtime-state' && payload) done();
    });
  });
  await RED.start();
  await settled;
}
