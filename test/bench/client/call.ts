import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { requestText } from '../../../lib/support/http-request.ts';

export interface Call {
  url: string;
  method?: string;
  body?: unknown;
  /** A Unix socket to use instead of the URL's host. */
  socket?: string;
  /** The certificate to trust, in PEM. */
  ca?: string;
  token?: string;
}

function connectorOf({ url, socket, ca }: Call): (() => Socket) | undefined {
  if (socket !== undefined) return () => connect(socket);
  const { hostname, port } = new URL(url);
  return ca === undefined ? undefined : () => connectTls({ host: hostname, port: Number(port), ca }).setNoDelay();
}

/** One request to a contender's API, on a new connection. */
export async function call(asked: Call): Promise<unknown> {
  const { url, method = 'GET', body, token } = asked;
  const createConnection = connectorOf(asked);
  const signal = AbortSignal.timeout(30_000);
  const { status, text } = await requestText(new URL(url), { method, body, token, createConnection, signal });
  if (status >= 300) throw new Error(`${method} ${url} answered ${status}: ${text.trim()}`);
  return text ? JSON.parse(text) : undefined;
}
