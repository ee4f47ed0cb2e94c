import { Endpoint, type EtcdTls, type Sending } from './endpoint.ts';
import { type EtcdError, isFault, silence, summarise } from './errors.ts';

export interface EtcdAccess extends EtcdTls {
  endpoints: string[];
  login?: { user: string; password: string };
}

export interface CallOptions {
  /** Whether it does no harm to apply it twice, or late. Only then does it go to a second member after a first has it. */
  repeatable?: boolean;
  limitMs?: number;
  signal?: AbortSignal;
}

const LIMIT_MS = 5000;
const HEAD_START_MS = 400;
const QUORUM_CHECK_MS = 400;

/** Sends each request to a member that works, and stays with that member. */
export class Gateway {
  readonly #endpoints: Endpoint[];
  readonly #login: EtcdAccess['login'];
  #token: string | undefined;
  #preferred = 0;
  /** Aborted on moving to another member, since a stream from a hung one would never end by itself. */
  #staying = new AbortController();

  constructor({ endpoints, login, ca, cert, key }: EtcdAccess) {
    this.#endpoints = endpoints.map((url) => new Endpoint(url, { ca, cert, key }));
    this.#login = login;
  }

  async call<T>(path: string, body: object, options: CallOptions = {}): Promise<T> {
    const { repeatable = false, limitMs = LIMIT_MS } = options;
    const over = new AbortController();
    const limit = setTimeout(() => over.abort(), limitMs);
    const signal = options.signal ? AbortSignal.any([over.signal, options.signal]) : over.signal;
    try {
      return await this.#firstAnswer<T>({ path, body, signal, repeatable });
    } finally {
      clearTimeout(limit);
      over.abort();
    }
  }

  /** `refusal` finds an error inside a message. The stream ends only by throwing. */
  async *stream<T>(
    path: string,
    body: object,
    cancel: AbortSignal,
    refusal: (message: T, origin: string) => EtcdError | undefined,
  ): AsyncGenerator<T> {
    const endpoint = this.#endpoints[this.#preferred] as Endpoint;
    const signal = AbortSignal.any([cancel, this.#staying.signal]);
    for await (const message of endpoint.stream<T>({ path, body, signal, token: this.#token, repeatable: false })) {
      const error = refusal(message, endpoint.origin);
      if (error) throw error;
      yield message;
    }
  }

  /** The metrics of the member that is in use, in Prometheus' format. They are empty if it gives none. */
  metrics(): Promise<string> {
    return (this.#endpoints[this.#preferred] as Endpoint).metrics(AbortSignal.timeout(LIMIT_MS));
  }

  close(): void {
    this.#staying.abort();
    for (const endpoint of this.#endpoints) endpoint.close();
  }

  /** A slow member is not given up, only raced by the next, so a busy machine does not look like a dead one. */
  #firstAnswer<T>(sending: Sending): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const [first, count] = [this.#preferred, this.#endpoints.length];
    const errors: EtcdError[] = [];
    let asked = 0;
    let headStart: NodeJS.Timeout | undefined;
    const askNext = (): void => {
      clearTimeout(headStart);
      if (asked === count || sending.signal.aborted) return;
      const index = (first + asked++) % count;
      if (sending.repeatable) headStart = setTimeout(askNext, HEAD_START_MS);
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
        if (sending.repeatable || !error.uncertain) askNext();
        else this.#move(first, (index + 1) % count);
        if (errors.length === asked) reject(summarise(errors));
      };
      this.#ask<T>(this.#endpoints[index] as Endpoint, sending).then(answered, failed);
    };
    askNext();
    if (asked === 0) reject(silence(this.#endpoints[first]?.origin ?? '', 'no answer in time'));
    return promise.finally(() => clearTimeout(headStart));
  }

  /** A member that loses its quorum while it has a request holds it for seconds, but tells a new one why at once. */
  #ask<T>(endpoint: Endpoint, sending: Sending): Promise<T> {
    const answer = this.#loggedIn<T>(endpoint, sending);
    if (!sending.repeatable) return answer;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const check = (): void => {
      endpoint.call({ ...sending, path: 'maintenance/status', body: {} }).catch((error: unknown) => {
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
    this.#staying.abort();
    this.#staying = new AbortController();
  }

  /** A token expires, and a restart of etcd or a change of its users voids it. A denied request was not applied. */
  async #loggedIn<T>(endpoint: Endpoint, sending: Sending): Promise<T> {
    try {
      return await endpoint.call<T>({ ...sending, token: this.#token });
    } catch (error) {
      if (!this.#login || !isFault(error, 'denied')) throw error;
      const body = { name: this.#login.user, password: this.#login.password };
      this.#token = undefined;
      const { token } = await endpoint.call<{ token: string }>({ ...sending, path: 'auth/authenticate', body });
      this.#token = token;
      return endpoint.call<T>({ ...sending, token });
    }
  }
}
