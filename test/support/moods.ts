import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from './scratch.ts';

/** The controls of moody-guest.js. `run` is what a build or a spec needs to run it. */
export function moods() {
  const folder = scratchDir();
  const has = (name) => existsSync(join(folder, name));
  return {
    run: {
      runtime: 'process',
      command: [process.execPath, join(import.meta.dirname, 'moody-guest.js')],
      env: { MOODS: folder },
    },
    has,
    set: (name) => writeFileSync(join(folder, name), ''),
    clear: (name) => rmSync(join(folder, name)),
    /** The Host of each probe so far. */
    probes: () => (has('hosts') ? readFileSync(join(folder, 'hosts'), 'utf8').trim().split('\n') : []),
  };
}
