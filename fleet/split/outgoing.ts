import type { Host } from '../../lib/model/host.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { dataSourcesOf } from '../../lib/model/volume.ts';
import { isWanted, type Standing } from '../roles.ts';
import { inForce } from '../rollout/in-force.ts';
import type { ServiceEntry } from '../store/catalogue.ts';
import { partsOf } from './parts.ts';

/** Tells the instances that no part of the target wants, which serve only until they are replaced. */
export function outgoingAmong(
  entry: ServiceEntry,
  standings: readonly Standing[],
  interval: number,
): (instance: Instance, host: Host | undefined) => boolean {
  const running = inForce(entry);
  // A stateful service is never split, and its standings alone know which host it must stay on.
  const isStateful = dataSourcesOf(running.service).length > 0;
  const parts = isStateful ? standings : standings.flatMap((standing) => partsOf(running, standing, interval));
  return (instance, host) => !parts.some(({ specs }) => isWanted(instance, specs, host));
}
