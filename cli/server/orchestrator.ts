import { existsSync } from 'node:fs';
import { createServer as createHttpServer, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { registerHooks } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
// Express must stay at Node-RED's major version, because the `http in` node reaches into its parent's router.
import express from 'express';
import RED from 'node-red';
import { parseDnsSettings } from '../../dns-lb/settings.ts';
import { parseAcmeSettings } from '../../fleet/dns/index.ts';
import type { Fleet } from '../../fleet/index.ts';
import { fleets, takeFleet } from '../../fleet/registry.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { DEFAULT_INTERVAL, parseInterval, parseRetentionDays } from '../../lib/model/interval.ts';
import { hostAndPort, isLoopback, isUnspecified } from '../../lib/support/addresses.ts';
import { checkPortIsFree, listen } from '../../lib/support/listen.ts';
import { programPath } from '../../lib/support/paths.ts';
import { writePrivateText } from '../../lib/support/private-text.ts';
import type { Defaults } from '../../nodes/common/settings.ts';
import { followFlowState } from '../../nodes/fleet/flow-state.ts';
import { prepareAccess } from '../auth/access.ts';
import { checkNoRestore } from '../backup/data-dir.ts';
import { type EtcdFlags, etcdOf } from '../support/etcd-options.ts';
import { announceOrchestrator } from '../support/local-orchestrator.ts';
import { withoutUndefined } from '../support/options.ts';
import { upgradeDashboard } from './dashboard-upgrade.ts';
import { checkDnsPorts, listenersIn, serveDnsUntilFlowsStart, shippedFlows } from './flows.ts';
import { type Logging, logOrchestrator } from './logging.ts';
import { type Damage, findDamage, makeDataDirPrivate, makeFilesPrivate } from './node-red-files.ts';
import { certificateOf, loadSettings, loadTls, type Settings } from './settings.ts';

export interface OrchestratorOptions {
  dataDir: string;
  /** The shipped flow to copy to `flowFile` if that is not there yet. */
  loop: string;
  /** Other examples to copy with it. */
  beside?: string[];
  flowFile: string;
  /** Those that are defined override the settings files. */
  settings: Partial<Settings>;
  defaults: Defaults;
  /** Serve HTTPS with the data directory's certificate, unless the settings have their own. */
  tls?: boolean;
  /** If this is absent, the fleet stays on this machine, whatever the settings say. */
  etcd?: EtcdFlags;
  /** If this is absent, Node-RED logs as its settings say. */
  logging?: Logging;
}

export interface Orchestrator {
  fleet: Fleet;
  editorUrl: string;
  dashboardUrl: string;
  certificateFile?: string;
  close(): Promise<void>;
}

/** Runs Node-RED with Edgetide's nodes. All settings and ports are checked before anything is written. */
export async function startOrchestrator(options: OrchestratorOptions): Promise<Orchestrator> {
  // On a machine with much memory V8 lets garbage grow to four times what is live, which is a gigabyte in a large fleet.
  setFlagsFromString('--heap-growing-percent=50');
  // The young generation would grow to 128 MB too.
  setFlagsFromString('--semi-space-growth-factor=1');
  const dataDir = resolve(options.dataDir);
  checkNoRestore(dataDir);
  const settings = { ...(await loadSettings(dataDir)), ...withoutUndefined(options.settings) } as Settings;
  const dns = parseDnsSettings({ ...settings.edgetide?.dns, ...withoutUndefined(options.defaults.dns) });
  const interval = parseInterval(options.defaults.interval ?? settings.edgetide?.interval ?? DEFAULT_INTERVAL);
  const retentionDays = parseRetentionDays(options.defaults.retentionDays ?? settings.edgetide?.retentionDays);
  const acme = { ...settings.edgetide?.acme, ...withoutUndefined(options.defaults.acme) };
  const acmeSettings = parseAcmeSettings(acme);
  const etcd = options.etcd && etcdOf(options.etcd, settings.edgetide?.etcd);
  // Failover is set up here, and not by the fleet node.
  const edgetide = { ...settings.edgetide, etcd: undefined, acme, dataDir, interval, retentionDays, dns };
  const flowFile = resolve(dataDir, options.flowFile);
  const attempt = { who: 'The editor', address: settings.uiHost, port: settings.uiPort, setting: '--port' };
  const access = prepareAccess(settings, dataDir);
  const joinEtcd = etcd && (await (await import('./failover.ts')).prepareFailover(etcd, settings, options.tls));
  await checkPortIsFree(attempt);
  const listeners = listenersIn(flowFile, options.loop, edgetide);
  await checkDnsPorts(listeners);

  const app = express().disable('x-powered-by');
  const tls = await loadTls(settings, dataDir, options.tls);
  const server: Server = tls ? createHttpsServer(tls.options, app) : createHttpServer(app);
  const fleet = takeFleet(dataDir, 'command');
  fleet.configure({ interval, retentionDays, acme: acmeSettings });
  makeDataDirPrivate(dataDir);
  if (!existsSync(flowFile))
    writePrivateText(flowFile, JSON.stringify(shippedFlows(options.loop, options.beside), null, 2));
  const damage = keepsOwnFiles(settings) ? findDamage(flowFile) : undefined;
  const outdated = keepsOwnFiles(settings) && !damage && !settings.readOnly ? upgradeDashboard(flowFile) : [];
  const fileWarnings = (): string[] => [...outdated, ...(damage?.warnings ?? []), ...access.warnings()];
  fleet.warnOf(fileWarnings);

  access.initNodeRed(server, app, {
    ...settings,
    ...(options.logging && logOrchestrator(options.logging, fleet, settings)),
    ...(damage && { storageModule: damage.storage }),
    userDir: dataDir,
    flowFile,
    edgetide,
    https: tls?.options,
  });
  // A promise that a function node drops must not take DNS down with it.
  process.on('unhandledRejection', (reason) => RED.log.error(`A flow dropped a failed promise: ${messageOf(reason)}`));
  const flowTrouble = followFlowState(RED.events);
  offerPredictorExport();
  RED.events.on('runtime-event', ({ id }: { id: string }) => id === 'runtime-deploy' && makeFilesPrivate(dataDir));
  await startFlows();
  if (damage) showDamage(damage);
  const trouble = flowTrouble();
  if (trouble) await serveDnsUntilFlowsStart(fleet, listeners, RED.events);
  await fleet.listening();
  for (const problem of [trouble ?? [], fileWarnings()].flat()) RED.log.error(problem);
  const port = await listen(server, attempt);
  const originAt = (host: string): string => `${tls ? 'https' : 'http'}://${hostAndPort(host, port)}`;
  if (!tls && !isLoopback(settings.uiHost)) RED.log.warn(plainHttpWarning(originAt(settings.uiHost)));
  const origin = originAt(isUnspecified(settings.uiHost) ? '127.0.0.1' : settings.uiHost);
  const url = origin + settings.httpAdminRoot;
  const certificate = tls && certificateOf(tls);
  const withdraw = announceOrchestrator(dataDir, { url, token: access.localToken, certificate });
  const close = async (): Promise<void> => {
    // This comes first, so that a standby takes the lead while this orchestrator still answers lookups.
    await fleet.failover?.stepDown();
    withdraw();
    server.close().closeAllConnections();
    await RED.stop();
    await fleets().closeAll();
  };
  await joinEtcd?.(fleet, { port, certificate }).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return {
    fleet,
    editorUrl: url,
    dashboardUrl: `${origin}${settings.httpNodeRoot}dashboard/overview`,
    certificateFile: tls?.certificateFile,
    close,
  };
}

/** False with projects or a custom storage module, which keep the flows elsewhere. */
function keepsOwnFiles({ storageModule, editorTheme }: Settings): boolean {
  return !storageModule && (editorTheme as { projects?: { enabled?: boolean } })?.projects?.enabled !== true;
}

/** Shows the damage in the editor, and to whatever follows the flows' state. */
function showDamage({ flowsProblem: problem, warnings }: Damage): void {
  const show = (id: string, payload: object): boolean =>
    RED.events.emit('runtime-event', { id, payload: { type: 'warning', ...payload }, retain: true });
  if (problem) show('runtime-state', { state: 'stop', problem, text: problem });
  if (warnings.length > 0) show('edgetide-files', { text: warnings.join(' ') });
}

function plainHttpWarning(origin: string): string {
  const remedy = 'Add --tls, unless the network is private or a proxy in front of it has TLS.';
  return `${origin} has no TLS, so passwords, tokens and secrets cross the network in the clear. ${remedy}`;
}

/** `RED.start` resolves before the flows run. This waits until they do, or until Node-RED says why they will not. */
async function startFlows(): Promise<void> {
  const settled = new Promise<void>((done) => {
    RED.events.on('runtime-event', ({ id, payload }: { id: string; payload?: { text?: string } }) => {
      // Node-RED goes on to start the flows after this one warning.
      const goesOn = payload?.text?.endsWith('credentials_load_failed_reset');
      if (id === 'runtime-state' && payload && !goesOn) done();
    });
  });
  await RED.start();
  await settled;
}

/** Lets a predictor in the data directory import this Edgetide, which is installed somewhere else. */
function offerPredictorExport(): void {
  const name = '@edgetide/node-red-edgetide/predictor';
  const own = { url: pathToFileURL(programPath('nodes/own/predictor')).href, shortCircuit: true };
  registerHooks({ resolve: (specifier, context, next) => (specifier === name ? own : next(specifier, context)) });
}
