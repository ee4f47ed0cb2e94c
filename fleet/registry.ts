import { resolve } from 'node:path';
import type { IRouter, RequestHandler } from 'express';
import { EdgetideError, refuseConflict } from '../lib/model/errors.ts';
import { SharedResources } from '../lib/support/shared-resources.ts';
import { mountApi } from './api/index.ts';
import type { FailoverSettings } from './ha/index.ts';
import { Fleet, modulesOf, openModules } from './index.ts';
import { checkStart, Store } from './state/index.ts';

// A full deploy closes config nodes too, and a palette upgrade loads this module afresh; the fleet outlives both.
const KEY: unique symbol = Symbol.for('edgetide.fleets');
const home = globalThis as { [KEY]?: SharedResources<Fleet> };

/** Says why Node-RED is not running the flows, once it has loaded the nodes. */
let whyNoFlows: () => string | undefined = () => undefined;

let open = (dataDir: string): Fleet => new Fleet(openModules(checked(dataDir, false)));

/** Fleets that are opened from now on are kept in etcd. If `settings` rejects, each fails to open with its error. */
export async function useEtcd(settings: FailoverSettings | Promise<FailoverSettings>): Promise<void> {
  try {
    const [parsed, { Failover }] = await Promise.all([settings, import('./ha/index.ts')]);
    open = (dataDir): Fleet => {
      const failover = new Failover(checked(dataDir, true), parsed, (election) => openModules(dataDir, { election }));
      return new Fleet(failover.modules, failover);
    };
  } catch (error) {
    open = (): never => {
      throw error;
    };
  }
}

/** Checks the data directory before a fleet opens, since that would command the agents at once. */
function checked(dataDir: string, hasEtcd: boolean): string {
  const store = new Store(dataDir);
  try {
    checkStart(store, dataDir, hasEtcd);
    return dataDir;
  } finally {
    store.close();
  }
}

/** The open fleets, by data directory. There are two only while a deploy changes the directory. */
export function fleets(): SharedResources<Fleet> {
  home[KEY] ??= new SharedResources();
  return home[KEY];
}

export function currentFleet(): Fleet | undefined {
  return fleets().all().at(-1);
}

/** Whether the token is the one that this fleet's orchestrators call each other with. */
export function isPeerToken(token: string): boolean {
  return currentFleet()?.failover?.isPeerToken(token) === true;
}

export function takeFleet(dataDir: string, holder: string): Fleet {
  const path = resolve(dataDir);
  const other = currentFleet()?.dataDir;
  // The API has one address, so a second fleet would get the flow while the first got the commands.
  if (other !== undefined && other !== path && fleets().holders(other).length > 0) {
    const remedy = 'Leave the fleet node’s data folder blank. To move the data, restart with the new folder.';
    refuseConflict(`This process already runs the fleet in ${other}.`, remedy);
  }
  const fleet = fleets().take(path, holder, () => open(path));
  modulesOf(fleet).problems.flowTrouble = (): string | undefined => whyNoFlows();
  return fleet;
}

/** To be called when a deploy has finished. */
export async function sweepFleets(): Promise<void> {
  const shared = fleets();
  await Promise.all([shared.sweep(), ...shared.all().map((fleet) => fleet.sweep())]);
}

/** Serves the API of whichever fleet runs. `permit` is Node-RED's own check of a permission. */
export function serveApi(
  app: IRouter,
  permit: (permission: string) => RequestHandler,
  flowTrouble: () => string | undefined,
): void {
  whyNoFlows = flowTrouble;
  mountApi(app, permit, flowTrouble, () => {
    const fleet = currentFleet();
    if (fleet) return modulesOf(fleet);
    throw new EdgetideError('unavailable', 'No fleet is running.', 'Deploy a flow that has an Edgetide fleet node.');
  });
}
