import { chownSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';

/** Undefined if there is no such file. */
export function readPrivateText(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw unusable(path, error);
  }
}

/** With mode 600, and whole or not at all. */
export function writePrivateText(path: string, text: string): void {
  const draft = `${path}.${crypto.randomUUID()}`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
      // Under sudo, the file is still for the account that owns the folder.
      const { uid, gid } = statSync(dirname(path));
      if (process.getuid?.() === 0 && uid !== 0) chownSync(draft, uid, gid);
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (error) {
    throw unusable(path, error);
  }
}

export function unusable(path: string, error: unknown): EdgetideError {
  const remedy = 'Check its permissions and the free space.';
  return new EdgetideError('unavailable', `Cannot use ${path}: ${messageOf(error)}.`, remedy);
}
