import { resolve } from 'node:path';
import { EdgetideError } from '../model/errors.ts';
import { Fleet } from './fleet.ts';
import { Leases } from './leases.ts';

// A full deploy closes config nodes too, and a palette upgrade loads this module afresh; the fleet outlives both.
const KEY: unique symbol = Symbol.for('edgetide.fleets');
const home = globalThis as { [KEY]?: Leases<Fleet> };

/** By data directory. There are two only while a deploy changes it. */
export function fleets(): Leases<Fleet> {
  home[KEY] ??= new Leases();
  return home[KEY];
}

export function currentFleet(): Fleet | undefined {
  return fleets().all().at(-1);
}

export function takeFleet(dataDir: string, holder: string): Fleet {
  const path = resolve(dataDir);
  const other = currentFleet()?.dataDir;
  // The API has one address, so a second fleet would get the flow while the first got the commands.
  if (other !== undefined && other !== path && fleets().holders(other).length > 0) {
    const remedy = 'Leave the fleet node’s data folder blank. To move the data, restart with the new folder.';
    throw new EdgetideError('conflict', `This process already runs the fleet in ${other}.`, remedy);
  }
  return fleets().take(path, holder, () => new Fleet(path));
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
