import { resolve } from 'node:path';
import { EdgetideError } from '../lib/model/errors.ts';
import type { FailoverSettings } from './ha/settings.ts';
import { Fleet } from './index.ts';
import { Leases } from '../lib/support/leases.ts';
import { checkStart } from './state/membership.ts';
import { Store } from './state/store/store.ts';

// A full deploy closes config nodes too, and a palette upgrade loads this module afresh; the fleet outlives both.
const KEY: unique symbol = Symbol.for('edgetide.fleets');
const home = globalThis as { [KEY]?: Leases<Fleet> };

let open = (dataDir: string): Fleet => new Fleet(checked(dataDir, false));

/** Fleets that are opened from now on are kept in etcd. If `settings` rejects, each fails to open with its error. */
export async function useEtcd(settings: FailoverSettings | Promise<FailoverSettings>): Promise<void> {
  try {
    const [parsed, { Failover }] = await Promise.all([settings, import('./ha/failover.ts')]);
    open = (dataDir): Fleet => new Failover(checked(dataDir, true), parsed).fleet;
  } catch (error) {
    open = (): never => {
      throw error;
    };
  }
}

/** Before there is a fleet, which would set to work on the agents at once. */
function checked(dataDir: string, hasEtcd: boolean): string {
  const store = new Store(dataDir, () => undefined);
  try {
    checkStart(store, dataDir, hasEtcd);
    return dataDir;
  } finally {
    store.close();
  }
}

/** By data directory. There are two only while a deploy changes it. */
export function fleets(): Leases<Fleet> {
  home[KEY] ??= new Leases();
  return home[KEY];
}

export function currentFleet(): Fleet | undefined {
  return fleets().all().at(-1);
}

/** Whether it is what the other orchestrators of this fleet call this one with. */
export function isPeerToken(token: string): boolean {
  return currentFleet()?.failover?.isPeerToken(token) === true;
}

export function takeFleet(dataDir: string, holder: string): Fleet {
  const path = resolve(dataDir);
  const other = currentFleet()?.dataDir;
  // The API has one address, so a second fleet would get the flow while the first got the commands.
  if (other !== undefined && other !== path && fleets().holders(other).length > 0) {
    const remedy = 'Leave the fleet node’s data folder blank. To move the data, restart with the new folder.';
    throw new EdgetideError('conflict', `This process already runs the fleet in ${other}.`, remedy);
  }
  return fleets().take(path, holder, () => open(path));
}

/** To be called when a deploy has finished. */
export async function sweepFleets(): Promise<void> {
  await Promise.all([
    fleets().sweep(),
    ...fleets()
      .all()
      .map((fleet) => fleet.sweep()),
  ]);
}
