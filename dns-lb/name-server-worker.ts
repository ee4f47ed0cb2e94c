/** The name server's thread. It keeps answering while the flow's thread is busy. */

import { setImmediate } from 'node:timers/promises';
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { codeOf, messageOf } from '../lib/model/errors.ts';
import { DEFAULT_SITE } from '../lib/model/events.ts';
import { listenOnBoth, type Responder } from './listeners.ts';
import { type Counter, FAMILY_INDEX } from './lookup-counter.ts';
import { QueryHandler } from './query-handler.ts';
import { countedAs } from './table.ts';
import { LIMITED, type NumberedCommand, type Report, SIGNAL, type ThreadData } from './thread-protocol.ts';
import type { Transport } from './write-reply.ts';

const { settings, commands, signals, limited } = workerData as ThreadData;
const counters = new Map<string, Counter>();
const closing = Promise.withResolvers<void>();
let applied = 0;
let expiryTimer: NodeJS.Timeout | undefined;

function report(message: Report): void {
  parentPort?.postMessage(message);
}

const handler = new QueryHandler(settings, {
  counted({ name, family }, site): void {
    const counter = counters.get(site === DEFAULT_SITE ? name : countedAs(name, site));
    if (counter) Atomics.add(counter, family === 'ipv4' ? FAMILY_INDEX.ipv4 : FAMILY_INDEX.ipv6, 1);
  },
  held: (name, site) => report({ type: 'held', name: countedAs(name, site) }),
  limited(verdict): void {
    limited[LIMITED[verdict]] = (limited[LIMITED[verdict]] ?? 0) + 1;
  },
});

function apply({ number, command }: NumberedCommand): void {
  if (command.type === 'close') closing.resolve();
  if (command.type === 'configure') handler.configure(command.settings);
  if (command.type === 'amend') {
    for (const name of command.retired) counters.delete(name);
    for (const [name, counter] of command.counters) counters.set(name, counter);
    handler.amend(command.patch, performance.now());
  }
  applied = number;
  Atomics.store(signals, SIGNAL.applied, number);
}

/** Applies pending commands, since the event loop may deliver a query ahead of a command that was posted before it. */
function catchUp(): void {
  while (Atomics.load(signals, SIGNAL.sent) !== applied) {
    const received = receiveMessageOnPort(commands);
    if (!received) return;
    try {
      apply(received.message);
    } catch (error) {
      // Thrown outside the listener, which would blame one query and go on with half a table.
      process.nextTick(() => {
        throw error;
      });
    }
  }
}

function scheduleExpiry(): void {
  const deadline = handler.nextDeadline;
  if (expiryTimer || deadline === undefined) return;
  expiryTimer = setTimeout(expireHeld, Math.max(0, deadline - performance.now()));
}

function expireHeld(): void {
  expiryTimer = undefined;
  catchUp();
  handler.expire(performance.now());
  scheduleExpiry();
}

function responderFor(transport: Transport): Responder {
  return (message, client) => {
    catchUp();
    const reply = handler.respond(message, transport, client, performance.now());
    if (reply instanceof Promise) scheduleExpiry();
    return reply;
  };
}

process.on('exit', () => Atomics.store(signals, SIGNAL.serving, 0));
commands.on('message', apply);
catchUp();
const listener = await listenOnBoth(settings.address, settings.port, responderFor).catch((error: unknown) => {
  // An error's code does not survive the trip to another thread.
  report({ type: 'unbound', code: codeOf(error), message: messageOf(error) });
});
if (listener) {
  Atomics.store(signals, SIGNAL.serving, 1);
  report({ type: 'listening', port: listener.port });
  await closing.promise;
  handler.expire(Number.POSITIVE_INFINITY);
  // Lets the replies to the held queries leave.
  await setImmediate();
  await listener.close();
  clearTimeout(expiryTimer);
}
commands.close();
