import type { IncomingMessage } from 'node:http';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

const BUFFERED_BYTES = 2 ** 19;

/**
 * Hands a long body to `take` in batches, no faster than it takes them. A batch is freed once `take` resolves, so
 * it must keep none. Rejects if `take` does; resolves to the error if the network fails.
 */
export async function drainBody(
  response: IncomingMessage,
  take: (chunks: Buffer[]) => Promise<void>,
): Promise<unknown> {
  let taking = Promise.resolve();
  const sink = new Writable({
    highWaterMark: BUFFERED_BYTES,
    writev(entries, done) {
      const chunks = entries.map(({ chunk }) => chunk);
      taking = take(chunks).then(() => chunks.forEach(free));
      taking.then(() => done(), done);
    },
  });
  // The HTTP parser listened first, and has copied what it needs.
  response.socket?.on('data', free);
  const broken = await pipeline(response, sink).catch((error: unknown) => error);
  await taking;
  return broken;
}

/** Left to the garbage collector, the spent buffers of a fast download pile up to some 70 MB. */
function free({ buffer, length }: Buffer): void {
  if (buffer instanceof ArrayBuffer && length > 0 && length === buffer.byteLength) buffer.transfer(0);
}
