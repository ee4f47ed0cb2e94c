import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { type ListenAttempt, listenError } from './listen-error.ts';

/** Returns the port, which the system chooses if the attempt names 0. */
export async function listen(server: Server, attempt: ListenAttempt): Promise<number> {
  try {
    await once(server.listen(attempt.port, attempt.address), 'listening');
  } catch (error) {
    throw listenError(error, attempt);
  }
  return (server.address() as AddressInfo).port;
}

/** Fails as `listen` would, and otherwise leaves the port free. */
export async function checkPortIsFree(attempt: ListenAttempt): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await listen(server, attempt);
  await once(server.close(), 'close');
}
