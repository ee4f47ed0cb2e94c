import type { IncomingMessage } from 'node:http';
import { networkOf } from '../../dns-lb/client-network.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Caller, Directory } from './directory.ts';
import { GuessBrake } from './guess-brake.ts';
import { digestOf } from './hashes.ts';
import { Refusal } from './refusal.ts';

/** Hashing is slow on purpose, and a page makes dozens of requests with one password, right or wrong. */
const REMEMBER_MS = 60_000;
const MOST_REMEMBERED = 1000;

/** Every password goes through one of these, which slows guessing. */
export class PasswordDoor {
  readonly #byClient = new GuessBrake({ burst: 10, everyMs: 60_000 });
  // Wider, so that no single client can lock a user out.
  readonly #byUser = new GuessBrake({ burst: 100, everyMs: 6000 });
  readonly #recent = new Map<string, { until: number; outcome: Promise<Caller | undefined> }>();
  readonly #check: Directory['byPassword'];
  readonly #edition: () => unknown;

  /** What was remembered no longer counts once `edition` gives something else. */
  constructor(check: Directory['byPassword'], edition: () => unknown = () => '') {
    this.#check = check;
    this.#edition = edition;
  }

  /** For a request that has Basic credentials. */
  async tryBasic({ headers, socket }: IncomingMessage, now: number): Promise<Caller | undefined> {
    const encoded = /^Basic (.+)/i.exec(headers.authorization ?? '')?.[1];
    if (!encoded) return undefined;
    const [name = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
    return this.tryPassword(socket.remoteAddress ?? '', name, rest.join(':'), now);
  }

  /** Throws a `Refusal` while the brake is on: even for the right password, or guessing could go on. */
  async tryPassword(address: string, name: string, password: string, now: number): Promise<Caller | undefined> {
    // An IPv6 client has more addresses than it could ever need guesses.
    const client = address.includes('.') ? address : networkOf(address);
    const user = digestOf(name);
    const key = digestOf(JSON.stringify([client, name, password, this.#edition()]));
    const known = this.#recent.get(key);
    const waitMs = Math.max(this.#byClient.waitMs(client, now), this.#byUser.waitMs(user, now));
    if (waitMs > 0) throw tooManyGuesses(Math.ceil(waitMs / 1000));
    if (known && known.until > now) return known.outcome;

    // Charged first, or any number of guesses could be in flight together.
    this.#byClient.charge(client, now);
    this.#byUser.charge(user, now);
    const outcome = this.#check(name, password);
    if (this.#recent.size >= MOST_REMEMBERED) this.#recent.clear();
    this.#recent.set(key, { until: now + REMEMBER_MS, outcome });
    if (await outcome) {
      this.#byClient.refund(client);
      this.#byUser.refund(user);
    }
    return outcome;
  }
}

function tooManyGuesses(seconds: number): Refusal {
  const reason = new EdgetideError('unauthorized', 'Too many wrong passwords.', `Try again in ${seconds} s.`);
  return new Refusal(429, reason, { 'retry-after': String(seconds) });
}
