import { EdgetideError } from '../lib/model/errors.ts';
import type { Runtime } from '../lib/model/runtimes.ts';
import { runs } from '../lib/model/runtimes.ts';
import type { Driver } from './drivers/driver.ts';
import { afterResult, type InstanceRecord, isPaused } from './lifecycle.ts';

/** Squares what was stored with what really runs, after a restart of the agent or of the whole host. */
export async function adopt(
  records: InstanceRecord[],
  drivers: readonly Driver[],
  misses?: ReadonlyMap<Runtime, Error>,
): Promise<InstanceRecord[]> {
  const stranded = records.find(({ spec }) => !drivers.some(({ runtime }) => runs(runtime, spec.runtime)));
  if (stranded) {
    const { runtime } = stranded.spec;
    const problem = `This agent still has ${runtime} instances, such as ${stranded.id}.`;
    const remedy = misses?.get(runtime)?.message ?? `Add ${runtime} to --runtime until they have been removed.`;
    throw new EdgetideError('conflict', problem, remedy);
  }

  const running = new Set<string>();
  for (const driver of drivers) {
    const found = await driver.list();
    for (const instance of found) if (instance.running) running.add(instance.id);
    const strays = found.filter((instance) => !records.some(({ id }) => id === instance.id));
    await Promise.all(strays.map(({ id }) => driver.remove(id)));
  }
  return records.map((record) => {
    const isPod = drivers.some(({ runtime, subnet }) => !subnet && runs(runtime, record.spec.runtime));
    const reason = whyLost(record, running.has(record.id), isPod);
    return reason ? afterResult(record, { from: record.stage, done: false, reason }, 0) : record;
  });
}

function whyLost(record: InstanceRecord, isRunning: boolean, isPod: boolean): string | undefined {
  const { stage, spec } = record;
  // The registry's login was never stored; the fleet sends it again with the replacement. A Pod pulls as it boots.
  if (stage === 'pulling' && spec.image) return 'Its agent restarted during the pull.';
  if (stage === 'booting' && isPod) return 'Its agent restarted while its Pod was starting.';
  const shouldRun = stage === 'probing' || stage === 'ready' || isPaused(record);
  return shouldRun && !isRunning ? 'It stopped while its agent was down.' : undefined;
}
