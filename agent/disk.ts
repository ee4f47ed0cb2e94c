import { chmodSync, statfsSync, statSync } from 'node:fs';
import { fullDiskText } from '../lib/model/full-disk.ts';

/** Whether the folder's disk has under that many bytes free, or no inode. False if the system cannot tell. */
export function hasUnder(bytes: number, dir: string): boolean {
  try {
    const { blocks, bfree, bavail, bsize, files, ffree } = statfsSync(dir);
    // Root may also use what the file system keeps back from others.
    const free = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
    return (blocks > 0 && free < bytes) || (files > 0 && ffree === 0);
  } catch {
    return false;
  }
}

export function fullDiskProblem(dir: string, remedy = 'Free some space there.'): string {
  return `${fullDiskText(dir)}, so this host takes no new instances. ${remedy}`;
}

/** Restricts a file to its owner, if every account can use it. It throws only if there is no such file. */
export function closeToOthers(path: string): void {
  const { mode } = statSync(path);
  try {
    if (mode & 0o007) chmodSync(path, mode & 0o700);
  } catch {
    // It is mounted read-only, or is another account's, so its mode is not the agent's to choose.
  }
}
