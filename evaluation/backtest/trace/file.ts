import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { decodeText } from '../../../lib/support/text.ts';
import { invalid, TOO_LONG_REMEDY } from './source.ts';

const MAX_TRACE_MIB = 32;
export const MAX_TRACE_BYTES = MAX_TRACE_MIB * 1024 * 1024;
/** A code fence comes along when a table is copied from a web page. */
const MARKDOWN_FENCE = /^```\w*$/gm;
const HEAD_BYTES = 16_384;

/** A stream whose first bytes can be inspected. It is read only once, so it may be a pipe. */
interface OpenFile {
  head: Buffer;
  /** The whole content, including the head. */
  chunks: AsyncIterable<Buffer>;
}

/** Unpacks gzip, whatever the file is called. */
export async function openFile(path: string, content?: Buffer): Promise<OpenFile> {
  const file = await peek(withClearErrors(path, content ? Readable.from([content]) : createReadStream(path)));
  if (file.head[0] !== 0x1f || file.head[1] !== 0x8b) return file;
  // The callback can ignore errors, because they also reach the reader of the last stream.
  const unpacked = pipeline(file.chunks, createGunzip(), () => {});
  return peek(withClearErrors(path, unpacked));
}

export async function readText(path: string, { chunks }: OpenFile): Promise<string> {
  const kept: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > MAX_TRACE_BYTES) {
      const problem = `${path} is larger than the limit of ${MAX_TRACE_MIB} MiB for a trace other than an access log.`;
      throw invalid(problem, TOO_LONG_REMEDY);
    }
    kept.push(chunk);
  }
  const text = decodeText(Buffer.concat(kept));
  if (!text.includes('\0')) return text.replace(MARKDOWN_FENCE, '');
  throw invalid(`${path} is not a text file.`, 'Unpack it, or save it as CSV in UTF-8.');
}

async function peek(stream: AsyncGenerator<Buffer>): Promise<OpenFile> {
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const { done, value } = await stream.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* chunks(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* stream;
    } finally {
      await stream.return(undefined);
    }
  }
  return { head, chunks: chunks() };
}

async function* withClearErrors(path: string, stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* stream;
  } catch (error) {
    throw error instanceof EdgetideError ? error : unreadable(path, error);
  }
}

function unreadable(path: string, error: unknown): EdgetideError {
  switch (codeOf(error)) {
    case 'ENOENT':
      return new EdgetideError('not-found', `The trace ${path} does not exist.`, 'Check the path.');
    case 'EISDIR':
      return invalid(`${path} is a folder.`, 'Name one file in it.');
    case 'Z_BUF_ERROR':
    case 'Z_DATA_ERROR':
      return invalid(`${path} is a damaged gzip file: ${messageOf(error)}.`, 'Copy it again.');
    default:
      return invalid(`The trace ${path} cannot be read: ${messageOf(error)}.`, 'Check the path and its permissions.');
  }
}
