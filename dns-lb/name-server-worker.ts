/** The name server's thread. It keeps answering while the flow's thread is busy. */
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { codeOf, messageOf } from '../lib/model/errors.ts';
import { DEFAULT_SITE } from '../lib/model/events.ts';
import { Authority } from './authority.ts';
import { listen } from './listen.ts';
import { countedAs } from './table.ts';
import {
  LIMITED,
  type NumberedOrder,
  type Report,
  SIGNAL,
  TALLY,
  type Tally,
  type ThreadData,
} from './thread-protocol.ts';

const { settings, orders, signals, limited } = workerData as ThreadData;
const tallies = new Map<string, Tally>();
const closing = Promise.withResolvers<void>();
let applied = 0;

function report(message: Report): void {
  parentPort?.postMessage(message);
}

const authority = new Authority(settings, {
  counted({ name, family }, site): void {
    const tally = tallies.get(site === DEFAULT_SITE ? name : countedAs(name, site));
    if (tally) Atomics.add(tally, family === 'ipv4' ? TALLY.ipv4 : TALLY.ipv6, 1);
  },
  held: (name, site) => report({ type: 'held', name: countedAs(name, site) }),
  limited(verdict): void {
    limited[LIMITED[verdict]] = (limited[LIMITED[verdict]] ?? 0) + 1;
  },
});

function apply({ number, order }: NumberedOrder): void {
  if (order.type === 'close') closing.resolve();
  if (order.type === 'configure') authority.configure(order.settings);
  if (order.type === 'amend') {
    for (const name of order.retired) tallies.delete(name);
    for (const [name, tally] of order.tallies) tallies.set(name, tally);
    authority.amend(order.patch, performance.now());
  }
  applied = number;
  Atomics.store(signals, SIGNAL.applied, number);
}

/** The event loop may deliver a query ahead of an order that was posted before it. */
function catchUp(): void {
  while (Atomics.load(signals, SIGNAL.sent) !== applied) {
    const received = receiveMessageOnPort(orders);
    if (!received) return;
    try {
      apply(received.message);
    } catch (error) {
      // A listener would take it for one query's fault, and go on with half a table.
      process.nextTick(() => {
        throw error;
      });
    }
  }
}

process.on('exit', () => Atomics.store(signals, SIGNAL.serving, 0));
orders.on('message', apply);
catchUp();
const listener = await listen(authority, settings, catchUp).catch((error: unknown) => {
  // An error's code does not survive the trip to another thread.
  report({ type: 'unbound', code: codeOf(error), message: messageOf(error) });
});
if (listener) {
  Atomics.store(signals, SIGNAL.serving, 1);
  report({ type: 'listening', port: listener.port });
  await closing.promise;
  await listener.close();
}
orders.close();
