import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { codeOf, EdgetideError, messageOf } from '../../model/errors.ts';
import { decodeText } from '../../support/text.ts';

const MAX_TRACE_MIB = 32;
export const MAX_TRACE_BYTES = MAX_TRACE_MIB * 1024 * 1024;

export async function readText(path: string): Promise<string> {
  const text = decodeText(await readBytes(path));
  if (text.includes('\0')) {
    throw new EdgetideError('invalid', `${path} is not a text file.`, 'Unpack it, or save it as CSV in UTF-8.');
  }
  return text;
}

async function readBytes(path: string): Promise<Buffer> {
  try {
    if ((await stat(path)).size <= MAX_TRACE_BYTES) {
      // A pipe has no size, so the read has the limit too.
      const bytes = await buffer(createReadStream(path, { end: MAX_TRACE_BYTES }));
      if (bytes.length <= MAX_TRACE_BYTES) return bytes;
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  throw new EdgetideError(
    'invalid',
    `${path} is larger than the limit of ${MAX_TRACE_MIB} MiB for a trace.`,
    'Use a shorter period, or sum the demand over longer intervals.',
  );
}

function unreadable(path: string, error: unknown): EdgetideError {
  switch (codeOf(error)) {
    case 'ENOENT':
      return new EdgetideError('not-found', `The trace ${path} does not exist.`, 'Check the path.');
    case 'EISDIR':
      return new EdgetideError('invalid', `${path} is a folder.`, 'Name a CSV file.');
    default:
      return new EdgetideError(
        'invalid',
        `The trace ${path} cannot be read: ${messageOf(error)}.`,
        'Check the path and its permissions.',
      );
  }
}
