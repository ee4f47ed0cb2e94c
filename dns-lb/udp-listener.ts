import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { ignoreError, type Listener, type Responder } from './listener.ts';

/** Holds a burst while the event loop is busy. Linux's default has room for only about 250 queries. */
const RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024;

export async function listenUdp(address: string, port: number, respond: Responder): Promise<Listener> {
  // Without address reuse a second server fails, instead of silently taking the first one's queries.
  const socket = createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', reuseAddr: false, lookup: asGiven });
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
  growReceiveBuffer(socket);
  return { port: socket.address().port, close };
}

/** Every address here is numeric already. Node's own lookup would check that, and put each reply off by a tick. */
function asGiven(
  address: string,
  _family: unknown,
  done: (error: null, address: string, family: number) => void,
): void {
  done(null, address, 0);
}

function growReceiveBuffer(socket: Socket): void {
  try {
    socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
  } catch {
    // Linux grants what it can; other systems refuse a size over their limit and keep the default.
  }
}
