import type { IncomingMessage } from 'node:http';
import { networkOf } from '../../dns-lb/client-network.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { BoundedMap } from '../../lib/support/bounded-map.ts';
import type { Authenticator, Caller } from './authenticators.ts';
import { digestOf } from './hashes.ts';
import { Refusal } from './refusal.ts';

interface FailureLimit {
  /** How many failures may come at once. */
  burst: number;
  /** After the burst, one more failure is allowed in this time. */
  everyMs: number;
}

const MOST_KEYS = 10_000;

/** Limits the rate of failures for each key, such as a client's address. */
export class FailureLimiter {
  readonly #limit: FailureLimit;
  /** When each key's failures will all have expired. */
  readonly #expiresAt = new BoundedMap<string, number>(MOST_KEYS);

  constructor(limit: FailureLimit) {
    this.#limit = limit;
  }

  /** Returns how long the key must wait before its next attempt, which is 0 if it may try now. */
  waitMs(key: string, now: number): number {
    const { burst, everyMs } = this.#limit;
    return Math.max(0, (this.#expiresAt.get(key) ?? now) - now - (burst - 1) * everyMs);
  }

  charge(key: string, now: number): void {
    const from = Math.max(this.#expiresAt.get(key) ?? now, now);
    this.#expiresAt.set(key, from + this.#limit.everyMs);
  }

  /** Takes back one charge and no more, so that a user's own logins cannot cancel guesses at another's password. */
  refund(key: string): void {
    const expiresAt = this.#expiresAt.get(key);
    if (expiresAt !== undefined) this.#expiresAt.set(key, expiresAt - this.#limit.everyMs);
  }
}

/** Results are cached, since hashing is slow on purpose and one page makes dozens of requests with one password. */
const CACHE_MS = 60_000;
const MOST_CACHED = 1000;

/** Checks passwords, and limits how fast they can be guessed. */
export class LoginThrottle {
  readonly #byClient = new FailureLimiter({ burst: 10, everyMs: 60_000 });
  // This limit is higher, so that no single client can lock a user out.
  readonly #byUser = new FailureLimiter({ burst: 100, everyMs: 6000 });
  readonly #cache = new BoundedMap<string, { until: number; result: Promise<Caller | undefined> }>(MOST_CACHED);
  readonly #check: Authenticator['byPassword'];
  readonly #revision: () => unknown;

  /** Cached results are ignored once `revision` returns another value. */
  constructor(check: Authenticator['byPassword'], revision: () => unknown = () => '') {
    this.#check = check;
    this.#revision = revision;
  }

  /** Checks a request's Basic credentials. Returns undefined if it has none, or wrong ones. */
  async tryBasic({ headers, socket }: IncomingMessage, now: number): Promise<Caller | undefined> {
    const encoded = /^Basic (.+)/i.exec(headers.authorization ?? '')?.[1];
    if (!encoded) return undefined;
    const [name = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
    return this.tryPassword(socket.remoteAddress ?? '', name, rest.join(':'), now);
  }

  /** Throws a `Refusal` while a limit is exceeded, even for the right password, or guessing could go on. */
  async tryPassword(address: string, name: string, password: string, now: number): Promise<Caller | undefined> {
    // An IPv6 client is counted by its network, since it has a new address for every guess.
    const client = address.includes('.') ? address : networkOf(address);
    const user = digestOf(name);
    const key = digestOf(JSON.stringify([client, name, password, this.#revision()]));
    const cached = this.#cache.get(key);
    const waitMs = Math.max(this.#byClient.waitMs(client, now), this.#byUser.waitMs(user, now));
    if (waitMs > 0) throw tooManyGuesses(Math.ceil(waitMs / 1000));
    if (cached && cached.until > now) return cached.result;

    // The attempt is charged before it is checked, or any number of guesses could be in flight together.
    this.#byClient.charge(client, now);
    this.#byUser.charge(user, now);
    const result = this.#check(name, password);
    this.#cache.set(key, { until: now + CACHE_MS, result });
    if (await result) {
      this.#byClient.refund(client);
      this.#byUser.refund(user);
    }
    return result;
  }
}

function tooManyGuesses(seconds: number): Refusal {
  const reason = new EdgetideError('unauthorized', 'Too many wrong passwords.', `Try again in ${seconds} s.`);
  return new Refusal(429, reason, { 'retry-after': String(seconds) });
}
