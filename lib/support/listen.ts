import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';

export interface ListenAttempt {
  /** What wanted the port, as the subject of a sentence: "The name server". */
  who: string;
  address: string;
  port: number;
  /** How the user picks another port: "--dns-port". */
  setting: string;
}

export function listenError(error: unknown, { who, address, port, setting }: ListenAttempt): EdgetideError {
  const lead = `${who} cannot listen on ${address} port ${port}`;
  switch (codeOf(error)) {
    case 'EADDRINUSE':
      return new EdgetideError(
        'conflict',
        `${lead}: the port is already in use.`,
        `Stop the program that holds it, or choose another port with ${setting}.`,
      );
    case 'EACCES':
      return new EdgetideError(
        'unavailable',
        `${lead}: permission denied.`,
        `Ports under 1024 need root or CAP_NET_BIND_SERVICE; grant that, or choose a higher port with ${setting}.`,
      );
    case 'EADDRNOTAVAIL':
      return new EdgetideError(
        'invalid',
        `${lead}: this machine has no such address.`,
        'Choose one of the addresses that `ip address` lists.',
      );
    default:
      return new EdgetideError('unavailable', `${lead}: ${messageOf(error)}.`, 'Check the address and the port.');
  }
}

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
