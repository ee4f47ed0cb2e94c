/** A thread that asks every few milliseconds, answered or not, until it is sent a message. */
import { createSocket } from 'node:dgram';
import { parentPort, workerData } from 'node:worker_threads';
import { decode } from './client.ts';
import { query, RCODE, TYPE } from './wire.ts';

const MOST_QUERIES = 30_000;
const { port, answered } = workerData;
let sent = 0;

const socket = createSocket('udp4').on('message', (bytes) => {
  if (decode(bytes).rcode === RCODE.NOERROR) Atomics.add(answered, 0, 1);
});
const timer = setInterval(() => {
  if (sent < MOST_QUERIES) socket.send(query('web.edge.test', TYPE.A, { id: sent++ }), port, '127.0.0.1');
}, 4);
parentPort.once('message', () => {
  clearInterval(timer);
  parentPort.postMessage(sent);
});
