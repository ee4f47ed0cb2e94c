import { answer } from './answer.ts';
import { LookupCounter } from './lookup-counter.ts';
import { readQuery } from './read-query.ts';
import type { DnsSettings } from './settings.ts';
import type { DnsTable } from './table.ts';
import { type Transport, writeReply } from './write-reply.ts';
import { buildZone, type Zone } from './zone.ts';

/** A name server without sockets: bytes in, bytes out. */
export class Authority {
  readonly #counter = new LookupCounter();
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
  configure({ zone, ttl, nameServer }: DnsSettings): void {
    this.#settings = { ...this.#settings, zone, ttl, nameServer };
    this.#zone = buildZone(this.#settings, this.#table, this.#zone);
  }

  /** Undefined when the message gets no reply. */
  respond(message: Buffer, transport: Transport): Buffer | undefined {
    const query = readQuery(message);
    if (!query) return undefined;
    const found = answer(this.#zone, query);
    const { bytes, truncated } = writeReply(query, found, transport);
    // A truncated answer is asked for again over TCP, and counted then.
    if (found.lookup && !truncated) this.#counter.add(found.lookup);
    return bytes;
  }

  takeCounts(): Record<string, number> {
    return this.#counter.take();
  }
}
