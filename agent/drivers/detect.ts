import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { RUNTIMES, type Runtime, runtimeOf } from '../../lib/model/runtimes.ts';
import { findProgram } from '../system/program.ts';
import type { DriverModule, OpenDriver } from './driver.ts';
import { type ClusterSettings, checkClusterFlags } from './kubernetes/settings.ts';

/** The flags of `agent` and `doctor`. Each driver declares those that it reads, and is given them all. */
export interface DriverSettings extends ClusterSettings {
  /** Runtimes with commas between them, or `auto`. */
  runtime: string;
}

/** A driver is loaded only when it is asked for, which keeps an agent small. */
export async function loadDriver(runtime: Runtime): Promise<DriverModule<DriverSettings>> {
  return (await import(`./${runtimeOf(runtime).driver}/index.ts`)).default;
}

function isWorthLookingFor(runtime: Runtime): boolean {
  const { auto, programs } = runtimeOf(runtime);
  return auto && (programs?.some((program) => findProgram(program)) ?? true);
}

/** Returns each runtime that the flags ask for, and whether it was named and so must be there. */
export function wantedRuntimes(settings: DriverSettings): Map<Runtime, boolean> {
  const words = settings.runtime.split(',').map((word) => word.trim());
  const found = words.includes('auto') ? RUNTIMES.filter(isWorthLookingFor) : [];
  const wanted = new Map(found.map((name) => [name, false]));
  for (const word of words.filter((each) => each !== 'auto')) {
    const runtime = RUNTIMES.find((known) => known === word);
    const remedy = `Give --runtime auto, or one or more of ${RUNTIMES.join(', ')}.`;
    if (!runtime) throw new EdgetideError('invalid', `The agent has no runtime "${word}".`, remedy);
    wanted.set(runtime, true);
  }
  const cluster = [...wanted.keys()].find((name) => runtimeOf(name).network === 'cluster');
  if (cluster && wanted.size > 1) {
    const remedy = `Give --runtime ${cluster} alone, and run a second agent for this machine’s own runtimes.`;
    throw new EdgetideError('invalid', 'An agent stands for a cluster or for its own machine, not both.', remedy);
  }
  checkClusterFlags(settings, cluster);
  return wanted;
}

/**
 * Finds the runtimes, and changes nothing. `misses` says why `auto` did not find a runtime. A mistake in a flag fails
 * even under `auto`.
 */
export async function detectDrivers(
  settings: DriverSettings,
): Promise<{ drivers: OpenDriver[]; misses: Map<Runtime, EdgetideError> }> {
  const drivers: OpenDriver[] = [];
  const misses = new Map<Runtime, EdgetideError>();
  for (const [runtime, isNamed] of wantedRuntimes(settings)) {
    try {
      drivers.push(await (await loadDriver(runtime)).detect(settings, runtime));
    } catch (error) {
      if (isNamed || !(error instanceof EdgetideError && error.kind === 'unavailable')) throw error;
      misses.set(runtime, error);
    }
  }
  if (drivers.length > 0) return { drivers, misses };
  const [first, ...others] = misses.values();
  const problems = [...new Set(others.map(({ problem }) => problem))].join(' ');
  const remedy = `For ${[...misses.keys()].slice(1).join(' or ')}: ${problems} \`edgetide doctor\` has the remedy.`;
  throw new EdgetideError('unavailable', messageOf(first), remedy);
}
