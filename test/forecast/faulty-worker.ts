import { parentPort } from 'node:worker_threads';
import type { FitRequest } from '../../lib/forecast/sarima-pool.ts';

// Stands in for the fitting thread: the number of steps chooses how it behaves.
parentPort?.on('message', ({ steps }: FitRequest) => {
  if (steps === 2) throw new Error('out of bounds');
  if (steps === 3) process.exit(1);
  if (steps === 4) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  parentPort?.postMessage({ values: [7] });
});
