import { chownSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

// write-file-atomic is no substitute: it ignores a short write, so a nearly full disk leaves the file cut off.

export interface ReplaceOptions {
  mode?: number;
  /** Where to write before the rename, on the same disk. By default, a new hidden name beside the file. */
  draft?: string;
}

function draftFor(path: string): string {
  return join(dirname(path), `.${basename(path)}.${crypto.randomUUID()}`);
}

/** Writes a draft, flushes it and renames it, so that a reader or a crash finds the old content or the new. */
export async function replaceFile(
  path: string,
  content: string | Buffer | Iterable<string>,
  { mode, draft = draftFor(path) }: ReplaceOptions = {},
): Promise<void> {
  try {
    await writeFile(draft, content, { mode, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

export function replaceFileSync(
  path: string,
  content: string,
  { mode, draft = draftFor(path), owner }: ReplaceOptions & { owner?: { uid: number; gid: number } } = {},
): void {
  try {
    writeFileSync(draft, content, { mode, flush: true });
    if (owner) chownSync(draft, owner.uid, owner.gid);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
