/** What a service answered while all of its instances were busy. */
interface Stretch {
  seconds: number;
  instanceSeconds: number;
  answered: number;
}

// The log of the likelihood ratio that settles whether answers grew with the count or stayed as they were.
const SETTLED = 9;
// A smaller rise in the count is lost in the noise.
const TELLING_RISE = 1.4;
const SAME_COUNT = 1.1;
const REQUESTS_TO_JUDGE = 4;
const ANSWERS_KEPT = 200;
const FEW_ANSWERS = 20;
const OVERLOAD_ENDS_AFTER_MS = 2000;
const PROVEN_FOR_MS = 600_000;
const RETRY_AFTER_MS = [60_000, 300_000, 900_000];

const noStretch = (): Stretch => ({ seconds: 0, instanceSeconds: 0, answered: 0 });
const countIn = ({ instanceSeconds, seconds }: Stretch): number => instanceSeconds / seconds;
const rateIn = ({ answered, seconds }: Stretch): number => answered / seconds;

function extend(stretch: Stretch, more: Stretch): void {
  const kept = Math.min(ANSWERS_KEPT / stretch.answered, 1);
  stretch.seconds = stretch.seconds * kept + more.seconds;
  stretch.instanceSeconds = stretch.instanceSeconds * kept + more.instanceSeconds;
  stretch.answered = stretch.answered * kept + more.answered;
}

/** The log of the likelihood that two stretches share their answers as they share `exposure`. */
function fitBy(exposure: 'seconds' | 'instanceSeconds', before: Stretch, after: Stretch): number {
  const share = after[exposure] / (before[exposure] + after[exposure]);
  return after.answered * Math.log(share) + before.answered * Math.log(1 - share);
}

/**
 * Watches whether an overloaded service answers more as it grows. It does not if its instances all wait for one
 * database, or share a full host. Times are monotonic.
 */
export class Headway {
  #before: Stretch | undefined;
  #after = noStretch();
  #overloadedAt = -Infinity;
  #proven = { count: 1, at: -Infinity };
  #stall: { count: number; rate: number; until: number } | undefined;
  #stalls = 0;

  /** The count to stay at, since more did not help. */
  get ceiling(): number | undefined {
    return this.#stall?.count;
  }

  /** The highest count that has lately been known to be of use. */
  get proven(): number {
    return this.#proven.count;
  }

  coping(ready: number, now: number): void {
    const calmMs = now - this.#overloadedAt;
    if (calmMs > Number(RETRY_AFTER_MS[0])) [this.#stall, this.#stalls] = [undefined, 0];
    if (calmMs < OVERLOAD_ENDS_AFTER_MS) return;
    this.#before = undefined;
    if (!this.#stall) this.#prove(ready, now);
  }

  overloaded(stretch: Stretch, now: number): void {
    this.#overloadedAt = now;
    if (this.#stall && now >= this.#stall.until) this.#stall = undefined;
    if (stretch.instanceSeconds === 0) return;
    const before = this.#before;
    const rise = before ? countIn(stretch) / countIn(before) : 0;
    if (!before || rise < 1 / TELLING_RISE) [this.#before, this.#after] = [stretch, noStretch()];
    else if (rise >= TELLING_RISE && !this.#stall) this.#judge(before, stretch, now);
    else if (rise < SAME_COUNT) extend(before, stretch);
    // Whatever held the service back has eased.
    if (this.#stall && before && before.answered >= ANSWERS_KEPT && rateIn(before) > 2 * this.#stall.rate)
      this.#stall = undefined;
  }

  #prove(count: number, now: number): void {
    if (count >= this.#proven.count || now - this.#proven.at > PROVEN_FOR_MS) this.#proven = { count, at: now };
  }

  #judge(before: Stretch, stretch: Stretch, now: number): void {
    const after = this.#after;
    extend(after, stretch);
    const odds = fitBy('instanceSeconds', before, after) - fitBy('seconds', before, after);
    // A new instance answers nothing until its first request is done, so a verdict against it must wait.
    const isFair = after.seconds >= (REQUESTS_TO_JUDGE * before.instanceSeconds) / before.answered;
    if (odds < -SETTLED && isFair) this.#stop(Math.max(Math.round(countIn(before)), 1), rateIn(after), now);
    // With too few answers from before the rise to judge it by, the next rise is judged instead.
    else if (odds > SETTLED || (before.answered < FEW_ANSWERS && after.answered >= FEW_ANSWERS)) {
      [this.#before, this.#after] = [after, noStretch()];
      this.#prove(Math.round(countIn(after)), now);
    }
  }

  #stop(count: number, rate: number, now: number): void {
    const until = now + Number(RETRY_AFTER_MS[this.#stalls++] ?? RETRY_AFTER_MS.at(-1));
    this.#stall = { count, rate, until };
    this.#proven = { count, at: now };
    this.#after = noStretch();
  }
}
