import { EdgetideError } from '../../model/errors.ts';
import type { OpenDriver } from './driver.ts';

export interface DriverSettings {
  dockerSocket: string;
  subnet?: string;
  processSubnet?: string;
}

// Each is loaded only when asked for, which keeps an agent small.
const DETECTORS = new Map<string, (settings: DriverSettings) => Promise<OpenDriver>>([
  ['docker', async ({ dockerSocket, subnet }) => (await import('./docker.ts')).detectDocker(dockerSocket, subnet)],
  ['process', async ({ processSubnet }) => (await import('./process.ts')).detectProcesses(processSubnet)],
]);

/** Checks that each runtime is there, and changes nothing. */
export function detectDrivers(runtimes: string[], settings: DriverSettings): Promise<OpenDriver[]> {
  const names = new Set(runtimes.map((runtime) => runtime.trim()));
  return Promise.all(
    [...names].map(async (name) => {
      const detect = DETECTORS.get(name);
      if (detect) return detect(settings);
      const remedy = `Give --runtime one or more of ${[...DETECTORS.keys()].join(', ')}.`;
      throw new EdgetideError('invalid', `The agent has no runtime "${name}".`, remedy);
    }),
  );
}
