import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import acme, { type Authorization, type Client, type Order } from 'acme-client';
import { codeOf, messageOf } from '../../../lib/model/errors.ts';
import type { KeyPair } from '../../../lib/model/ingress.ts';
import { backOffMs } from '../../../lib/support/back-off.ts';
import { type Clock, pause } from '../../../lib/support/clock.ts';
import { sendRequest } from '../../../lib/support/http-request.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import { readUpTo } from '../../../lib/support/read-input.ts';
import { AcmeError, refusedName, refusedRequest, unreached } from './acme-errors.ts';
import { namesMissing, newKey, pairOf, readChain, readKey } from './pem.ts';
import { retryAfterOf } from './schedule.ts';
import type { AcmeSettings } from './settings.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;
const REQUEST_LIMIT_MS = 30_000;
const LARGEST_ANSWER_BYTES = 256 * 1024;
const MOST_BAD_NONCES_IN_A_ROW = 20;

export interface OrderRequest {
  names: readonly string[];
  settings: AcmeSettings;
  accountKey: string;
  clock: Clock;
  signal: AbortSignal;
  /** Resolves, once the name servers answer with the value, to the function that withdraws it. */
  publish(name: string, value: string): Promise<() => void>;
  /** It may abort `signal`. */
  beforeRequest(): void;
}

/**
 * One order by DNS-01. It avoids the library's `auto`, whose waits cannot be stopped and which asks public DNS.
 * `acme-client` signs and shapes the requests, but this class sends them. The library's own sender sleeps through any
 * Retry-After, and shares its settings across the process.
 */
export class AcmeOrder {
  readonly #request: OrderRequest;
  readonly #client: Client;
  readonly #host: string;
  readonly #withdrawals: (() => void)[] = [];
  /** The Retry-After of the latest answer, in milliseconds. */
  #retryAfter = 0;
  #badNonces = 0;

  constructor(request: OrderRequest) {
    const { directory, eab } = request.settings;
    this.#request = request;
    this.#host = new URL(directory).host;
    this.#client = new acme.Client({
      directoryUrl: directory,
      accountKey: request.accountKey,
      externalAccountBinding: eab,
    });
    // `http` is not in the library's types, which is why its version is pinned.
    Object.assign((this.#client as Client & { http: object }).http, {
      // The library must not give up first, since it would drop the reason.
      maxBadNonceRetries: MOST_BAD_NONCES_IN_A_ROW,
      request: (url: string, method: string, options?: { data: unknown }) =>
        this.#send(new URL(url), method, options?.data),
    });
  }

  async run(): Promise<KeyPair> {
    const { names } = this.#request;
    await this.#signIn();
    const order = await this.#client.createOrder({ identifiers: names.map((value) => ({ type: 'dns', value })) });
    try {
      for (const authorization of await this.#authorizations(order)) await this.#solveChallenge(authorization);
      const validated = await this.#pollWhile('pending', order);
      if (validated.status !== 'ready') throw await this.#failureOf(validated);
      return await this.#finalize(validated);
    } finally {
      for (const withdraw of this.#withdrawals) withdraw();
    }
  }

  /**
   * Replaces acme-client's own requests. Those share one axios across the process, obey proxy variables, sleep through
   * a Retry-After of any length, cannot be stopped, and drop an error's type.
   */
  async #send(url: URL, method: string, body: unknown): Promise<Answer> {
    const { settings, signal, clock, beforeRequest } = this.#request;
    beforeRequest();
    signal.throwIfAborted();
    const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
    const headers = {
      'user-agent': 'edgetide',
      ...(body !== undefined && { 'content-type': 'application/jose+json' }),
    };
    const request = { method, headers, body, ca: settings.ca, signal: AbortSignal.any([signal, limit]) };
    const answer = await sendRequest(url, request)
      .then(readAnswer)
      .catch((error: unknown) => {
        signal.throwIfAborted();
        throw unreached(url.host, limit.aborted ? 'no answer in time' : (codeOf(error) ?? messageOf(error)));
      });
    this.#retryAfter = retryAfterOf(answer.headers['retry-after'], clock.now());
    const isBadNonce = answer.status === 400 && Object(answer.data).type === 'urn:ietf:params:acme:error:badNonce';
    if (body) this.#badNonces = isBadNonce ? this.#badNonces + 1 : 0;
    if (answer.status < 300 || (isBadNonce && this.#badNonces < MOST_BAD_NONCES_IN_A_ROW)) return answer;
    throw refusedRequest(url.host, answer.status, answer.data, this.#retryAfter);
  }

  /**
   * Finds the account by its key, so only the key is stored. An account that the authority has lost is created again.
   */
  async #signIn(): Promise<void> {
    const { agree, email } = this.#request.settings;
    const contact = email ? [`mailto:${email}`] : undefined;
    const account = await this.#client.createAccount({ onlyReturnExisting: true }).catch((error: unknown) => {
      if (!(error instanceof AcmeError && error.type === 'accountDoesNotExist')) throw error;
    });
    if (!account) await this.#client.createAccount({ termsOfServiceAgreed: agree, contact });
    else if (contact && String(account.contact) !== String(contact)) await this.#client.updateAccount({ contact });
  }

  /** Fetches them one at a time. The library would ask for all at once, and hit the authority's rate limit. */
  async #authorizations(order: Order): Promise<Authorization[]> {
    const all: Authorization[] = [];
    for (const url of order.authorizations)
      all.push(...(await this.#client.getAuthorizations({ ...order, authorizations: [url] })));
    return all;
  }

  async #solveChallenge(authorization: Authorization): Promise<void> {
    const name = authorization.identifier.value;
    if (authorization.status !== 'pending') return;
    const challenge = authorization.challenges.find(({ type }) => type === 'dns-01');
    if (!challenge || !this.#request.names.includes(name)) {
      const remedy = 'Turn that on there, or use another authority.';
      throw new AcmeError(`${this.#host} does not offer DNS-01 for the names ordered.`, remedy);
    }
    const proof = await this.#client.getChallengeKeyAuthorization(challenge);
    this.#withdrawals.push(await this.#request.publish(`_acme-challenge.${name}`, proof));
    if (challenge.status === 'pending') await this.#client.completeChallenge(challenge);
  }

  async #pollWhile(status: Order['status'], order: Order): Promise<Order> {
    for (let polls = 1; ; polls++) {
      const latest = await this.#client.getOrder(order);
      if (latest.status !== status) return latest;
      const asked = Math.min(this.#retryAfter, 6 * LONGEST_PAUSE_MS);
      const waitMs = Math.max(backOffMs(polls, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), asked);
      // If this is cancelled, the next request throws.
      await pause(waitMs, this.#request.signal, this.#request.clock);
    }
  }

  async #failureOf(order: Order): Promise<AcmeError> {
    for (const { identifier, challenges } of await this.#authorizations(order)) {
      const failed = challenges.find(({ error }) => error);
      if (failed) return refusedName(this.#host, identifier.value, failed.error);
    }
    return refusedName(this.#host, 'the order', order.error);
  }

  async #finalize(order: Order): Promise<KeyPair> {
    const { names } = this.#request;
    const key = newKey();
    const [, csr] = await acme.crypto.createCsr({ altNames: [...names] }, key);
    await this.#client.finalizeOrder(order, csr);
    const done = await this.#pollWhile('processing', order);
    if (done.status !== 'valid') throw await this.#failureOf(done);
    const chain = readChain(String(await this.#client.getCertificate(done)), `The answer of ${this.#host}`);
    const pair = pairOf(chain, readKey(key, 'The order'));
    if (pair && namesMissing(chain[0], names).length === 0) return pair;
    throw new AcmeError(`${this.#host} sent a certificate for another key or other names.`, 'Tell those who run it.');
  }
}

/** What acme-client reads of an answer. */
type Answer = { status: number; headers: IncomingHttpHeaders; data: unknown };

async function readAnswer(response: IncomingMessage): Promise<Answer> {
  const bytes = await readUpTo(response, LARGEST_ANSWER_BYTES);
  if (bytes.length > LARGEST_ANSWER_BYTES) throw new Error('its answer is too large');
  const text = bytes.toString();
  return { status: response.statusCode ?? 0, headers: response.headers, data: parseOrNothing(text) ?? text };
}
