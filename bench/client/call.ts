import { connect } from 'node:net';
import { requestText } from '../../support/http-request.ts';

export interface Call {
  url: string;
  method?: string;
  body?: unknown;
  /** A Unix socket to use instead of the URL's host. */
  socket?: string;
}

/** One request to a contender's API, on a new connection. */
export async function call({ url, method = 'GET', body, socket }: Call): Promise<unknown> {
  const createConnection = socket === undefined ? undefined : () => connect(socket);
  const signal = AbortSignal.timeout(30_000);
  const { status, text } = await requestText(new URL(url), { method, body, createConnection, signal });
  if (status >= 300) throw new Error(`${method} ${url} answered ${status}: ${text.trim()}`);
  return text ? JSON.parse(text) : undefined;
}
