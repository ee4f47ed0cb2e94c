/** What a service answered while it was overloaded. */
interface Stretch {
  seconds: number;
  /** Counts only instances that had work. */
  instanceSeconds: number;
  arrived: number;
  answered: number;
}

/** One spell of overload: a stretch at one count, and a stretch at a higher one to judge against it. */
interface Overload {
  before: Stretch;
  after: Stretch;
  /** The least that a request has taken. The time may grow with the count, where that does not help. */
  workSeconds: number;
  /** How long the higher count has been tried. */
  triedSeconds: number;
}

// The log of the likelihood ratio that settles whether answers grew with the count or stayed as they were.
const SETTLED = 7;
// A smaller rise in the count is lost in the noise.
const RISE = { same: 1.1, telling: 1.4 };
// A gain of this much counts as help, however far the count rose for it.
const CLEAR_GAIN = 1.55;
const CATCHING_UP = 0.85;
// At the ceiling, answers this far from those at the higher count overturn the verdict.
const OVERTURNED = { below: 0.8, above: 2 };
const GATHER_SECONDS = 4;
const REQUESTS_TO_JUDGE = 3;
export const ANSWERS = { few: 40, kept: 300 };
const OVERLOAD_ENDS_AFTER_MS = 2000;
const PROVEN_FOR_MS = 3_600_000;
const RETRY_AFTER_MS = [60_000, 600_000];

const noStretch = (): Stretch => ({ seconds: 0, instanceSeconds: 0, arrived: 0, answered: 0 });
const countIn = ({ instanceSeconds, seconds }: Stretch): number => instanceSeconds / seconds;
const rateIn = ({ answered, seconds }: Stretch): number => answered / seconds;

function extend(stretch: Stretch, more: Stretch): void {
  const kept = Math.min(ANSWERS.kept / stretch.answered, 1);
  stretch.seconds = stretch.seconds * kept + more.seconds;
  stretch.instanceSeconds = stretch.instanceSeconds * kept + more.instanceSeconds;
  stretch.arrived = stretch.arrived * kept + more.arrived;
  stretch.answered = stretch.answered * kept + more.answered;
}

/** The log of the likelihood that two stretches share their answers as they share `exposure`. */
function fitBy(exposure: 'seconds' | 'instanceSeconds', before: Stretch, after: Stretch): number {
  const share = after[exposure] / (before[exposure] + after[exposure]);
  return after.answered * Math.log(share) + before.answered * Math.log(1 - share);
}

/** Says whether the higher count helped, or returns undefined while it is too soon to tell. */
function hasHelped({ before, after, workSeconds, triedSeconds }: Overload): boolean | undefined {
  if (after.answered < ANSWERS.few) return undefined;
  // With too few answers from before the rise to judge it by, the next rise is judged instead.
  if (before.answered < ANSWERS.few) return true;
  const odds = fitBy('instanceSeconds', before, after) - fitBy('seconds', before, after);
  // A service that is catching up answers only as much as there is to answer.
  if (odds > SETTLED || after.arrived < CATCHING_UP * after.answered) return true;
  // A new instance answers nothing until its first request is done, so a verdict against it must wait.
  const isFair = triedSeconds >= REQUESTS_TO_JUDGE * workSeconds;
  if (!isFair || (odds > -SETTLED && after.answered < ANSWERS.kept)) return undefined;
  return rateIn(after) / rateIn(before) >= Math.min(Math.sqrt(countIn(after) / countIn(before)), CLEAR_GAIN);
}

/**
 * Watches whether an overloaded service answers more as it grows. It does not if its instances all wait for one
 * database, or share a full host. Times are monotonic.
 */
export class Headway {
  #overload: Overload | undefined;
  #overloadedAt = -Infinity;
  /** The highest count that has lately been of use. */
  #proven = { count: 1, at: -Infinity };
  #stall: { count: number; rate: number; until: number } | undefined;
  #stalls = 0;

  /** The count to stay at, since more did not help. */
  get ceiling(): number | undefined {
    return this.#stall?.count;
  }

  /** Whether the overload at this count is a few seconds short of the answers that a rise could be judged against. */
  get isGathering(): boolean {
    const before = this.#overload?.before;
    return before !== undefined && before.answered < ANSWERS.few && rateIn(before) * GATHER_SECONDS >= ANSWERS.few;
  }

  /**
   * Returns the highest count that is worth having. Where a verdict `comesSoon`, or growth has just failed, the count
   * rises only in steps that can be judged. Otherwise a spike would have to wait for each step's first answers.
   */
  mostOfUse(comesSoon: boolean): number {
    const judged = Math.max(this.#proven.count, this.#overload ? Math.round(countIn(this.#overload.before)) : 0);
    return this.ceiling ?? (comesSoon || this.#stalls > 0 ? 2 * judged + 1 : Infinity);
  }

  coping(ready: number, now: number): void {
    // A service that catches up now and then answers as fast as requests come, whatever its count.
    if (!this.#stall) this.#overload = undefined;
    const calmMs = now - this.#overloadedAt;
    if (calmMs < OVERLOAD_ENDS_AFTER_MS) return;
    if (calmMs > Number(RETRY_AFTER_MS[0])) this.#stalls = 0;
    [this.#overload, this.#stall] = [undefined, undefined];
    this.#prove(ready, now);
  }

  /** `workSeconds` is what a request takes. */
  overloaded(stretch: Stretch, workSeconds: number, now: number): void {
    this.#overloadedAt = now;
    if (this.#stall && now >= this.#stall.until) this.#stall = undefined;
    if (stretch.instanceSeconds === 0) return;
    const overload = this.#overload;
    const rise = overload ? countIn(stretch) / countIn(overload.before) : 0;
    if (!overload || rise < 1 / RISE.telling) {
      this.#overload = { before: stretch, after: noStretch(), workSeconds, triedSeconds: 0 };
      return;
    }
    overload.workSeconds = Math.min(overload.workSeconds, workSeconds);
    if (rise < RISE.same) extend(overload.before, stretch);
    else if (rise >= RISE.telling && !this.#stall) this.#judge(overload, stretch, now);
    const { before } = overload;
    if (!this.#stall || before.answered < ANSWERS.kept / 2) return;
    // Fewer answers show that the higher count did help, and many more that whatever held the service back has eased.
    const share = rateIn(before) / this.#stall.rate;
    if (share < OVERTURNED.below) this.#prove(2 * this.#stall.count, now);
    if (share < OVERTURNED.below || share > OVERTURNED.above) this.#stall = undefined;
  }

  #prove(count: number, now: number): void {
    if (count >= this.#proven.count || now - this.#proven.at > PROVEN_FOR_MS) this.#proven = { count, at: now };
  }

  #judge(overload: Overload, stretch: Stretch, now: number): void {
    const { before, after } = overload;
    extend(after, stretch);
    overload.triedSeconds += stretch.seconds;
    const helped = hasHelped(overload);
    if (helped === undefined) return;
    Object.assign(overload, { before: helped ? after : before, after: noStretch(), triedSeconds: 0 });
    const count = Math.max(Math.round(countIn(overload.before)), 1);
    if (helped) this.#prove(count, now);
    else this.#stop(count, rateIn(after), now);
  }

  #stop(count: number, rate: number, now: number): void {
    const until = now + Number(RETRY_AFTER_MS[this.#stalls++] ?? RETRY_AFTER_MS.at(-1));
    this.#stall = { count, rate, until };
    this.#proven = { count, at: now };
  }
}
