import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { ignoreError, type Listener, type Responder } from './listener.ts';

export interface TcpLimits {
  /** Runs from the last whole query, so that trickling bytes does not hold a connection (RFC 7766, 6.2.3). */
  idleMs: number;
  connections: number;
}

const TCP_LIMITS: TcpLimits = { idleMs: 10_000, connections: 256 };
const PREFIX_BYTES = 2;

export async function listenTcp(
  address: string,
  port: number,
  respond: Responder,
  limits: TcpLimits = TCP_LIMITS,
): Promise<Listener> {
  // In order of last use.
  const sockets = new Set<Socket>();
  const drop = (socket: Socket): void => {
    sockets.delete(socket);
    socket.destroy();
  };

  // Half-open, because a client may finish sending before it has read its replies.
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    // Refusing the newcomer instead would let idle connections lock everyone out.
    const [longestIdle] = sockets;
    if (longestIdle && sockets.size >= limits.connections) drop(longestIdle);
    sockets.add(socket);

    const idle = setTimeout(drop, limits.idleMs, socket);
    socket.on('error', ignoreError);
    socket.on('close', () => {
      clearTimeout(idle);
      sockets.delete(socket);
    });
    const onQuery = (): void => {
      idle.refresh();
      if (sockets.delete(socket)) sockets.add(socket);
    };
    serve(socket, respond, onQuery).catch(() => drop(socket));
  });
  server.on('error', ignoreError);
  await once(server.listen({ host: address, port, exclusive: true }), 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) drop(socket);
      }),
  };
}

async function serve(socket: Socket, respond: Responder, onQuery: () => void): Promise<void> {
  const client = socket.remoteAddress ?? '';
  const write = (reply: Buffer): Promise<unknown> => new Promise((resolve) => socket.write(framed(reply), resolve));
  const held = new Set<Promise<unknown>>();
  for await (const message of messagesOf(socket)) {
    if (socket.destroyed) return;
    const reply = respond(message, client);
    if (reply) onQuery();
    if (reply instanceof Promise) {
      // The queries behind it go ahead (RFC 7766, 6.2.1.1), or A and AAAA would wait a second each.
      const sent: Promise<unknown> = reply.then((late) => late && write(late)).then(() => held.delete(sent));
      held.add(sent);
      if (socket.writableNeedDrain) await sent;
    } else if (reply) {
      // Nothing more is read until the system has taken this reply, so a client that never reads costs no memory.
      await write(reply);
    }
    // A long pipeline must not starve the rest of the process.
    await setImmediate();
  }
  await Promise.all(held);
  socket.end();
}

export async function* messagesOf(socket: Socket): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= PREFIX_BYTES) {
      const end = PREFIX_BYTES + pending.readUInt16BE(0);
      if (pending.length < end) break;
      yield pending.subarray(PREFIX_BYTES, end);
      pending = pending.subarray(end);
    }
  }
}

export function framed(message: Buffer): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt16BE(message.length);
  return Buffer.concat([prefix, message]);
}
