import { EdgetideError } from '../model/errors.ts';
import type { Driver } from './drivers/driver.ts';
import { afterResult, type InstanceRecord } from './lifecycle.ts';

/** Squares what was stored with what really runs, after a restart of the agent or of the whole host. */
export async function adopt(records: InstanceRecord[], drivers: readonly Driver[]): Promise<InstanceRecord[]> {
  const stranded = records.find(({ spec }) => !drivers.some(({ runtime }) => runtime === spec.runtime));
  if (stranded) {
    const { runtime } = stranded.spec;
    const problem = `This agent still has ${runtime} instances, such as ${stranded.id}.`;
    throw new EdgetideError('conflict', problem, `Add ${runtime} to --runtime until they have been removed.`);
  }

  const running = new Set<string>();
  for (const driver of drivers) {
    for (const found of await driver.list()) {
      const record = records.find(({ id }) => id === found.id);
      // A boot that was cut short may have left half an instance; it starts afresh.
      if (!record || record.stage === 'booting') await driver.remove(found.id);
      else if (found.running) running.add(found.id);
    }
  }
  return records.map((record) => {
    if (running.has(record.id) || !['probing', 'ready'].includes(record.stage)) return record;
    return afterResult(record, { from: record.stage, done: false, reason: 'It stopped while its agent was down.' }, 0);
  });
}
