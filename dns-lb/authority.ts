import { randomInt } from 'node:crypto';
import { type Answer, answer, bareAnswer, kindOf, lookupOf, subjectOf } from './answer.ts';
import { FastPath } from './fast-path.ts';
import { type Asking, HeldQueries } from './held-queries.ts';
import type { Reply } from './listener.ts';
import type { Lookup } from './lookup-counter.ts';
import { RateLimiter, type ReplyKind, type Verdict } from './rate-limiter.ts';
import { type Query, readQuery } from './read-query.ts';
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
  readonly #fastPath: FastPath;
  #settings: DnsSettings;

  constructor(settings: DnsSettings, observer: Observer) {
    this.#settings = settings;
    this.#observer = observer;
    this.#zone = new Zone(settings);
    this.#fastPath = new FastPath(this.#zone);
  }

  amend(patch: DnsPatch, now: number): void {
    for (const { name } of patch.held ?? []) if (!isHeld(this.#zone.nodes.get(name))) this.#held.forgetAnswered(name);
    this.#zone.amend(patch);
    for (const name of [...patch.removed, ...patch.names]) {
      this.#fastPath.refresh(name);
      if (!isHeld(this.#zone.nodes.get(name))) this.#answerHeld(this.#held.release(name, now));
    }
  }

  /** The address stays, since the server's own record must say where it really listens. */
  configure({ zone, ttl, nameServer, rateLimit }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer, rateLimit };
    this.#zone.configure(this.#settings);
    this.#fastPath.refreshAll();
  }

  respond(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const canned = this.#fastPath.match(message);
    if (!canned || this.#held.expectsEcho(canned.name, now)) return this.respondInFull(message, transport, client, now);
    const verdict = this.#judge(canned.kind, transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'slip') return this.#fastPath.writeTruncated(message);
    if (canned.lookup) this.#observer.counted(canned.lookup);
    return this.#fastPath.write(canned, message);
  }

  /** The same reply and effects as `respond`, by way of dns2 whatever the message. */
  respondInFull(message: Buffer, transport: Transport, client: string, now: number): Reply {
    const query = readQuery(message);
    if (!query) return undefined;
    const subject = subjectOf(this.#zone, query);
    const verdict = this.#judge(kindOf(subject), transport, client, now);
    if (verdict === 'drop') return undefined;
    if (verdict === 'slip') return writeTruncated(query, bareAnswer(subject));
    let echo = false;
    const lookup = typeof subject === 'number' ? undefined : lookupOf(subject.node, subject.question.type);
    if (lookup && query.question) {
      const { id, rd } = query.header;
      const asking = { client, name: lookup.name, type: query.question.type, id, recursive: rd === 1 };
      echo = this.#held.isEcho(asking, now);
      if (!echo && isHeld(this.#zone.nodes.get(lookup.name))) return this.#hold(lookup, asking, query, transport, now);
    }
    const { bytes, truncated } = writeReply(query, answer(this.#zone, subject), transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (lookup && !truncated && !echo) this.#observer.counted(lookup);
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

  #hold(lookup: Lookup, asking: Asking, query: Query, transport: Transport, now: number): Reply {
    // A copy, or the question would keep up to 64 KiB of its message alive.
    if (query.question) query.question.bytes = Buffer.from(query.question.bytes);
    const { promise, resolve } = Promise.withResolvers<Buffer>();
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
