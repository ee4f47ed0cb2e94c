// HAProxy writes a line for each HTTP request to a ring in its own memory, which the agent follows over the runtime
// API. With no reader the ring is overwritten, and with a slow one lines are dropped, so no request ever waits for it.

import type { Socket } from 'node:net';
import type { HaproxyControl } from './control.ts';

const RING = 'requests';
// That is over a second's lines at 10,000 requests a second.
export const RING_SETTINGS = { title: `ring ${RING}`, lines: ['format raw', 'size 1048576'] };
/** A frontend's settings. A line has nothing of the client or the URL. */
export const LOG_SETTINGS = [
  `log ring@${RING} format raw local0`,
  'log-format "%b %s %ST %ts %rc %TR %Tw %Tc %Ta %[date(0,ms)]"',
];

const LINE = /^(\S+) (\S+) (-?\d+) (\S)\S \+?(\d+) (-?\d+) (-?\d+) (-?\d+) (\d+) (\d+)$/;
const SWITCHING_PROTOCOLS = 101;
// Lines are left to gather for this long, so that a busy proxy does not wake the agent for each.
const GATHER_MS = 10;

export interface LoggedRequest {
  backend: string;
  server: string;
  /** From its first byte to the last of its answer. */
  totalMs: number;
  /** The part of that at the instance. It is absent if the request reached none. */
  servedMs?: number;
  /** In Unix milliseconds. Lines come in bunches, so their arrival does not tell. */
  endedAt: number;
  isError: boolean;
}

/** Returns undefined for a line about anything else, and for an upgraded connection, whose time is no response's. */
export function parseRequest(line: string): LoggedRequest | undefined {
  const [, backend, server = '', status, endedBy, ...figures] = LINE.exec(line) ?? [];
  if (backend === undefined || Number(status) === SWITCHING_PROTOCOLS) return undefined;
  const [retries = 0, headersMs = 0, queueMs = 0, connectMs = 0, totalMs = 0, endedAt = 0] = figures.map(Number);
  // After a retry, the time to connect includes the wait for a service to wake, or at an instance that had died.
  const beforeMs = headersMs + queueMs + (retries > 0 ? connectMs : 0);
  const servedMs = connectMs < 0 ? undefined : Math.max(totalMs - beforeMs, 0);
  // HAProxy logs a 503 for a client that gave up before it reached an instance.
  const isError = Number(status) >= 500 && !(endedBy === 'C' && servedMs === undefined);
  return { backend, server, totalMs, servedMs, endedAt, isError };
}

/** Passes on the requests that end from now on. The socket keeps a stopping HAProxy alive, so it must be closed first. */
export function followRequests(control: HaproxyControl, take: (requests: LoggedRequest[]) => void): Socket {
  const socket = control.open(`set timeout cli 86400; show events ${RING} -w -n`, {
    buffer: Buffer.allocUnsafe(2 ** 18),
    callback: (bytes, buffer) => onText(Buffer.from(buffer.buffer, buffer.byteOffset, bytes).toString('latin1')),
  });
  let rest = '';
  function onText(text: string): false {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    take(lines.flatMap((line) => parseRequest(line) ?? []));
    setTimeout(() => socket.resume(), GATHER_MS).unref();
    return false;
  }
  return socket.unref().on('error', () => undefined);
}
