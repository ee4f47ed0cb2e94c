import { codeOf, EdgetideError } from '../../lib/model/errors.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import { readPrivateText, writePrivateText } from '../../lib/support/private-text.ts';

export interface FileFormat<Content> {
  version: number;
  /** A zod schema, or a check that answers as one does. */
  schema: { safeParse(json: unknown): { data?: Content } };
  /** The remedy for a damaged file. */
  repair: string;
  /** The remedy for a newer file, if upgrading needs more words. */
  upgrade?: string;
}

/** Returns undefined if there is no such file. No error quotes the file, since it holds secrets. */
export function readPrivateFile<Content>(path: string, format: FileFormat<Content>): Content | undefined {
  const text = readPrivateText(path);
  return text === undefined ? undefined : parseVersioned(text, format, path);
}

/** Like `readPrivateFile`, but a damaged file is reported to `onDamage` and counts as missing. */
export function readIfIntact<T>(path: string, format: FileFormat<T>, onDamage: (why: string) => void): T | undefined {
  try {
    return readPrivateFile(path, format);
  } catch (error) {
    if (!(error instanceof EdgetideError && error.kind === 'invalid')) throw error;
    onDamage(error.message);
    return undefined;
  }
}

/** Parses JSON that has a `version`, and refuses a newer one. `place` names its source, and begins an error. */
export function parseVersioned<Content>(text: string, format: FileFormat<Content>, place: string): Content {
  const json = parseOrNothing(text) as { version?: unknown } | null | undefined;
  if (typeof json?.version === 'number' && json.version > format.version) {
    const problem = `${place} has format ${json.version}, and this Edgetide reads up to ${format.version}.`;
    throw new EdgetideError('conflict', problem, format.upgrade ?? 'Upgrade Edgetide.');
  }
  const { data } = format.schema.safeParse(json);
  if (data && json?.version === format.version) return data;
  throw new EdgetideError('invalid', `${place} is damaged.`, format.repair);
}

export function writePrivateFile<Content>(path: string, { version }: FileFormat<Content>, content: Content): void {
  writePrivateText(path, `${JSON.stringify({ version, ...content }, undefined, 2)}\n`);
}

/** Returns undefined if `work` fails because a file is missing. */
export function unlessMissing<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
