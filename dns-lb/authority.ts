import { randomInt } from 'node:crypto';
import { answer, bareAnswer, kindOf, subjectOf } from './answer.ts';
import { LookupCounter } from './lookup-counter.ts';
import { type LimitedReplies, RateLimiter } from './rate-limiter.ts';
import { readQuery } from './read-query.ts';
import { DEFAULT_RATE_LIMIT, type DnsSettings } from './settings.ts';
import type { DnsTable } from './table.ts';
import { type Transport, writeReply, writeTruncated } from './write-reply.ts';
import { buildZone, type Zone } from './zone.ts';

/** A name server without sockets: bytes in, bytes out. */
export class Authority {
  readonly #counter = new LookupCounter();
  readonly #limiter = new RateLimiter(randomInt(2 ** 31));
  #settings: DnsSettings;
  #table: DnsTable;
  #zone: Zone;

  constructor(settings: DnsSettings, table: DnsTable) {
    this.#settings = settings;
    this.#table = table;
    this.#zone = buildZone(settings, table);
  }

  setTable(table: DnsTable): void {
    this.#table = table;
    this.#zone = buildZone(this.#settings, table, this.#zone);
  }

  /** The address stays, since the server's own record must say where it really listens. */
  configure({ zone, ttl, nameServer, rateLimit }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer, rateLimit };
    this.#zone = buildZone(this.#settings, this.#table, this.#zone);
  }

  /** Undefined when the message gets no reply. A `client` is given where its address may be forged, and is limited. */
  respond(message: Buffer, transport: Transport, client?: string, now = 0): Buffer | undefined {
    const query = readQuery(message);
    if (!query) return undefined;
    const subject = subjectOf(this.#zone, query);
    if (client !== undefined) {
      const verdict = this.#limiter.judge(client, kindOf(subject), this.#settings.rateLimit ?? DEFAULT_RATE_LIMIT, now);
      if (verdict === 'drop') return undefined;
      if (verdict === 'slip') return writeTruncated(query, bareAnswer(subject));
    }
    const found = answer(this.#zone, subject);
    const { bytes, truncated } = writeReply(query, found, transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (found.lookup && !truncated) this.#counter.add(found.lookup);
    return bytes;
  }

  get limited(): LimitedReplies {
    return { ...this.#limiter.limited };
  }

  takeCounts(): Record<string, number> {
    return this.#counter.take();
  }
}
