import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The folders of PATH, without this checkout's own. */
export const SYSTEM_PATH: string[] = (process.env.PATH ?? '')
  .split(delimiter)
  .filter((folder) => !folder.includes('node_modules'));

export function findProgram(name: string, remedy: string): string {
  const path = SYSTEM_PATH.map((folder) => join(folder, name)).find(existsSync);
  assert.ok(path, `This needs ${name} on PATH. ${remedy}`);
  return path;
}
