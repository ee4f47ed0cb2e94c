import { existsSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../lib/model/errors.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';
import { readPrivateFile, writePrivateFile } from './private-file.ts';

/** What a running orchestrator leaves for commands of the account that owns its data, and could change its login. */
interface LocalOrchestrator {
  pid: number;
  url: string;
  /** Valid for this run only. There is none if the settings have their own adminAuth. */
  token?: string;
  /** In PEM. */
  certificate?: string;
}

/** Every client command reads the run file, and loading zod for it would take longer than all the rest. */
function checkRunFile(json: unknown): { data?: LocalOrchestrator } {
  const { pid, url, token, certificate } = Object(json);
  const hasTexts = [url, token ?? '', certificate ?? ''].every((text) => typeof text === 'string');
  const isValid = Number.isInteger(pid) && pid > 0 && hasTexts && URL.canParse(url);
  return isValid ? { data: { pid, url, token, certificate } } : {};
}

const FORMAT = { version: 1, schema: { safeParse: checkRunFile }, repair: 'Restart the orchestrator.' };
const FILE = 'running.json';
const RETRY_MS = 2000;

/** How the help names the default of `orchestratorDataDir`. */
export const DATA_DIR_DEFAULT = 'EDGETIDE_DATA_DIR, or ~/.local/share/edgetide/orchestrator';

export function orchestratorDataDir(): string {
  return process.env.EDGETIDE_DATA_DIR || defaultDataDir('orchestrator');
}

/** Writes the run file, and returns a function that removes it. On a full disk it retries, to keep DNS up. */
export function announceOrchestrator(dataDir: string, local: Omit<LocalOrchestrator, 'pid'>): () => void {
  const path = join(dataDir, FILE);
  const content = { pid: process.pid, ...local };
  let retry: NodeJS.Timeout | undefined;
  const writeLater = (): void => {
    try {
      // Overwriting the file that a killed orchestrator left takes no new space.
      if (existsSync(path)) overwrite(path, JSON.stringify({ version: FORMAT.version, ...content }));
      else writePrivateFile(path, FORMAT, content);
    } catch {
      retry = setTimeout(writeLater, RETRY_MS).unref();
    }
  };
  try {
    writePrivateFile(path, FORMAT, content);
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

/** Returns undefined if no orchestrator runs, or if it is another account's. */
export function findLocalOrchestrator(): LocalOrchestrator | undefined {
  try {
    const local = readPrivateFile(join(orchestratorDataDir(), FILE), FORMAT);
    // A killed orchestrator leaves its file behind. Signal 0 only asks whether the process exists.
    if (local) process.kill(local.pid, 0);
    return local;
  } catch {
    return undefined;
  }
}
