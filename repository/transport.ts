import type { ClientRequest, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { createSecureContext, getCACertificates, type SecureContext } from 'node:tls';
import { EdgetideError } from '../lib/model/errors.ts';
import { BoundedMap } from '../lib/support/bounded-map.ts';
import { sendRequest } from '../lib/support/http-request.ts';
import { readUpTo } from '../lib/support/read-input.ts';
import { connectionFailure, PassingError, stopped } from './failures.ts';

export interface Exchange {
  method?: string;
  headers: OutgoingHttpHeaders;
  /** A function, since a redirect or a fresh token sends the body again. */
  body?: () => Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
  /** The longest time in which no byte moves. */
  silenceMs: number;
}

export interface Answer {
  status: number;
  /** After redirects. */
  url: URL;
  response: IncomingMessage;
}

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 5;

const contexts = new BoundedMap<string, SecureContext>(8);

/** Adds to the usual authorities, since blobs often come from a public host. Cached, since loading them blocks. */
function contextTrusting(ca: string): SecureContext {
  const context = contexts.get(ca) ?? createSecureContext({ ca: [...getCACertificates(), ca] });
  contexts.set(ca, context);
  return context;
}

/** HTTP to one registry and to the servers that it names. */
export class Transport {
  readonly #registry: string;
  readonly #secureContext: SecureContext | undefined;
  readonly #signal: AbortSignal | undefined;

  constructor(registry: string, ca: string | undefined, signal: AbortSignal | undefined) {
    this.#registry = registry;
    this.#signal = signal;
    this.#secureContext = ca ? contextTrusting(ca) : undefined;
  }

  /** Resolves when the answer begins. Authorization goes no further than the origin of `first`. */
  async send(first: URL, exchange: Exchange): Promise<Answer> {
    const { authorization: _, ...anonymous } = exchange.headers;
    let url = first;
    for (let hop = 0; hop <= MOST_REDIRECTS; hop++) {
      const headers = url.origin === first.origin ? exchange.headers : anonymous;
      const response = await this.#once(url, { ...exchange, headers }).catch((error: unknown) => {
        throw this.failure(error, url);
      });
      const { statusCode: status = 0 } = response;
      if (!REDIRECTS.includes(status)) return { status, url, response };
      response.destroy();
      url = this.follow(url, response.headers.location);
    }
    throw this.#misled('redirects without end');
  }

  /** An address that an answer from `from` names, if it is safe to go there. */
  follow(from: URL, location: string | undefined): URL {
    const url = location ? URL.parse(location, from.href) : null;
    if (!url || !['http:', 'https:'].includes(url.protocol)) throw this.#misled('points to no valid address');
    if (from.protocol === 'https:' && url.protocol === 'http:') {
      throw this.#misled(`points from TLS to plain HTTP, at ${url.host}`);
    }
    return url;
  }

  /** The whole body, or undefined if it is longer than `most` bytes. */
  async read({ response, url }: Answer, most: number): Promise<Buffer | undefined> {
    const bytes = await readUpTo(response, most).catch((error: unknown) => {
      throw this.failure(error, url);
    });
    return bytes.length > most ? undefined : bytes;
  }

  failure(error: unknown, url: URL): EdgetideError {
    if (this.#signal?.aborted) return stopped(`The request to the registry ${this.#registry}`, this.#signal);
    return connectionFailure(error, this.#registry, url.host);
  }

  async #once(url: URL, { method, headers, body, silenceMs }: Exchange): Promise<IncomingMessage> {
    this.#signal?.throwIfAborted();
    let response: IncomingMessage | undefined;
    const onRequest = (request: ClientRequest): void => {
      request.on('timeout', () => {
        const problem = `The registry ${this.#registry} was silent for ${silenceMs / 1000} s.`;
        (response ?? request).destroy(new PassingError(problem, 'Check that it is running, and the network to it.'));
      });
    };
    const stream = body && Readable.from(body(), { objectMode: false });
    const connection = { timeout: silenceMs, secureContext: this.#secureContext, signal: this.#signal };
    response = await sendRequest(url, { method, headers, stream, onRequest, ...connection });
    return response.on('error', () => undefined);
  }

  #misled(problem: string): EdgetideError {
    const remedy = 'Correct the address that it, or the proxy before it, is set to give out.';
    return new EdgetideError('unavailable', `The registry ${this.#registry} ${problem}.`, remedy);
  }
}
