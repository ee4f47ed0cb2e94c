import { setFlagsFromString } from 'node:v8';
import { Worker, type WorkerOptions } from 'node:worker_threads';

/**
 * Starts a worker thread. It also turns off the collection of WebAssembly code in this process: when a thread that ran
 * WebAssembly ends, Node.js 24 can free an import wrapper twice, and abort with "Check failed:
 * jit_page_->allocations_.erase(addr) == 1" (nodejs/node#66366). SARIMA is WebAssembly, and so is the type stripper
 * that loads a .ts thread.
 */
export function startThread(file: string | URL, options: WorkerOptions = {}): Worker {
  setFlagsFromString('--no-wasm-code-gc');
  // The parent's flags, such as --input-type, may not suit a worker.
  return new Worker(file, { execArgv: [], ...options });
}
