import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import type { Endpoint } from '../lib/model/resolver.ts';
import { framed, messagesOf } from './listeners.ts';
import { HEADER_BYTES } from './read-query.ts';
import type { Transport } from './write-reply.ts';

const IS_RESPONSE = 0x80;

type Settle = (reply?: Buffer) => void;

/** Sends one query from a port of its own. Resolves to undefined if no reply comes in time, and never rejects. */
export async function exchange(
  server: Endpoint,
  query: Buffer,
  transport: Transport,
  limitMs: number,
): Promise<Buffer | undefined> {
  const { promise, resolve } = Promise.withResolvers<Buffer | undefined>();
  const close = (transport === 'udp' ? overUdp : overTcp)(server, query, resolve);
  const limit = setTimeout(resolve, limitMs, undefined);
  const reply = await promise;
  clearTimeout(limit);
  close();
  return reply;
}

export function isReplyTo(query: Buffer, message: Buffer): boolean {
  if (message.length < HEADER_BYTES) return false;
  return message.readUInt16BE(0) === query.readUInt16BE(0) && (message.readUInt8(2) & IS_RESPONSE) !== 0;
}

function overUdp({ address, port }: Endpoint, query: Buffer, settle: Settle): () => void {
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  socket.on('error', () => settle());
  socket.on('message', (message) => isReplyTo(query, message) && settle(message));
  // A connected socket hears that server alone, and learns at once that its port is closed.
  socket.once('connect', () => socket.send(query, (error) => error && settle())).connect(port, address);
  return () => socket.close();
}

function overTcp({ address, port }: Endpoint, query: Buffer, settle: Settle): () => void {
  const socket = connect({ host: address, port, noDelay: true }).on('error', () => settle());
  socket.write(framed(query));
  const first = messagesOf(socket).next();
  first.then(({ value }) => settle(value && isReplyTo(query, value) ? value : undefined)).catch(() => settle());
  return () => socket.destroy();
}
