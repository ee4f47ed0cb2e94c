import { resolve } from 'node:path';
import { Fleet } from './fleet.ts';
import { Leases } from './leases.ts';

// A full deploy closes config nodes too, and a palette upgrade loads this module afresh; the fleet outlives both.
const KEY: unique symbol = Symbol.for('edgetide.fleets');
const home = globalThis as { [KEY]?: Leases<Fleet> };

/** The fleets of this process, one per data directory. */
export function fleets(): Leases<Fleet> {
  home[KEY] ??= new Leases();
  return home[KEY];
}

export function takeFleet(dataDir: string, holder: string): Fleet {
  const path = resolve(dataDir);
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
