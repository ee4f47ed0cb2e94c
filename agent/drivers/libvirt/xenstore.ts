import type { XenstoreEntry } from '../../flavours/flavour.ts';
import { runProgram } from '../program.ts';

/** xenstore-write reads backslash escapes in a value, and would take a leading hyphen for an option. */
export function xenstoreEscaped(value: Buffer): string {
  return value
    .toString('latin1')
    .replace(/^-|[^ -[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

export async function writeXenstore(domainId: number, entries: readonly XenstoreEntry[]): Promise<void> {
  const words = entries.flatMap(([path, value]) => [`/local/domain/${domainId}/${path}`, xenstoreEscaped(value)]);
  await runProgram('xenstore-write', words);
}
