import { createInterface, type Interface } from 'node:readline';

/** Lines to iterate over. If the input breaks after the loop has been left, that is not an uncaught error. */
export function linesOf(input: NodeJS.ReadableStream): Interface {
  return createInterface({ input }).on('error', () => undefined);
}
