import type { ClientRequest, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { createSecureContext, getCACertificates, type SecureContext } from 'node:tls';
import { EdgetideError } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import { BoundedMap } from '../lib/support/bounded-map.ts';
import { sendRequest } from '../lib/support/http-request.ts';
import { readUpTo } from '../lib/support/read-input.ts';
import { Authorizer, parseChallenge } from './authorizer.ts';
import { abortError, connectionError, ignoreNotFound, statusError, TransientError } from './failures.ts';
import { DOCKER_HUB, DOCKER_HUB_API } from './reference.ts';

export interface RegistryRequest {
  /** What a token must allow: "repository:web:pull". */
  scope: string;
  /** For errors: "the image web:1". */
  what: string;
  method?: string;
  headers?: OutgoingHttpHeaders;
  /** A function, since a redirect or a new token sends the body again. */
  body?: () => Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
  /** The longest time in which no byte may move. */
  silenceMs?: number;
}

export interface RegistryResponse {
  status: number;
  /** After redirects. */
  url: URL;
  response: IncomingMessage;
}

/** The size of manifest that the distribution specification asks every client to take. */
export const LARGEST_DOCUMENT: number = 4 * 2 ** 20;
const LARGEST_ERROR = 2 ** 16;
const SILENCE_MS = 10_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 5;
const PARALLEL_REQUESTS = 6;

const contexts = new BoundedMap<string, SecureContext>(8);

/** Adds to the usual authorities, since blobs often come from a public host. Cached, since loading them blocks. */
function contextTrusting(ca: string): SecureContext {
  const context = contexts.get(ca) ?? createSecureContext({ ca: [...getCACertificates(), ca] });
  contexts.set(ca, context);
  return context;
}

export function pullScope(repository: string): string {
  return `repository:${repository}:pull`;
}

/** A client of the OCI distribution API, for one job on one registry. */
export class Registry {
  readonly name: string;
  readonly signal: AbortSignal | undefined;
  readonly #access: RegistryAccess;
  readonly #base: URL;
  readonly #authorizer: Authorizer;
  readonly #silenceMs: number;

  constructor(name: string, access: RegistryAccess = {}, options: { signal?: AbortSignal; silenceMs?: number } = {}) {
    this.name = name;
    this.signal = options.signal;
    this.#access = access;
    this.#base = new URL(`${access.plainHttp ? 'http' : 'https'}://${name === DOCKER_HUB ? DOCKER_HUB_API : name}/v2/`);
    this.#authorizer = new Authorizer(access, (...request) => this.#fetchToken(...request));
    this.#silenceMs = options.silenceMs ?? SILENCE_MS;
  }

  /** Resolves to a successful response, whose body the caller must read or destroy. A path is relative to /v2/. */
  async request(target: string | URL, request: RegistryRequest): Promise<RegistryResponse> {
    const url = new URL(target, this.#base);
    const isOwn = ({ origin }: URL): boolean => origin === this.#base.origin;
    let answer = await this.#send(url, request, isOwn(url) ? await this.#authorizer.header(request.scope) : undefined);
    // Only the registry itself may say where the password goes.
    const needsLogin = answer.status === 401 && isOwn(url) && isOwn(answer.url);
    const challenge = needsLogin ? parseChallenge(answer.response.headers['www-authenticate']) : undefined;
    if (challenge) {
      answer.response.destroy();
      answer = await this.#send(url, request, await this.#authorizer.header(request.scope, challenge));
    }
    return this.#checkStatus(answer, request.what);
  }

  /** Like `request`, but also reads the body, which must be small. */
  async document(target: string | URL, request: RegistryRequest): Promise<RegistryResponse & { bytes: Buffer }> {
    const answer = await this.request(target, request);
    return { ...answer, bytes: await this.#readDocument(answer, request.what) };
  }

  /** Throws unless this is a registry that accepts the login. */
  async check(): Promise<void> {
    if (await this.document('', { scope: '', what: 'its API' }).catch(ignoreNotFound)) return;
    throw new EdgetideError('invalid', `${this.name} is not an OCI registry.`, 'Check the host and the port.');
  }

  /** Resolves an address that a response from `from` names. Throws unless it is safe to go there. */
  resolveLink(from: URL, location: string | undefined): URL {
    const url = location ? URL.parse(location, from.href) : null;
    if (!url || !['http:', 'https:'].includes(url.protocol)) throw this.#badLink('points to no valid address');
    if (from.protocol === 'https:' && url.protocol === 'http:') {
      throw this.#badLink(`points from TLS to plain HTTP, at ${url.host}`);
    }
    return url;
  }

  networkError(error: unknown, url: URL): EdgetideError {
    if (this.signal?.aborted) return abortError(`The request to the registry ${this.name}`, this.signal);
    return connectionError(error, this.name, url.host);
  }

  /** Follows redirects. `authorization` goes only to the origin of `first`. */
  async #send(first: URL, request: Partial<RegistryRequest>, authorization?: string): Promise<RegistryResponse> {
    let url = first;
    for (let hop = 0; hop <= MOST_REDIRECTS; hop++) {
      const login = authorization && url.origin === first.origin && { authorization };
      const headers = { accept: '*/*', 'user-agent': 'edgetide', ...request.headers, ...login };
      const response = await this.#sendOnce(url, { ...request, headers }).catch((error: unknown) => {
        throw this.networkError(error, url);
      });
      const { statusCode: status = 0 } = response;
      if (!REDIRECTS.includes(status)) return { status, url, response };
      response.destroy();
      url = this.resolveLink(url, response.headers.location);
    }
    throw this.#badLink('redirects without end');
  }

  async #sendOnce(url: URL, asked: Partial<RegistryRequest>): Promise<IncomingMessage> {
    const { method, headers, body, silenceMs: timeout = this.#silenceMs } = asked;
    this.signal?.throwIfAborted();
    let response: IncomingMessage | undefined;
    const onRequest = (request: ClientRequest): void => {
      request.on('timeout', () => {
        const problem = `The registry ${this.name} was silent for ${timeout / 1000} s.`;
        (response ?? request).destroy(new TransientError(problem, 'Check that it is running, and the network to it.'));
      });
    };
    const stream = body && Readable.from(body(), { objectMode: false });
    const secureContext = this.#access.ca ? contextTrusting(this.#access.ca) : undefined;
    response = await sendRequest(url, {
      method,
      headers,
      stream,
      timeout,
      secureContext,
      signal: this.signal,
      onRequest,
    });
    return response.on('error', () => undefined);
  }

  async #checkStatus(answer: RegistryResponse, what: string): Promise<RegistryResponse> {
    const { status, response } = answer;
    if (status >= 200 && status < 300) return answer;
    const body = await readUpTo(response, LARGEST_ERROR).then(String, () => '');
    throw statusError(this.name, this.#access, what, status, body);
  }

  async #readDocument({ response, url }: RegistryResponse, what: string): Promise<Buffer> {
    const bytes = await readUpTo(response, LARGEST_DOCUMENT).catch((error: unknown) => {
      throw this.networkError(error, url);
    });
    if (bytes.length <= LARGEST_DOCUMENT) return bytes;
    const problem = `The registry ${this.name} sent more than 4Mi to describe ${what}.`;
    throw new EdgetideError('invalid', problem, 'Check that it is an OCI registry, and that the image is whole.');
  }

  async #fetchToken(realm: string, query: [string, string][], authorization?: string): Promise<Buffer> {
    const url = this.resolveLink(this.#base, realm);
    for (const [name, value] of query) url.searchParams.append(name, value);
    const answer = await this.#send(url, { headers: { accept: 'application/json' } }, authorization);
    if (answer.status === 404) {
      answer.response.destroy();
      const problem = `The registry ${this.name} names a token service that ${url.host} does not have.`;
      throw new EdgetideError('unavailable', problem, 'Correct the realm in the registry’s settings.');
    }
    return this.#readDocument(await this.#checkStatus(answer, 'a token'), 'a token');
  }

  #badLink(problem: string): EdgetideError {
    const remedy = 'Correct the address that it, or the proxy before it, is set to give out.';
    return new EdgetideError('unavailable', `The registry ${this.name} ${problem}.`, remedy);
  }
}

/** Gives `work` a signal that aborts at the limit, and also once it settles, to end requests still under way. */
export async function withTimeLimit<Result>(
  limitMs: number,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new DOMException('Overdue', 'TimeoutError')), limitMs);
  try {
    return await work(limit.signal);
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
}

/** Maps in order, a few at a time, so that a long list neither crawls nor floods a registry. */
export async function mapInBatches<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let start = 0; start < items.length; start += PARALLEL_REQUESTS) {
    results.push(...(await Promise.all(items.slice(start, start + PARALLEL_REQUESTS).map(work))));
  }
  return results;
}
