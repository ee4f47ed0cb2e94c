import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';

export interface JsonRequest extends Pick<RequestOptions, 'method' | 'signal' | 'createConnection'> {
  token?: string;
  body?: unknown;
}

/** Resolves when the response begins. Unlike fetch, it can pin a certificate, and refuses no port. */
export async function sendRequest(url: URL, { token, body, ...options }: JsonRequest): Promise<IncomingMessage> {
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(body !== undefined && { 'content-type': 'application/json' }),
  };
  // A fresh connection each time: a kept one can be closed by the server just as it is reused.
  const agent = options.createConnection ? undefined : false;
  const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, { ...options, headers, agent });
  // Once the response has begun, a failure shows on the response.
  request.on('error', () => undefined);
  request.end(body === undefined ? undefined : JSON.stringify(body));
  const [response] = await once(request, 'response');
  return response;
}

export async function requestText(url: URL, request: JsonRequest): Promise<{ status: number; text: string }> {
  const response = await sendRequest(url, request);
  return { status: response.statusCode ?? 0, text: await text(response) };
}
