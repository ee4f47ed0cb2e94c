import { randomInt } from 'node:crypto';
import { type Answer, answer, bareAnswer, kindOf, lookupOf, resolveQuery } from './answer.ts';
import { withEcho } from './edns-options.ts';
import { writeSlip } from './fast-path.ts';
import { HeldQueries, type QueryIdentity } from './held-queries.ts';
import type { Reply } from './listeners.ts';
import type { Lookup } from './lookup-counter.ts';
import { RateLimiter, type ReplyKind, type Verdict } from './rate-limiter.ts';
import { PlainQuery, type Query, readQuery } from './read-query.ts';
import { DEFAULT_RATE_LIMIT, type DnsSettings } from './settings.ts';
import type { DnsPatch } from './table.ts';
import { Views } from './views.ts';
import { type Transport, writeReply, writeTruncated } from './write-reply.ts';
import { isHeld } from './zone.ts';

export interface Observer {
  /** `site` is the client's. */
  counted(lookup: Lookup, site: string): void;
  /** A lookup has begun to wait for an address. It has been counted. */
  held(name: string, site: string): void;
  limited(verdict: 'slip' | 'drop'): void;
}

interface HeldQuery {
  query: Query;
  site: string;
  transport: Transport;
  send(reply: Buffer): void;
}

/** A name server without sockets or a clock: bytes in, bytes out. Times are in milliseconds. */
export class QueryHandler {
  readonly #limiter = new RateLimiter(randomInt(2 ** 31));
  readonly #held = new HeldQueries<HeldQuery>();
  readonly #observer: Observer;
  readonly #views: Views;
  readonly #plain = new PlainQuery();
  #settings: DnsSettings;

  constructor(settings: DnsSettings, observer: Observer) {
    this.#settings = settings;
    this.#observer = observer;
    this.#views = new Views(settings);
  }

  amend(patch: DnsPatch, now: number): void {
    for (const { name } of patch.held ?? []) if (!this.#isHeld(name)) this.#held.forgetAnswered(name);
    this.#views.amend(patch, this.#settings);
    for (const name of [...patch.removed, ...patch.names]) {
      if (!this.#isHeld(name)) this.#answerHeld(this.#held.release(name, now));
    }
  }

  /** Keeps the address, since the server's own record must say where it really listens. */
  configure({ zone, ttl, nameServer, rateLimit }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer, rateLimit };
    this.#views.configure(this.#settings);
  }

  respond(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const query = this.#plain;
    if (!query.read(message)) return this.respondInFull(message, transport, client, now);
    const options = this.#views.hasSites ? query.optionsOf(message) : undefined;
    const { view, echo, malformed } = this.#views.forClient(client, options);
    const precompiled = malformed ? undefined : view.fastPath.match(message, query);
    if (!precompiled || (echo && !precompiled.fitsEcho) || this.#held.expectsLateRetry(precompiled.name, now)) {
      return this.respondInFull(message, transport, client, now);
    }
    const verdict = this.#rateLimit(precompiled.kind, transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'answer' && precompiled.lookup) this.#observer.counted(precompiled.lookup, view.site);
    const reply = verdict === 'slip' ? writeSlip(message, query) : precompiled.write(message, query);
    return echo ? withEcho(reply, echo) : reply;
  }

  /** The full path: the same reply and effects as `respond`, but always through dns2. */
  respondInFull(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const query = readQuery(message);
    if (!query) return undefined;
    const seen = this.#views.forClient(client, query.edns?.options);
    const { zone, site } = seen.view;
    if (seen.malformed) query.malformed = true;
    // The options are dropped, since they would keep the whole message in memory while it is held.
    if (query.edns) query.edns = { ...query.edns, options: undefined, echo: seen.echo };
    const resolved = resolveQuery(zone, query);
    const verdict = this.#rateLimit(kindOf(resolved), transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'slip') return writeTruncated(query, bareAnswer(resolved));
    let isLateRetry = false;
    const lookup = lookupOf(resolved);
    if (lookup && query.question) {
      const { id, rd } = query.header;
      const asker = seen.echo ? `${client} ${seen.echo.option.toString('hex')}` : client;
      const { name: asked, type } = query.question;
      const identity = { client: asker, name: lookup.name, asked, type, id, recursive: rd === 1 };
      isLateRetry = this.#held.isLateRetry(identity, now);
      if (!isLateRetry && this.#isHeld(lookup.name))
        return this.#hold(lookup, identity, { query, site, transport }, now);
    }
    const { bytes, truncated } = writeReply(query, answer(zone, resolved), transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (lookup && !truncated && !isLateRetry) this.#observer.counted(lookup, site);
    return bytes;
  }

  /** When `expire` next has something to do. */
  get nextDeadline(): number | undefined {
    return this.#held.nextDeadline;
  }

  /** Answers the held queries that can wait no longer. */
  expire(now: number): void {
    this.#answerHeld(this.#held.expire(now));
  }

  #rateLimit(kind: ReplyKind, transport: Transport, client: string, now: number): Verdict {
    // Only over UDP can the client's address be forged.
    if (transport === 'tcp') return 'answer';
    const verdict = this.#limiter.judge(client, kind, this.#settings.rateLimit ?? DEFAULT_RATE_LIMIT, now);
    if (verdict !== 'answer') this.#observer.limited(verdict);
    return verdict;
  }

  /** A name has an address for every site's clients, or for none. */
  #isHeld(name: string): boolean {
    return isHeld(this.#views.fallback.view.zone.nodes.get(name));
  }

  #hold(lookup: Lookup, identity: QueryIdentity, held: Omit<HeldQuery, 'send'>, now: number): Reply {
    const { query, site, transport } = held;
    // Copied, or the question would keep up to 64 KiB of its message in memory.
    if (query.question) query.question.bytes = Buffer.from(query.question.bytes);
    const { promise, resolve } = Promise.withResolvers<Buffer>();
    const { isHeld, isRetry } = this.#held.hold(identity, { ...held, send: resolve }, now);
    if (!isRetry) this.#observer.counted(lookup, site);
    if (!isHeld) return writeReply(query, this.#answerNow(query, site), transport).bytes;
    if (!isRetry) this.#observer.held(lookup.name, site);
    return promise;
  }

  #answerHeld(lookups: HeldQuery[][]): void {
    for (const queries of lookups) {
      // Retries share one turn of the rotation, as their client uses only one reply.
      let found: Answer | undefined;
      for (const { query, site, transport, send } of queries) {
        found ??= this.#answerNow(query, site);
        send(writeReply(query, found, transport).bytes);
      }
    }
  }

  #answerNow(query: Query, site: string): Answer {
    const { zone } = this.#views.of(site);
    return answer(zone, resolveQuery(zone, query));
  }
}
