import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';

const MAX_TRACE_MIB = 32;
export const MAX_TRACE_BYTES = MAX_TRACE_MIB * 1024 * 1024;

export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  if (text.includes('\0')) {
    throw new EdgetideError('invalid', `${path} is not a text file.`, 'Unpack it, or save it as CSV in UTF-8.');
  }
  return text.replace(/\r\n?/g, '\n');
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

/** UTF-16 shows in its byte order mark or, without one, in the zero half of its first ASCII character. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
