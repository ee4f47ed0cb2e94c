import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { defaultDataDir } from '../../support/paths.ts';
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

export function orchestratorDataDir(): string {
  return process.env.EDGETIDE_DATA_DIR || defaultDataDir('orchestrator');
}

/** Returns what takes the note away again. */
export function announceOrchestrator(dataDir: string, local: Omit<LocalOrchestrator, 'pid'>): () => void {
  const path = join(dataDir, FILE);
  writePrivateFile(path, FORMAT, { pid: process.pid, ...local });
  return () => rmSync(path, { force: true });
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
