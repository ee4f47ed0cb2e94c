import type { Runtime } from '../../lib/model/build.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { RUNTIMES } from '../../lib/model/runtimes.ts';
import type { OpenDriver } from './driver.ts';
import { type ClusterSettings, checkClusterFlags } from './kubernetes/settings.ts';
import type { LibvirtSettings } from './libvirt/index.ts';

export interface DriverSettings extends LibvirtSettings, ClusterSettings {
  /** Runtimes with commas between them, or `auto`. */
  runtime: string;
  dockerSocket: string;
  subnet?: string;
  processSubnet?: string;
}

// Each is loaded only when asked for, which keeps an agent small.
const DETECTORS: Record<Runtime, (settings: DriverSettings) => Promise<OpenDriver>> = {
  docker: async ({ dockerSocket, subnet }) => (await import('./docker/driver.ts')).detectDocker(dockerSocket, subnet),
  process: async ({ processSubnet }) => (await import('./process/index.ts')).detectProcesses(processSubnet),
  xen: async (settings) => (await import('./libvirt/index.ts')).detectLibvirt('xen', settings),
  qemu: async (settings) => (await import('./libvirt/index.ts')).detectLibvirt('qemu', settings),
  kubernetes: async (settings) => (await import('./kubernetes/index.ts')).detectCluster(settings),
};

/** Processes run unconfined, and a cluster is not this machine's to offer, so `auto` leaves them out. */
const FOUND_BY_AUTO: Runtime[] = ['docker', 'xen', 'qemu'];

/** Each runtime that the list asks for, and whether it was named, and so must be there. */
export function runtimesIn(list: string): Map<Runtime, boolean> {
  const words = list.split(',').map((word) => word.trim());
  const runtimes = new Map(words.includes('auto') ? FOUND_BY_AUTO.map((runtime) => [runtime, false]) : []);
  for (const word of words.filter((each) => each !== 'auto')) {
    const runtime = RUNTIMES.find((known) => known === word);
    const remedy = `Give --runtime auto, or one or more of ${RUNTIMES.join(', ')}.`;
    if (!runtime) throw new EdgetideError('invalid', `The agent has no runtime "${word}".`, remedy);
    runtimes.set(runtime, true);
  }
  if (runtimes.has('kubernetes') && runtimes.size > 1) {
    const remedy = 'Give --runtime kubernetes alone, and run a second agent for this machine’s own runtimes.';
    throw new EdgetideError('invalid', 'An agent stands for a cluster or for its own machine, not both.', remedy);
  }
  return runtimes;
}

export interface Detected {
  drivers: OpenDriver[];
  /** Why each runtime that `auto` looked for is not among them. */
  misses: Map<Runtime, EdgetideError>;
}

/** Finds the runtimes, and changes nothing. A mistake in a flag fails even under `auto`. */
export async function detectDrivers(settings: DriverSettings): Promise<Detected> {
  const drivers: OpenDriver[] = [];
  const misses = new Map<Runtime, EdgetideError>();
  const wanted = runtimesIn(settings.runtime);
  checkClusterFlags(settings, wanted.has('kubernetes'));
  for (const [runtime, named] of wanted) {
    try {
      drivers.push(await DETECTORS[runtime](settings));
    } catch (error) {
      if (named || !(error instanceof EdgetideError && error.kind === 'unavailable')) throw error;
      misses.set(runtime, error);
    }
  }
  if (drivers.length > 0) return { drivers, misses };
  const [docker, ...others] = misses.values();
  const problems = [...new Set(others.map(({ problem }) => problem))].join(' ');
  const remedy = `For Xen or QEMU: ${problems} \`edgetide doctor\` has the remedy.`;
  throw new EdgetideError('unavailable', messageOf(docker), remedy);
}
