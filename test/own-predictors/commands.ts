import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../lib/support/paths.ts';
import { processesWith, scratchDir } from '../support/scratch.ts';

export const UNRULY = join(import.meta.dirname, 'unruly.py');
export const EXAMPLE = packagePath('own-predictors', 'seasonal_mean.py');

/** A command line for unruly.py, whose requests can be read and whose processes can be found. */
export function watched(way = '') {
  const log = join(scratchDir(), 'requests.jsonl');
  return {
    command: `env "LOG=${log}" python3 "${UNRULY}" ${way}`,
    requests: () => readFileSync(log, 'utf8').trim().split('\n').map(JSON.parse),
    hasChild: () => processesWith(`CHILD_OF=${log}`).length > 0,
    processes: () => processesWith(`LOG=${log}`),
  };
}
