import { randomInt } from 'node:crypto';
import { type Answer, answer, bareAnswer, kindOf, lookupOf, subjectOf } from './answer.ts';
import { HeldQueries } from './held-queries.ts';
import type { Reply } from './listener.ts';
import type { Lookup } from './lookup-counter.ts';
import { RateLimiter } from './rate-limiter.ts';
import { type Query, type Question, readQuery } from './read-query.ts';
import { DEFAULT_RATE_LIMIT, type DnsSettings } from './settings.ts';
import type { DnsPatch } from './table.ts';
import { type Transport, writeReply, writeTruncated } from './write-reply.ts';
import { isHeld, Zone } from './zone.ts';

export interface Observer {
  counted(lookup: Lookup): void;
  /** A lookup, already counted, has begun to wait. */
  held(name: string): void;
  limited(verdict: 'slip' | 'drop'): void;
}

interface HeldCopy {
  query: Query;
  transport: Transport;
  send(reply: Buffer): void;
}

/** A name server without sockets or a clock: bytes in, bytes out. Times are in milliseconds. */
export class Authority {
  readonly #limiter = new RateLimiter(randomInt(2 ** 31));
  readonly #held = new HeldQueries<HeldCopy>();
  readonly #observer: Observer;
  readonly #zone: Zone;
  #settings: DnsSettings;

  constructor(settings: DnsSettings, observer: Observer) {
    this.#settings = settings;
    this.#observer = observer;
    this.#zone = new Zone(settings);
  }

  amend(patch: DnsPatch): void {
    this.#zone.amend(patch);
    for (const name of [...patch.removed, ...patch.names]) {
      if (!isHeld(this.#zone.nodes.get(name))) this.#answerHeld(this.#held.release(name));
    }
  }

  /** The address stays, since the server's own record must say where it really listens. */
  configure({ zone, ttl, nameServer, rateLimit }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer, rateLimit };
    this.#zone.configure(this.#settings);
  }

  respond(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const query = readQuery(message);
    if (!query) return undefined;
    const subject = subjectOf(this.#zone, query);
    // Only over UDP can the client's address be forged.
    if (transport === 'udp') {
      const verdict = this.#limiter.judge(client, kindOf(subject), this.#settings.rateLimit ?? DEFAULT_RATE_LIMIT, now);
      if (verdict !== 'answer') this.#observer.limited(verdict);
      if (verdict === 'drop') return undefined;
      if (verdict === 'slip') return writeTruncated(query, bareAnswer(subject));
    }
    if (typeof subject !== 'number' && isHeld(subject.node)) {
      const lookup = lookupOf(subject.node, subject.question.type);
      if (lookup) return this.#hold(lookup, { ...query, question: subject.question }, transport, client, now);
    }
    const found = answer(this.#zone, subject);
    const { bytes, truncated } = writeReply(query, found, transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (found.lookup && !truncated) this.#observer.counted(found.lookup);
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

  #hold(
    lookup: Lookup,
    query: Query & { question: Question },
    transport: Transport,
    client: string,
    now: number,
  ): Reply {
    const { header, question } = query;
    // A copy, or the question would keep up to 64 KiB of its message alive.
    question.bytes = Buffer.from(question.bytes);
    const { promise, resolve } = Promise.withResolvers<Buffer>();
    const asking = { client, name: lookup.name, type: question.type, id: header.id, recursive: header.rd === 1 };
    const { held, repeat } = this.#held.admit(asking, { query, transport, send: resolve }, now);
    if (!repeat) this.#observer.counted(lookup);
    if (!held) return writeReply(query, this.#answerNow(query), transport).bytes;
    if (!repeat) this.#observer.held(lookup.name);
    return promise;
  }

  #answerHeld(lookups: HeldCopy[][]): void {
    for (const copies of lookups) {
      // Copies share one turn of the rotation, as their client uses only one reply.
      let found: Answer | undefined;
      for (const { query, transport, send } of copies) {
        found ??= this.#answerNow(query);
        send(writeReply(query, found, transport).bytes);
      }
    }
  }

  #answerNow(query: Query): Answer {
    return answer(this.#zone, subjectOf(this.#zone, query));
  }
}
