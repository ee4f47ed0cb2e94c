import { randomInt } from 'node:crypto';
import { type Answer, answer, bareAnswer, kindOf, lookupOf, subjectOf } from './answer.ts';
import { withEcho } from './client-subnet.ts';
import { type Asking, HeldQueries } from './held-queries.ts';
import type { Reply } from './listener.ts';
import type { Lookup } from './lookup-counter.ts';
import { PlainQuery } from './plain-query.ts';
import { RateLimiter, type ReplyKind, type Verdict } from './rate-limiter.ts';
import { type Query, readQuery } from './read-query.ts';
import { DEFAULT_RATE_LIMIT, type DnsSettings } from './settings.ts';
import type { DnsPatch } from './table.ts';
import { type Origin, Views } from './views.ts';
import { type Transport, writeReply, writeTruncated } from './write-reply.ts';
import { isHeld } from './zone.ts';

export interface Observer {
  /** `site` is the client's. */
  counted(lookup: Lookup, site: string): void;
  /** A lookup, already counted, has begun to wait. */
  held(name: string, site: string): void;
  limited(verdict: 'slip' | 'drop'): void;
}

interface HeldCopy {
  query: Query;
  site: string;
  transport: Transport;
  send(reply: Buffer): void;
}

/** A name server without sockets or a clock: bytes in, bytes out. Times are in milliseconds. */
export class Authority {
  readonly #limiter = new RateLimiter(randomInt(2 ** 31));
  readonly #held = new HeldQueries<HeldCopy>();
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

  /** The address stays, since the server's own record must say where it really listens. */
  configure({ zone, ttl, nameServer, rateLimit }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer, rateLimit };
    this.#views.configure(this.#settings);
  }

  respond(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const { view, echo, malformed } = this.#originOfPlain(message, client);
    const canned = malformed ? undefined : view.fastPath.match(message);
    if (!canned || (echo && !canned.fitsEcho) || this.#held.expectsEcho(canned.name, now)) {
      return this.respondInFull(message, transport, client, now);
    }
    const verdict = this.#judge(canned.kind, transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'answer' && canned.lookup) this.#observer.counted(canned.lookup, view.site);
    const reply = verdict === 'slip' ? view.fastPath.writeTruncated(message) : view.fastPath.write(canned, message);
    return echo ? withEcho(reply, echo) : reply;
  }

  /** The same reply and effects as `respond`, by way of dns2 whatever the message. */
  respondInFull(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const query = readQuery(message);
    if (!query) return undefined;
    const origin = this.#views.originOf(client, query.edns?.options);
    const { zone, site } = origin.view;
    if (origin.malformed) query.malformed = true;
    // Without its options, which would keep the whole message alive while it is held.
    if (query.edns) query.edns = { ...query.edns, options: undefined, echo: origin.echo };
    const subject = subjectOf(zone, query);
    const verdict = this.#judge(kindOf(subject), transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'slip') return writeTruncated(query, bareAnswer(subject));
    let echo = false;
    const lookup = lookupOf(subject);
    if (lookup && query.question) {
      const { id, rd } = query.header;
      const asker = origin.echo ? `${client} ${origin.echo.option.toString('hex')}` : client;
      const { name: asked, type } = query.question;
      const asking = { client: asker, name: lookup.name, asked, type, id, recursive: rd === 1 };
      echo = this.#held.isEcho(asking, now);
      if (!echo && this.#isHeld(lookup.name)) return this.#hold(lookup, asking, { query, site, transport }, now);
    }
    const { bytes, truncated } = writeReply(query, answer(zone, subject), transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (lookup && !truncated && !echo) this.#observer.counted(lookup, site);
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

  #judge(kind: ReplyKind, transport: Transport, client: string, now: number): Verdict {
    // Only over UDP can the client's address be forged.
    if (transport === 'tcp') return 'answer';
    const verdict = this.#limiter.judge(client, kind, this.#settings.rateLimit ?? DEFAULT_RATE_LIMIT, now);
    if (verdict !== 'answer') this.#observer.limited(verdict);
    return verdict;
  }

  /** A message that is not plain takes the full path, which looks again. */
  #originOfPlain(message: Buffer, client: string): Origin {
    const views = this.#views;
    return views.hasSites && this.#plain.read(message)
      ? views.originOf(client, this.#plain.optionsOf(message))
      : views.home;
  }

  /** A name has an address for every site's clients, or for none. */
  #isHeld(name: string): boolean {
    return isHeld(this.#views.home.view.zone.nodes.get(name));
  }

  #hold(lookup: Lookup, asking: Asking, copy: Omit<HeldCopy, 'send'>, now: number): Reply {
    const { query, site, transport } = copy;
    // A copy, or the question would keep up to 64 KiB of its message alive.
    if (query.question) query.question.bytes = Buffer.from(query.question.bytes);
    const { promise, resolve } = Promise.withResolvers<Buffer>();
    const { held, repeat } = this.#held.admit(asking, { ...copy, send: resolve }, now);
    if (!repeat) this.#observer.counted(lookup, site);
    if (!held) return writeReply(query, this.#answerNow(query, site), transport).bytes;
    if (!repeat) this.#observer.held(lookup.name, site);
    return promise;
  }

  #answerHeld(lookups: HeldCopy[][]): void {
    for (const copies of lookups) {
      // Copies share one turn of the rotation, as their client uses only one reply.
      let found: Answer | undefined;
      for (const { query, site, transport, send } of copies) {
        found ??= this.#answerNow(query, site);
        send(writeReply(query, found, transport).bytes);
      }
    }
  }

  #answerNow(query: Query, site: string): Answer {
    const { zone } = this.#views.of(site);
    return answer(zone, subjectOf(zone, query));
  }
}
