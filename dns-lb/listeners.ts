import { createSocket, type RemoteInfo } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6, type Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { codeOf } from '../lib/model/errors.ts';
import type { Transport } from './write-reply.ts';

/** A reply, or for a held query a promise of one, which never rejects. Undefined if the message gets no reply. */
export type Reply = Buffer | Promise<Buffer> | undefined;

export type Responder = (message: Buffer, client: string) => Reply | Promise<Buffer | undefined>;

export interface Listener {
  readonly port: number;
  /** Resolves once the port is free. */
  close(): Promise<void>;
}

/** For errors that concern one client only: it will retry, and the other clients must not notice. */
function ignoreError(): void {}

/** Holds a burst while the event loop is busy. Linux's default has room for only about 250 queries. */
const RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024;

export async function listenUdp(address: string, port: number, respond: Responder): Promise<Listener> {
  // Without address reuse a second server fails, instead of silently taking the first one's queries.
  const socket = createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', reuseAddr: false, lookup: skipLookup });
  const close = (): Promise<void> => new Promise((resolve) => socket.close(resolve));
  socket.on('error', ignoreError);
  const send = (reply: Buffer, client: RemoteInfo): void => {
    try {
      socket.send(reply, client.port, client.address);
    } catch {
      // It throws for a source port of 0, which anyone can forge, and once the socket is closed.
    }
  };
  socket.on('message', (message, client) => {
    try {
      const reply = respond(message, client.address);
      if (reply instanceof Promise) void reply.then((late) => late && send(late, client));
      else if (reply) send(reply, client);
    } catch {
      // One query that cannot be answered must not stop the server.
    }
  });
  try {
    const listening = once(socket, 'listening');
    socket.bind({ address, port, exclusive: true });
    await listening;
  } catch (error) {
    await close();
    throw error;
  }
  try {
    socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
  } catch {
    // Linux grants what it can; other systems refuse a size over their limit and keep the default.
  }
  return { port: socket.address().port, close };
}

/** Replaces Node's lookup, which would delay each reply by a tick. Every address here is numeric already. */
function skipLookup(
  address: string,
  _family: unknown,
  done: (error: null, address: string, family: number) => void,
): void {
  done(null, address, 0);
}

export interface TcpLimits {
  /**
   * Counted from the last complete query, so that trickling bytes does not keep a connection open (RFC 7766, 6.2.3).
   */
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
      // Later queries go ahead of a held one (RFC 7766, 6.2.1.1), or A and AAAA would wait a second each.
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

/** A port that the system picks as free for TCP may be taken for UDP. */
const ANY_PORT_ATTEMPTS = 20;

/** Binds both protocols on one port, or neither. */
export async function listenOnBoth(
  address: string,
  port: number,
  responderFor: (transport: Transport) => Responder,
): Promise<Listener> {
  for (let attempt = 1; ; attempt++) {
    const tcp = await listenTcp(address, port, responderFor('tcp'));
    try {
      const udp = await listenUdp(address, tcp.port, responderFor('udp'));
      return { port: tcp.port, close: async () => void (await Promise.all([tcp.close(), udp.close()])) };
    } catch (error) {
      await tcp.close();
      if (port !== 0 || codeOf(error) !== 'EADDRINUSE' || attempt === ANY_PORT_ATTEMPTS) throw error;
    }
  }
}
