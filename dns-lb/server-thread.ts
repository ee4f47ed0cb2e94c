import { extname } from 'node:path';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { messageOf } from '../lib/model/errors.ts';
import type { DnsSettings } from './settings.ts';
import {
  type NumberedOrder,
  type Order,
  type Report,
  type SharedState,
  SIGNAL,
  type ThreadData,
} from './thread-protocol.ts';

// The worker is .ts in a checkout and .js once built.
const WORKER_FILE = new URL(`./name-server-worker${extname(new URL(import.meta.url).pathname)}`, import.meta.url);

/** One life of the name server's thread. */
export class ServerThread {
  /** Resolves to the port. */
  readonly listening: Promise<number>;
  /** Resolves to the reason, once the thread has ended and its port is free. */
  readonly ended: Promise<string>;
  readonly #orders: MessagePort;
  readonly #signals: Int32Array;

  constructor(settings: DnsSettings, shared: SharedState, onHeld: (name: string) => void) {
    const { port1, port2 } = new MessageChannel();
    this.#orders = port1;
    this.#signals = shared.signals;
    const workerData: ThreadData = { ...shared, settings, orders: port2 };
    // The parent's flags, such as --input-type, may not suit a worker.
    const worker = new Worker(WORKER_FILE, { execArgv: [], workerData, transferList: [port2] });

    const listening = Promise.withResolvers<number>();
    let failure: unknown = new Error('its thread was ended');
    worker.on('message', (report: Report) => {
      if (report.type === 'held') onHeld(report.name);
      else if (report.type === 'listening') listening.resolve(report.port);
      else failure = Object.assign(new Error(report.message), { code: report.code });
    });
    worker.on('error', (error) => {
      failure = error;
    });
    this.listening = listening.promise;
    this.ended = new Promise((resolve) => {
      worker.on('exit', () => {
        Atomics.store(shared.signals, SIGNAL.serving, 0);
        listening.reject(failure);
        resolve(messageOf(failure));
      });
    });
  }

  /** The number that the next order will have. Numbers carry on from one thread to the next. */
  get nextOrder(): number {
    return Atomics.load(this.#signals, SIGNAL.sent) + 1;
  }

  /** The thread applies it before it answers another query. */
  send(order: Order): void {
    const number = this.nextOrder;
    this.#orders.postMessage({ number, order } satisfies NumberedOrder);
    Atomics.store(this.#signals, SIGNAL.sent, number);
  }
}
