import { isLoopbackClient, networkOf } from './client-network.ts';

/** Each kind has its own allowance, so that a flood of made-up names does not block a network's real lookups. */
const REPLY_KINDS = ['addresses', 'other', 'missing', 'error'] as const;
export type ReplyKind = (typeof REPLY_KINDS)[number];

/** To slip is to reply with the question alone, marked truncated: a real client asks again by TCP. */
export type Verdict = 'answer' | 'slip' | 'drop';

export interface LimitedReplies {
  slipped: number;
  dropped: number;
}

export const BURST_SECONDS = 2;
/** A dropped query costs a resolver a timeout, so nothing is dropped until this many times the rate has slipped. */
export const SLIPS_PER_ANSWER = 4;

/** Networks that hash alike share a slot. Unlike a map, this cannot be grown or flushed with forged addresses. */
const SLOTS = 1 << 15;
const FNV_PRIME = 16_777_619;

/** Response rate limiting, so that queries with a forged source cannot make the server flood that address. */
export class RateLimiter {
  // For each slot, the time until which its allowance is spent.
  readonly #answers = new Float64Array(SLOTS);
  readonly #slips = new Float64Array(SLOTS);
  readonly #dropsNext = new Uint8Array(SLOTS);
  readonly #seed: number;

  /** A secret `seed` keeps outsiders from working out which networks share a slot. */
  constructor(seed: number) {
    this.#seed = seed;
  }

  /** `rate` is in replies a second, and 0 for no limit. `now` is in monotonic milliseconds. */
  judge(client: string, kind: ReplyKind, rate: number, now: number): Verdict {
    if (rate === 0 || isLoopbackClient(client)) return 'answer';
    const slot = this.#slotOf(networkOf(client), kind);
    if (spend(this.#answers, slot, rate, now)) return 'answer';
    if (!spend(this.#slips, slot, rate * SLIPS_PER_ANSWER, now)) {
      // Every other one still slips, so a resolver whose address is being forged gets through when it retries.
      const drops = this.#dropsNext[slot] === 1;
      this.#dropsNext[slot] = drops ? 0 : 1;
      if (drops) return 'drop';
    }
    return 'slip';
  }

  #slotOf(network: string, kind: ReplyKind): number {
    let hash = this.#seed;
    for (let index = 0; index < network.length; index++) hash = Math.imul(hash ^ network.charCodeAt(index), FNV_PRIME);
    // The low bits of such a hash depend on few bits of the seed.
    return ((hash ^ (hash >>> 16)) + REPLY_KINDS.indexOf(kind)) & (SLOTS - 1);
  }
}

function spend(spentUntil: Float64Array, slot: number, rate: number, now: number): boolean {
  const from = Math.max(spentUntil[slot] ?? 0, now);
  if (from - now >= BURST_SECONDS * 1000) return false;
  spentUntil[slot] = from + 1000 / rate;
  return true;
}
