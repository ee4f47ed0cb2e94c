import { EdgetideError } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import { Authorizer } from './authorizer.ts';
import { refusal } from './failures.ts';
import { parseChallenge } from './headers.ts';
import { DOCKER_HUB, DOCKER_HUB_API } from './reference.ts';
import { type Answer, type Exchange, Transport } from './transport.ts';

export interface RegistryRequest extends Partial<Exchange> {
  /** What a token must allow: "repository:web:pull". */
  scope: string;
  /** For errors: "the image web:1". */
  what: string;
}

export interface RegistryOptions {
  signal?: AbortSignal;
  silenceMs?: number;
}

/** The size of manifest that the distribution specification asks every client to take. */
const LARGEST_DOCUMENT = 4 * 2 ** 20;
const LARGEST_ERROR = 2 ** 16;
const SILENCE_MS = 10_000;

export function pullScope(repository: string): string {
  return `repository:${repository}:pull`;
}

/** A client of the OCI distribution API, for one job on one registry. */
export class Registry {
  readonly name: string;
  readonly signal: AbortSignal | undefined;
  readonly transport: Transport;
  readonly #access: RegistryAccess;
  readonly #base: URL;
  readonly #authorizer: Authorizer;
  readonly #silenceMs: number;

  constructor(name: string, access: RegistryAccess = {}, { signal, silenceMs = SILENCE_MS }: RegistryOptions = {}) {
    this.name = name;
    this.signal = signal;
    this.transport = new Transport(name, access.ca, signal);
    this.#access = access;
    this.#base = new URL(`${access.plainHttp ? 'http' : 'https'}://${name === DOCKER_HUB ? DOCKER_HUB_API : name}/v2/`);
    this.#authorizer = new Authorizer(access, (...request) => this.#fetchToken(...request));
    this.#silenceMs = silenceMs;
  }

  /** Resolves to a successful answer, whose body the caller must read or destroy. A path is relative to /v2/. */
  async request(target: string | URL, { scope, what, ...exchange }: RegistryRequest): Promise<Answer> {
    const url = new URL(target, this.#base);
    const isOwn = ({ origin }: URL): boolean => origin === this.#base.origin;
    const authorization = isOwn(url) ? await this.#authorizer.header(scope) : undefined;
    const answer = await this.#send(url, exchange, authorization);
    // Only the registry itself may say where the password goes.
    const asks = answer.status === 401 && isOwn(url) && isOwn(answer.url);
    const challenge = asks ? parseChallenge(answer.response.headers['www-authenticate']) : undefined;
    if (!challenge) return this.#succeeded(answer, what);
    answer.response.destroy();
    return this.#succeeded(await this.#send(url, exchange, await this.#authorizer.header(scope, challenge)), what);
  }

  /** Like `request`, with the whole of a small body. */
  async document(target: string | URL, request: RegistryRequest): Promise<Answer & { bytes: Buffer }> {
    const answer = await this.request(target, request);
    return { ...answer, bytes: await this.#read(answer, request.what) };
  }

  /** Throws unless this is a registry, and takes the login. */
  async check(): Promise<void> {
    await this.document('', { scope: '', what: 'its API' }).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
      throw new EdgetideError('invalid', `${this.name} is not an OCI registry.`, 'Check the host and the port.');
    });
  }

  #send(url: URL, exchange: Partial<Exchange>, authorization: string | undefined): Promise<Answer> {
    const headers = { accept: '*/*', 'user-agent': 'edgetide', ...exchange.headers };
    const signed = { ...headers, ...(authorization && { authorization }) };
    return this.transport.send(url, { silenceMs: this.#silenceMs, ...exchange, headers: signed });
  }

  async #succeeded(answer: Answer, what: string): Promise<Answer> {
    const { status } = answer;
    if (status >= 200 && status < 300) return answer;
    const body = await this.transport.read(answer, LARGEST_ERROR).catch(() => undefined);
    throw refusal({ registry: this.name, access: this.#access, what, status, body: String(body ?? '') });
  }

  async #read(answer: Answer, what: string): Promise<Buffer> {
    const bytes = await this.transport.read(answer, LARGEST_DOCUMENT);
    if (bytes) return bytes;
    const problem = `The registry ${this.name} sent more than 4Mi to describe ${what}.`;
    throw new EdgetideError('invalid', problem, 'Check that it is an OCI registry, and that the image is whole.');
  }

  async #fetchToken(realm: string, query: [string, string][], authorization?: string): Promise<Buffer> {
    const url = this.transport.follow(this.#base, realm);
    for (const [name, value] of query) url.searchParams.append(name, value);
    const answer = await this.#send(url, { headers: { accept: 'application/json' } }, authorization);
    if (answer.status === 404) {
      answer.response.destroy();
      const problem = `The registry ${this.name} names a token service that ${url.host} does not have.`;
      throw new EdgetideError('unavailable', problem, 'Correct the realm in the registry’s settings.');
    }
    return this.#read(await this.#succeeded(answer, 'a token'), 'a token');
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof EdgetideError && error.kind === 'not-found';
}

/** For `catch`, where something may well be absent. */
export function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}
