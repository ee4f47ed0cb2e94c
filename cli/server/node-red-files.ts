import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf } from '../../lib/model/errors.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import type { Form } from '../../nodes/common/settings.ts';

/** One of the JSON files that Node-RED keeps in the data directory. */
interface StoredFile {
  path: string;
  /** Where Node-RED copies it before each change. */
  backup: string;
  isIntact(content: unknown): boolean;
  /** What deleting it costs, as the end of "delete it to". */
  without: string;
}

/** Damaged files, which Node-RED would take for empty and then overwrite, together with their backups. */
export interface Damage {
  /** Set if the flow file is damaged, so that no flow can run. */
  flowsProblem?: string;
  /** A warning for each other damaged file. */
  warnings: string[];
  /** For Node-RED's `storageModule` setting. It reads the files that are whole, and writes nothing. */
  storage: object;
}

/** Node-RED has a settings file for each of these. All other settings, and the credentials' key, are in `runtime`. */
const SECTIONS = ['nodes', 'users', 'projects', 'modules'];
/** Credentials, their key, the editor's sessions, flows and settings, with Node-RED's backups and drafts of them. */
const PRIVATE_FILE = /^\.?(.*_cred\.json|config\.|sessions\.json|flows\.json|demo-.*\.json|settings\.js|fleet\.db)/;
const STICKY = 0o1000;

const isMap = (content: unknown): boolean => typeof content === 'object' && content !== null && !Array.isArray(content);

/** Whether parsed JSON has the shape of a flow file. */
export function isFlows(content: unknown): content is Form[] {
  return Array.isArray(content) && content.every(isMap);
}

export function backupOf(flowFile: string): string {
  return join(dirname(flowFile), `.${basename(flowFile)}.backup`);
}

/** Returns undefined if there is no such file, and '' if it cannot be read, which Node-RED also takes for empty. */
export function textOf(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? undefined : '';
  }
}

function contentOf(path: string, isIntact: StoredFile['isIntact']): unknown {
  const content = parseOrNothing(textOf(path) ?? '');
  return isIntact(content) ? content : undefined;
}

function filesOf(flowFile: string): Record<'flows' | 'credentials' | 'key', StoredFile> & { sections: StoredFile[] } {
  const config = (section: string, without: string): StoredFile => {
    const path = join(dirname(flowFile), `.config.${section}.json`);
    return { path, backup: `${path}.backup`, isIntact: isMap, without };
  };
  const credentials = flowFile.replace(/\.json$/, '_cred.json');
  const enterAgain = 'enter the flows’ credentials again';
  return {
    flows: { path: flowFile, backup: backupOf(flowFile), isIntact: isFlows, without: 'start from the shipped flows' },
    credentials: { path: credentials, backup: backupOf(credentials), isIntact: isMap, without: enterAgain },
    key: config('runtime', `have a new key made and ${enterAgain}`),
    sections: SECTIONS.map((section) => config(section, 'have Node-RED make it again')),
  };
}

function describe({ path, backup, isIntact, without }: StoredFile, effect: string): string {
  const source = contentOf(backup, isIntact)
    ? `${backup} (Node-RED’s copy from before the last change)`
    : 'a copy from a backup';
  const remedy = `Correct it, replace it with ${source}, or delete it to ${without}; then restart.`;
  return `${path} is damaged, so ${effect}. ${remedy}`;
}

/** Returns undefined if every file is intact, or not there yet. */
export function findDamage(flowFile: string): Damage | undefined {
  const { flows, credentials, key, sections } = filesOf(flowFile);
  const read = ({ path, isIntact }: StoredFile): unknown => contentOf(path, isIntact);
  const isDamaged = (file: StoredFile): boolean => textOf(file.path) !== undefined && !read(file);
  const flowsProblem = isDamaged(flows) ? describe(flows, 'no flow runs and nothing scales') : undefined;
  const lost = [credentials, key].filter(isDamaged);
  const warnings = [
    ...lost.map((file) => describe(file, 'the flows lack their credentials and cannot be deployed')),
    ...sections.filter(isDamaged).map((file) => describe(file, 'flows cannot be deployed')),
  ];
  const problem = flowsProblem ?? warnings[0];
  if (!problem) return undefined;

  const refuse = (): Promise<never> => Promise.reject(new Error(problem));
  const settings = Object.fromEntries(sections.map((file, at) => [SECTIONS[at], read(file)]));
  const storage = {
    init: async () => undefined,
    getFlows: async () => (!flowsProblem && read(flows)) || refuse(),
    getCredentials: async () => (lost.length === 0 && read(credentials)) || {},
    getSettings: async () => ({ ...Object(read(key)), ...settings }),
    getLibraryEntry: async () => [],
    saveFlows: refuse,
    saveCredentials: refuse,
    saveLibraryEntry: refuse,
    // Node-RED saves its settings as it starts, and would not start if that failed.
    saveSettings: async () => undefined,
  };
  return { flowsProblem, warnings, storage };
}

/**
 * Makes the data directory private, since Node-RED writes its files with the default mode. A directory that is shared,
 * as /tmp is, or is another account's stays as it is, and the process then makes all its files private.
 */
export function makeDataDirPrivate(dataDir: string): void {
  if (statSync(dataDir).mode & STICKY || !makePrivate(dataDir)) process.umask(0o077);
  makeFilesPrivate(dataDir);
}

/** Makes the sensitive files private too, in case the directory is opened again or they are copied out of it. */
export function makeFilesPrivate(dataDir: string): void {
  for (const entry of readdirSync(dataDir, { withFileTypes: true })) {
    if (entry.isFile() && PRIVATE_FILE.test(entry.name)) makePrivate(join(dataDir, entry.name));
  }
}

/** Returns false if the path is another account's, is on a read-only mount, or has gone. */
function makePrivate(path: string): boolean {
  try {
    const { mode } = statSync(path);
    if (mode & 0o077) chmodSync(path, mode & 0o7700);
    return true;
  } catch {
    return false;
  }
}
