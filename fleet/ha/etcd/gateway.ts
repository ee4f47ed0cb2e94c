import type { ClientRequest, IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../../../lib/model/errors.ts';
import { requestText, sendRequest } from '../../../lib/support/http-request.ts';
import { KeptConnections } from '../../../lib/support/kept-connections.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import { EtcdError, errorFromEtcd, isFault, summarise, unreachable } from './errors.ts';
import type { WireEnvelope } from './wire.ts';

/** Each is in PEM. */
type EtcdTls = { ca?: string; cert?: string; key?: string };

export interface EtcdAccess extends EtcdTls {
  endpoints: string[];
  login?: { user: string; password: string };
}

export interface CallOptions {
  /** Whether it does no harm to apply it twice, or late. Only such a request is sent to a second member as well. */
  repeatable?: boolean;
  limitMs?: number;
  signal?: AbortSignal;
}

interface Call {
  path: string;
  body: object;
  signal: AbortSignal;
  token?: string;
  repeatable: boolean;
}

const LIMIT_MS = 5000;
const CONNECT_LIMIT_MS = 1500;
const HEAD_START_MS = 400;
const QUORUM_CHECK_MS = 400;

/** Sends each request to a member that works, and stays with that member. */
export class Gateway {
  readonly #endpoints: Endpoint[];
  readonly #login: EtcdAccess['login'];
  readonly #closed = new AbortController();
  #token: string | undefined;
  #preferred = 0;
  /** Aborted on moving to another member, since a stream from a hung one would never end by itself. */
  #moved = new AbortController();

  constructor({ endpoints, login, ca, cert, key }: EtcdAccess) {
    this.#endpoints = endpoints.map((url) => new Endpoint(url, { ca, cert, key }));
    this.#login = login;
  }

  async call<T>(path: string, body: object, options: CallOptions = {}): Promise<T> {
    const { repeatable = false, limitMs = LIMIT_MS } = options;
    const over = new AbortController();
    const limit = setTimeout(() => over.abort(), limitMs);
    const signal = AbortSignal.any([over.signal, this.#closed.signal, options.signal ?? []].flat());
    try {
      return await this.#firstAnswer<T>({ path, body, signal, repeatable });
    } finally {
      clearTimeout(limit);
      over.abort();
    }
  }

  /** The stream ends only by throwing. */
  stream<T>(path: string, body: object, cancel: AbortSignal): AsyncGenerator<T> {
    const signal = AbortSignal.any([cancel, this.#moved.signal, this.#closed.signal]);
    return this.#current.stream<T>({ path, body, signal, token: this.#token, repeatable: false });
  }

  /** The metrics of the member that is in use, in Prometheus' format. They are empty if it gives none. */
  async metrics(): Promise<string> {
    const { origin, tls } = this.#current;
    const signal = AbortSignal.any([AbortSignal.timeout(LIMIT_MS), this.#closed.signal]);
    const answer = await requestText(new URL('/metrics', origin), { ...tls, signal }).catch(() => undefined);
    return answer?.text ?? '';
  }

  close(): void {
    this.#closed.abort();
    for (const endpoint of this.#endpoints) endpoint.kept.close();
  }

  get #current(): Endpoint {
    return this.#endpoints[this.#preferred] as Endpoint;
  }

  /** A slow member is not given up, only raced by the next, so a busy machine does not look like a dead one. */
  #firstAnswer<T>(call: Call): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const [first, count] = [this.#preferred, this.#endpoints.length];
    const errors: EtcdError[] = [];
    let asked = 0;
    let headStart: NodeJS.Timeout | undefined;
    const askNext = (): void => {
      clearTimeout(headStart);
      if (asked === count || call.signal.aborted) return;
      const index = (first + asked++) % count;
      if (call.repeatable) headStart = setTimeout(askNext, HEAD_START_MS);
      const answered = (answer: T): void => {
        this.#move(first, index);
        resolve(answer);
      };
      const failed = (error: EtcdError): void => {
        if (!isFault(error, 'unreachable', 'no-quorum', 'tls')) {
          reject(error);
          return;
        }
        errors.push(error);
        if (call.repeatable || !error.uncertain) askNext();
        else this.#move(first, (index + 1) % count);
        if (errors.length === asked) reject(summarise(errors));
      };
      this.#ask<T>(this.#endpoints[index] as Endpoint, call).then(answered, failed);
    };
    askNext();
    if (asked === 0) reject(unreachable(this.#current.origin, 'no answer in time'));
    return promise.finally(() => clearTimeout(headStart));
  }

  /** A member that loses its quorum while it has a request holds it for seconds, but tells a new one why at once. */
  #ask<T>(endpoint: Endpoint, call: Call): Promise<T> {
    const answer = this.#loggedIn<T>(endpoint, call);
    if (!call.repeatable) return answer;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const check = (): void => {
      endpoint.call({ ...call, path: 'maintenance/status', body: {} }).catch((error: unknown) => {
        if (isFault(error, 'no-quorum')) reject(error);
      });
    };
    const checking = setInterval(check, QUORUM_CHECK_MS);
    answer.then(resolve, reject);
    return promise.finally(() => clearInterval(checking));
  }

  #move(from: number, to: number): void {
    if (this.#preferred !== from || from === to) return;
    this.#preferred = to;
    this.#moved.abort();
    this.#moved = new AbortController();
  }

  /** A token expires, and a restart of etcd or a change of its users voids it. A denied request was not applied. */
  async #loggedIn<T>(endpoint: Endpoint, call: Call): Promise<T> {
    try {
      return await endpoint.call<T>({ ...call, token: this.#token });
    } catch (error) {
      if (!this.#login || !isFault(error, 'denied')) throw error;
      const body = { name: this.#login.user, password: this.#login.password };
      this.#token = undefined;
      const { token } = await endpoint.call<{ token: string }>({ ...call, path: 'auth/authenticate', body });
      this.#token = token;
      return endpoint.call<T>({ ...call, token });
    }
  }
}

/** The JSON gateway of one member. It throws only EtcdError. */
class Endpoint {
  readonly origin: string;
  readonly kept: KeptConnections;
  readonly tls: EtcdTls;

  constructor(url: string, tls: EtcdTls) {
    this.origin = new URL(url).origin;
    this.kept = new KeptConnections(new URL(url));
    this.tls = tls;
  }

  async call<T>(call: Call): Promise<T> {
    const response = await this.#open(call);
    const answer = await text(response).catch((error: unknown) => {
      throw this.#failure(error, call, true);
    });
    // A streamed answer, such as a keep-alive's, may have a second line.
    return this.#read(answer.split('\n', 1)[0] ?? '', response);
  }

  /** The stream ends only by throwing. */
  async *stream<T>(call: Call): AsyncGenerator<T, never> {
    const response = await this.#open(call);
    try {
      for await (const line of linesOf(response)) yield this.#read<T>(line, response);
    } catch (error) {
      throw error instanceof EtcdError ? error : this.#failure(error, call, false);
    } finally {
      response.destroy();
    }
    throw unreachable(this.origin, 'it ended a watch');
  }

  #open(call: Call): Promise<IncomingMessage> {
    const { path, body, signal, token, repeatable } = call;
    // Without this header a member that has no leader holds requests for seconds, and watches for ever.
    const headers = { 'grpc-metadata-hasleader': 'true', ...(token && { authorization: token }) };
    // A write gets a new connection, so that a failure to connect proves that it was not applied.
    const kept = repeatable ? this.kept : undefined;
    let isConnected = false;
    const onRequest = (request: ClientRequest): void => {
      // After a stall of this process, the timer is due before the connection has been noticed.
      const giveUp = (): unknown => setImmediate(() => isConnected || request.destroy(new Error('no answer in time')));
      const limit = setTimeout(giveUp, CONNECT_LIMIT_MS);
      request.once('close', () => clearTimeout(limit));
      request.once('socket', (socket) => {
        isConnected = !socket.connecting;
        if (!isConnected) socket.once('connect', () => (isConnected = true));
      });
    };
    const request = { ...this.tls, method: 'POST', headers, body, signal, kept, onRequest };
    return sendRequest(new URL(`/v3/${path}`, this.origin), request).catch((error: unknown) => {
      throw this.#failure(error, call, isConnected);
    });
  }

  #read<T>(line: string, { statusCode }: IncomingMessage): T {
    const envelope = (parseOrNothing(line) ?? {}) as WireEnvelope;
    const { error, message, result, header } = envelope;
    const said = typeof error === 'object' ? error?.message : message;
    if (typeof said === 'string') throw errorFromEtcd(said, this.origin);
    // A watch that a compaction cancels is no error: its reader starts afresh.
    if (result?.canceled && !(Number(result.compact_revision) > 0)) {
      throw errorFromEtcd(result.cancel_reason ?? 'the watch was cancelled', this.origin);
    }
    if (statusCode === 200 && (result ?? header)) return (result ?? envelope) as T;
    if (statusCode === 400 && /CommonName|HTTPS/.test(line)) throw errorFromEtcd(line.slice(0, 200), this.origin);
    const cause = `what answers with status ${statusCode} is not the gateway of etcd 3.4 or later`;
    throw unreachable(this.origin, cause, true);
  }

  #failure(error: unknown, { signal }: Call, isConnected: boolean): EtcdError {
    if (signal.aborted) return unreachable(this.origin, 'no answer in time', isConnected);
    const code = codeOf(error);
    const isTls = /CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code ?? '');
    if (isTls) return new EtcdError('tls', `TLS with etcd at ${this.origin} failed (${code}).`);
    return unreachable(this.origin, code ?? messageOf(error), isConnected);
  }
}
