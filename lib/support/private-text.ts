import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';
import { replaceFileSync } from './replace-file.ts';

/** Returns undefined if there is no such file. */
export function readPrivateText(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw unusable(path, error);
  }
}

/** Replaces the file atomically, with mode 600. */
export function writePrivateText(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // Under sudo, the file is still for the account that owns the folder.
    const folder = statSync(dirname(path));
    const owner = process.getuid?.() === 0 && folder.uid !== 0 ? folder : undefined;
    replaceFileSync(path, text, { mode: 0o600, owner });
  } catch (error) {
    throw unusable(path, error);
  }
}

export function unusable(path: string, error: unknown): EdgetideError {
  const remedy = 'Check its permissions and the free space.';
  return new EdgetideError('unavailable', `Cannot use ${path}: ${messageOf(error)}.`, remedy);
}
