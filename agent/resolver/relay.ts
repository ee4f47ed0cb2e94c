import { randomUUID } from 'node:crypto';
import type { Transport } from '../../dns-lb/write-reply.ts';
import type { LookupEvent, LookupReply } from '../../lib/model/resolver.ts';

/** Passes queries up the orchestrator's own link, for a name server that this host cannot reach. */
export class Relay {
  readonly #announce: (event: LookupEvent) => void;
  readonly #waiting = new Map<string, { event: LookupEvent; settle(reply?: Buffer): void }>();
  #isUnderstood = false;

  constructor(announce: (event: LookupEvent) => void) {
    this.#announce = announce;
  }

  /** The orchestrator has sent a plan, so it knows these events. Until then they wait. */
  open(): void {
    if (this.#isUnderstood) return;
    this.#isUnderstood = true;
    for (const { event } of this.#waiting.values()) this.#announce(event);
  }

  /** Undefined if no reply comes in time. */
  async ask(zone: string, query: Buffer, transport: Transport, limitMs: number): Promise<Buffer | undefined> {
    const event: LookupEvent = { type: 'lookup', id: randomUUID(), zone, transport, query: query.toString('base64') };
    const { promise, resolve } = Promise.withResolvers<Buffer | undefined>();
    const limit = setTimeout(resolve, limitMs, undefined);
    this.#waiting.set(event.id, { event, settle: resolve });
    if (this.#isUnderstood) this.#announce(event);
    const reply = await promise;
    clearTimeout(limit);
    this.#waiting.delete(event.id);
    return reply;
  }

  replied({ id, reply }: LookupReply): void {
    this.#waiting.get(id)?.settle(reply === undefined ? undefined : Buffer.from(reply, 'base64'));
  }
}
