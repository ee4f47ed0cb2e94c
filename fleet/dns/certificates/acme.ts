import { setTimeout as sleep } from 'node:timers/promises';
import acme, { type Authorization, type Client, type Order } from 'acme-client';
import type { KeyPair } from '../../../lib/model/front.ts';
import { namesMissing, newKey, pairOf, readChain, readKey } from './pem.ts';
import { Refusal, refusedName } from './refusal.ts';
import type { AcmeSettings } from './settings.ts';
import { Transport } from './transport.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;

type Withdraw = () => unknown;

export interface OrderRequest {
  names: readonly string[];
  settings: AcmeSettings;
  accountKey: string;
  /** Resolves once the name servers answer with the value. */
  publish(name: string, value: string): Promise<Withdraw>;
  signal: AbortSignal;
  /** It may abort `signal`. */
  beforeRequest(): void;
}

/** One order by DNS-01. It leaves out the library's `auto`, whose waits cannot be stopped and which asks public DNS. */
export class AcmeOrder {
  readonly #request: OrderRequest;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #host: string;
  readonly #published: Withdraw[] = [];

  constructor(request: OrderRequest) {
    const { settings, accountKey, signal } = request;
    const transport = new Transport(settings.ca, signal);
    this.#request = request;
    this.#transport = transport;
    this.#host = new URL(settings.directory).host;
    this.#client = new acme.Client({
      directoryUrl: settings.directory,
      accountKey,
      externalAccountBinding: settings.eab,
    });
    // `http` is not in the library's types, which is why its version is pinned.
    Object.assign((this.#client as Client & { http: object }).http, {
      maxBadNonceRetries: transport.maxBadNonceRetries,
      request: (url: string, method: string, options?: { data: unknown }) => {
        request.beforeRequest();
        signal.throwIfAborted();
        return transport.request(url, method, options?.data);
      },
    });
  }

  async run(): Promise<KeyPair> {
    const { names } = this.#request;
    await this.#signIn();
    const order = await this.#client.createOrder({ identifiers: names.map((value) => ({ type: 'dns', value })) });
    try {
      for (const authorization of await this.#authorizations(order)) await this.#answer(authorization);
      const validated = await this.#leaves('pending', order);
      if (validated.status !== 'ready') throw await this.#reasonFor(validated);
      return await this.#finalize(validated);
    } finally {
      await Promise.allSettled(this.#published.map(async (withdraw) => withdraw()));
    }
  }

  /** The key finds its account, so only the key is stored, and an account that the authority has lost is made again. */
  async #signIn(): Promise<void> {
    const { agree, email } = this.#request.settings;
    const contact = email ? [`mailto:${email}`] : undefined;
    const account = await this.#client.createAccount({ onlyReturnExisting: true }).catch((error: unknown) => {
      if (!(error instanceof Refusal && error.type === 'accountDoesNotExist')) throw error;
    });
    if (!account) await this.#client.createAccount({ termsOfServiceAgreed: agree, contact });
    else if (contact && String(account.contact) !== String(contact)) await this.#client.updateAccount({ contact });
  }

  /** One at a time, where the library would ask for all at once and meet the authority's limit on requests. */
  async #authorizations(order: Order): Promise<Authorization[]> {
    const all: Authorization[] = [];
    for (const url of order.authorizations)
      all.push(...(await this.#client.getAuthorizations({ ...order, authorizations: [url] })));
    return all;
  }

  async #answer(authorization: Authorization): Promise<void> {
    const name = authorization.identifier.value;
    if (authorization.status !== 'pending') return;
    const challenge = authorization.challenges.find(({ type }) => type === 'dns-01');
    if (!challenge || !this.#request.names.includes(name)) {
      throw new Refusal(
        `${this.#host} does not offer DNS-01 for the names ordered.`,
        'Turn that on there, or use another authority.',
      );
    }
    this.#published.push(
      await this.#request.publish(
        `_acme-challenge.${name}`,
        await this.#client.getChallengeKeyAuthorization(challenge),
      ),
    );
    if (challenge.status === 'pending') await this.#client.completeChallenge(challenge);
  }

  async #leaves(status: Order['status'], order: Order): Promise<Order> {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      const latest = await this.#client.getOrder(order);
      if (latest.status !== status) return latest;
      const asked = Math.min(this.#transport.retryAfter, 6 * LONGEST_PAUSE_MS);
      await sleep(Math.max(pause, asked), undefined, { signal: this.#request.signal });
    }
  }

  async #reasonFor(order: Order): Promise<Refusal> {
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
    const done = await this.#leaves('processing', order);
    if (done.status !== 'valid') throw await this.#reasonFor(done);
    const chain = readChain(String(await this.#client.getCertificate(done)), `The answer of ${this.#host}`);
    const pair = pairOf(chain, readKey(key, 'The order'));
    if (pair && namesMissing(chain[0], names).length === 0) return pair;
    throw new Refusal(`${this.#host} sent a certificate for another key or other names.`, 'Tell those who run it.');
  }
}
