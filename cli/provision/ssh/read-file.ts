import { readFileSync } from 'node:fs';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';

/** One of the user's SSH files, any of which may be missing. */
export function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    const problem = `Cannot read ${path} (${codeOf(error) ?? messageOf(error)}).`;
    throw new EdgetideError('invalid', problem, 'Check that it is a file which you may read.');
  }
}
