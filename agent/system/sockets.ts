import { readFile } from 'node:fs/promises';
import { endianness } from 'node:os';
import ipaddr from 'ipaddr.js';
import { sum } from '../../lib/support/counts.ts';

/** One row of /proc/net/tcp or tcp6. The ends stay in the kernel's spelling, since a table can have many thousands. */
export interface TcpSocket {
  local: string;
  remote: string;
  state: string;
  /** In hexadecimal. For a listener, it is the connections that wait to be accepted. */
  receiveQueue: string;
}

export const ESTABLISHED = '01';
export const LISTEN = '0A';
// With SYN_RECV, FIN_WAIT1, CLOSE_WAIT, LAST_ACK and CLOSING. In FIN_WAIT1 the server has closed, but the kernel may
// still hold megabytes for the client, which would be lost with a container's network.
const UNFINISHED: readonly string[] = [ESTABLISHED, '03', '04', '08', '09', '0B'];

function spell(bytes: number[]): string {
  const words = Buffer.from(bytes);
  return (endianness() === 'LE' ? words.swap32() : words).toString('hex').toUpperCase();
}

const IPV4_IN_IPV6 = spell([...Array<number>(10).fill(0), 255, 255]);
const ROW = new RegExp(
  `^ *\\d+: (?:${IPV4_IN_IPV6})?(\\w+:\\w+) (?:${IPV4_IN_IPV6})?(\\w+:\\w+) (\\w+)(?: \\w+:(\\w+))?`,
  'gm',
);

/** How the table spells an address, and with a port, one end of a socket. */
export function tableName(address: string, port?: number): string {
  const hexPort = port?.toString(16).toUpperCase().padStart(4, '0') ?? '';
  return `${spell(ipaddr.process(address).toByteArray())}:${hexPort}`;
}

export function parseSockets(table: string): TcpSocket[] {
  return Array.from(table.matchAll(ROW), ([, local = '', remote = '', state = '', receiveQueue = '0']) => ({
    local,
    remote,
    state,
    receiveQueue,
  }));
}

/** Returns the TCP sockets in the network namespace of `pid`. */
export async function readSockets(pid: number | 'self'): Promise<TcpSocket[]> {
  const tables = await Promise.all([
    readFile(`/proc/${pid}/net/tcp`, 'utf8'),
    // This file is absent where IPv6 is turned off.
    readFile(`/proc/${pid}/net/tcp6`, 'utf8').catch(() => ''),
  ]);
  return parseSockets(tables.join('\n'));
}

export function countSockets(sockets: TcpSocket[], address: string, port: number, states = UNFINISHED): number {
  const server = tableName(address, port);
  return sockets.filter(({ local, state }) => local === server && states.includes(state)).length;
}

/** Returns how many connections to the address and port their program has yet to accept. */
export function countUnaccepted(sockets: TcpSocket[], address: string, port: number): number {
  const names = [address, '0.0.0.0', '::'].map((bound) => tableName(bound, port));
  const listeners = sockets.filter(({ local, state }) => state === LISTEN && names.includes(local));
  return sum(listeners.map(({ receiveQueue }) => parseInt(receiveQueue, 16)));
}
