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
