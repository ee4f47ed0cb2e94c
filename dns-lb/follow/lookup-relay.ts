import { type LookupsReport, MOST_COUNTED } from './wire.ts';

const EVERY_MS = 100;
// Lookups that piled up behind a slow report would pass for a burst.
const FRESH_MS = 1000;

type Lookups = Pick<LookupsReport, 'recent' | 'wanted'>;

/** Passes on what cannot wait for the interval's end. One report is on its way at a time, and a lost one is not repeated. */
export class LookupRelay {
  readonly #takeRecent: () => Iterable<[string, number]>;
  readonly #send: (lookups: Lookups) => Promise<unknown> | undefined;
  readonly #timer = setInterval(() => void this.#flush(), EVERY_MS);
  readonly #held = new Set<string>();
  #takenAt: number = performance.now();
  #isSending = false;

  constructor(takeRecent: () => Iterable<[string, number]>, send: (lookups: Lookups) => Promise<unknown> | undefined) {
    this.#takeRecent = takeRecent;
    this.#send = send;
  }

  held(name: string): void {
    this.#held.add(name);
    void this.#flush();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #flush(): Promise<void> {
    if (this.#isSending) return;
    const counts = [...this.#takeRecent()].slice(0, MOST_COUNTED);
    const isFresh = performance.now() - this.#takenAt < FRESH_MS;
    this.#takenAt = performance.now();
    if (!isFresh) for (const [name] of counts) this.#held.add(name);
    const lookups = { recent: isFresh ? counts : [], wanted: [...this.#held].slice(0, MOST_COUNTED) };
    this.#held.clear();
    if (lookups.recent.length + lookups.wanted.length === 0) return;
    this.#isSending = true;
    await this.#send(lookups)?.catch(() => undefined);
    this.#isSending = false;
    if (this.#held.size > 0) await this.#flush();
  }
}
