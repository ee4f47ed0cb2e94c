import { existsSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../lib/model/errors.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';
import { type FileFormat, readPrivateFile, writePrivateFile } from './private-file.ts';

/** How a running orchestrator lets in the account that owns its data, which could change the login anyway. */
export interface LocalOrchestrator {
  pid: number;
  url: string;
  /** Good for this run only. A hand-written adminAuth has none. */
  token?: string;
  /** In PEM. */
  certificate?: string;
}

const FORMAT: FileFormat<LocalOrchestrator> = {
  version: 1,
  schema: z.object({
    pid: z.int().positive(),
    url: z.url(),
    token: z.string().optional(),
    certificate: z.string().optional(),
  }),
  repair: 'Restart the orchestrator.',
};
const FILE = 'running.json';
const RETRY_MS = 2000;

export function orchestratorDataDir(): string {
  return process.env.EDGETIDE_DATA_DIR || defaultDataDir('orchestrator');
}

/** Returns what takes the note away again. A full disk must not keep DNS down, so the note then waits for room. */
export function announceOrchestrator(dataDir: string, local: Omit<LocalOrchestrator, 'pid'>): () => void {
  const path = join(dataDir, FILE);
  const note = { pid: process.pid, ...local };
  let retry: NodeJS.Timeout | undefined;
  const writeLater = (): void => {
    try {
      // A killed orchestrator has left its note, and writing over that takes no new space.
      if (existsSync(path)) overwrite(path, JSON.stringify({ version: FORMAT.version, ...note }));
      else writePrivateFile(path, FORMAT, note);
    } catch {
      retry = setTimeout(writeLater, RETRY_MS).unref();
    }
  };
  try {
    writePrivateFile(path, FORMAT, note);
  } catch (error) {
    if (!/ENOSPC|EDQUOT/.test(messageOf(error))) throw error;
    writeLater();
  }
  return () => {
    clearTimeout(retry);
    rmSync(path, { force: true });
  };
}

function overwrite(path: string, text: string): void {
  writeFileSync(path, text, { flag: 'r+' });
  truncateSync(path, Buffer.byteLength(text));
}

/** Undefined if none runs, or if it is another account's. */
export function findLocalOrchestrator(): LocalOrchestrator | undefined {
  try {
    const local = readPrivateFile(join(orchestratorDataDir(), FILE), FORMAT);
    // Signal 0 only asks whether the process exists: one that was killed leaves its note behind.
    if (local) process.kill(local.pid, 0);
    return local;
  } catch {
    return undefined;
  }
}
