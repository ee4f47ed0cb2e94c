import { randomUUID } from 'node:crypto';
import type { Transport } from '../../dns-lb/write-reply.ts';
import type { LookupEvent, LookupReply } from '../../lib/model/resolver.ts';
import { within } from '../../lib/support/clock.ts';

/** Passes queries up the orchestrator's own link, for a name server that this host cannot reach. */
export class Relay {
  readonly #announce: (event: LookupEvent) => void;
  readonly #waiting = new Map<string, { event: LookupEvent; settle(reply?: Buffer): void }>();
  #isOpen = false;

  constructor(announce: (event: LookupEvent) => void) {
    this.#announce = announce;
  }

  /** Call this once the orchestrator has sent a plan, which shows that it knows lookup events. Until then they wait. */
  open(): void {
    if (this.#isOpen) return;
    this.#isOpen = true;
    for (const { event } of this.#waiting.values()) this.#announce(event);
  }

  /** Returns undefined if no reply comes in time. */
  async ask(zone: string, query: Buffer, transport: Transport, limitMs: number): Promise<Buffer | undefined> {
    const event: LookupEvent = { type: 'lookup', id: randomUUID(), zone, transport, query: query.toString('base64') };
    const { promise, resolve } = Promise.withResolvers<Buffer | undefined>();
    this.#waiting.set(event.id, { event, settle: resolve });
    if (this.#isOpen) this.#announce(event);
    return within(limitMs, promise).finally(() => this.#waiting.delete(event.id));
  }

  replied({ id, reply }: LookupReply): void {
    this.#waiting.get(id)?.settle(reply === undefined ? undefined : Buffer.from(reply, 'base64'));
  }
}
