import { EdgetideError } from '../../../model/errors.ts';
import type { XenstoreEntry } from '../../flavours/flavour.ts';
import { runProgram } from '../program.ts';

// One request to xenstore holds 4,096 bytes, the path included.
const LONGEST_VALUE = 4000;

/** xenstore-write reads backslash escapes in a value, and would take a leading hyphen for an option. */
export function xenstoreEscaped(value: Buffer): string {
  return value
    .toString('latin1')
    .replace(/^-|[^ -[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

export async function writeXenstore(domainId: number, entries: readonly XenstoreEntry[]): Promise<void> {
  const words = entries.flatMap(([path, value]) => {
    if (value.length <= LONGEST_VALUE) return [`/local/domain/${domainId}/${path}`, xenstoreEscaped(value)];
    const problem = `The guest’s configuration is ${value.length} bytes, and xenstore takes ${LONGEST_VALUE}.`;
    throw new EdgetideError('invalid', problem, 'Shorten the build’s env or command.');
  });
  await runProgram('xenstore-write', words);
}
