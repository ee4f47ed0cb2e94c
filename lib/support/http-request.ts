import { once } from 'node:events';
import { type ClientRequest, request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { SecureContext } from 'node:tls';
import { codeOf } from '../model/errors.ts';
import type { KeptConnections } from './kept-connections.ts';

export interface JsonRequest extends Omit<RequestOptions, 'agent' | 'headers'> {
  token?: string;
  /** Sent as JSON. */
  body?: unknown;
  /** Sent as it comes, in place of a body. */
  stream?: Readable;
  headers?: OutgoingHttpHeaders;
  secureContext?: SecureContext;
  /** Only for a request that is safe to repeat. Without it, each has a new connection. */
  kept?: KeptConnections;
  /** Called before each attempt is sent, for a caller that watches its socket or times it. */
  onRequest?(request: ClientRequest): void;
}

/**
 * The project's HTTP client. It resolves when the response begins, and follows no redirect. Unlike fetch, it can pin a
 * certificate, refuses no port, and loads no WebAssembly parser into the agent. Loading `undici` would cost an agent
 * about 28 MB.
 */
export async function sendRequest(url: URL, asked: JsonRequest = {}): Promise<IncomingMessage> {
  const { token, body, stream, kept, onRequest, ...options } = asked;
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(body !== undefined && { 'content-type': 'application/json' }),
    ...options.headers,
  };
  const agent = kept?.agent ?? (options.createConnection ? undefined : false);
  const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { ...options, headers, agent });
  // Once the response has begun, a failure shows on the response.
  request.on('error', () => undefined);
  onRequest?.(request);
  if (stream) {
    stream.on('error', (error) => request.destroy(error)).pipe(request);
    request.once('close', () => stream.destroy());
  } else request.end(body === undefined ? undefined : JSON.stringify(body));
  try {
    const [response] = await once(request, 'response');
    return response;
  } catch (error) {
    // The server can close a kept connection just as it is reused. Each try uses one up, so this ends.
    if (request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '')) return sendRequest(url, asked);
    throw error;
  }
}

export async function requestText(url: URL, request?: JsonRequest): Promise<{ status: number; text: string }> {
  const response = await sendRequest(url, request);
  return { status: response.statusCode ?? 0, text: await text(response) };
}
