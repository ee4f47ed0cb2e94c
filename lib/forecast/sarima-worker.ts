import { parentPort } from 'node:worker_threads';
import type { FitRequest } from './sarima-pool.ts';

// `arima` binds the console as it loads, and whatever it printed would land in a command's JSON output.
console.log = console.error = console.warn = (): void => {};
const { fitSarima } = await import('./sarima-fit.ts');

// A throw is left to end the thread, since the WebAssembly memory stays corrupt after one.
parentPort?.on('message', (request: FitRequest) => parentPort?.postMessage(fitSarima(request)));
