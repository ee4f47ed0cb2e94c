import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { codeOf, messageOf } from '../../../lib/model/errors.ts';
import { readUpTo } from '../../../lib/support/read-input.ts';
import { refusedRequest, unreached } from './refusal.ts';
import { retryAfterOf } from './schedule.ts';

const REQUEST_LIMIT_MS = 30_000;
const LARGEST_ANSWER_BYTES = 256 * 1024;
const MOST_BAD_NONCES_IN_A_ROW = 20;

/** What acme-client reads of an answer. */
interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  data: unknown;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * One order's requests, in place of acme-client's own. Those share one axios across the process, obey proxy variables,
 * sleep through a Retry-After of any length, cannot be stopped, and drop an error's type.
 */
export class Transport {
  /** The library must try at least this often, so that it is this class that gives up, with the reason. */
  readonly maxBadNonceRetries: number = MOST_BAD_NONCES_IN_A_ROW;
  /** What the latest answer asked for, in milliseconds. */
  retryAfter = 0;
  readonly #ca: string | undefined;
  readonly #signal: AbortSignal;
  #badNonces = 0;

  constructor(ca: string | undefined, signal: AbortSignal) {
    this.#ca = ca;
    this.#signal = signal;
  }

  async request(address: string, method: string, body?: unknown): Promise<Answer> {
    const url = new URL(address);
    const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
    const answer = await this.#exchange(url, method, body, limit).catch((error: unknown) => {
      this.#signal.throwIfAborted();
      throw unreached(url.host, limit.aborted ? 'no answer in time' : (codeOf(error) ?? messageOf(error)));
    });
    this.retryAfter = retryAfterOf(answer.headers['retry-after'], Date.now());
    const isBadNonce = answer.status === 400 && Object(answer.data).type === 'urn:ietf:params:acme:error:badNonce';
    if (body) this.#badNonces = isBadNonce ? this.#badNonces + 1 : 0;
    if (answer.status < 300 || (isBadNonce && this.#badNonces < MOST_BAD_NONCES_IN_A_ROW)) return answer;
    throw refusedRequest(url.host, answer.status, answer.data, this.retryAfter);
  }

  async #exchange(url: URL, method: string, body: unknown, limit: AbortSignal): Promise<Answer> {
    const headers = {
      'user-agent': 'edgetide',
      ...(body !== undefined && { 'content-type': 'application/jose+json' }),
    };
    const signal = AbortSignal.any([this.#signal, limit]);
    const sent = request(url, { method, headers, signal, ca: this.#ca, agent: false });
    // Once the response has begun, a failure shows on the response.
    sent.on('error', () => undefined);
    sent.end(body === undefined ? undefined : JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const content = await readUpTo(response, LARGEST_ANSWER_BYTES);
    if (content.length > LARGEST_ANSWER_BYTES) throw new Error('its answer is too large');
    return { status: response.statusCode ?? 0, headers: response.headers, data: parsed(content.toString()) };
  }
}
