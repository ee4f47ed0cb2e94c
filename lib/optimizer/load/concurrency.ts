// An instance that works on c requests at once answers min(n, c) / S a second while it holds n. So its answers, tallied
// by how many it held, show c by maximum likelihood, whether its program computes or waits.

import type { InstanceLoad } from '../../model/load.ts';
import { areShort, depthOf, occupiedMsOf, SHORT_MS, WELL_OVER } from './held.ts';

interface Tally {
  /** The time for which any request was held. */
  seconds: number;
  /** The requests held, summed over those seconds. */
  busy: number;
  answered: number;
  /** The seconds that the answered requests spent at the instance. */
  served: number;
  /** For each of `LEVELS`, the part of `busy` that only waited if that is the concurrency. It ends where none did. */
  waited: number[];
}

/** The range of an instance's concurrency that the evidence allows. */
export interface Concurrency {
  least: number;
  /** It is known once requests have waited, as is the mean work of a request while they did. */
  most?: number;
  workMs?: number;
}

// A busy instance's answers are not independent, so a second of them counts for no more than this.
const ANSWERS_A_SECOND = 20;
// Each level remembers this many answers, so that a program that has changed is learned again.
const ANSWERS_KEPT = 400;
const ANSWERS_TO_SETTLE = 200;
const ANSWERS_TO_FADE = 10_000;
const ANSWERS_TO_LIMIT = 10;
const ANSWERS_TO_EXPECT = 30;
// Logs of likelihood ratios. They put a concurrency outside the range, show that there is a limit, and show a slowdown.
const UNLIKELY = 4.5;
const LIMITED = 7;
const SLOWED = 13;
const NARROW = 3;
const SLOWER_BY = 1.3;

/** Whole numbers up to 16, and then four to each doubling. */
function levelOf(busy: number): number {
  return busy <= 16 ? Math.max(Math.round(busy), 1) : Math.round(2 ** (Math.round(4 * Math.log2(busy)) / 4));
}

const LEVELS: number[] = [];
for (let level = 1; level < 1e6; level = level < 16 ? level + 1 : levelOf(level * 1.19)) LEVELS.push(level);

function tallyOf(instance: InstanceLoad, from: number, to: number, spanMs: number): Tally {
  const { answered, servedMs = 0, idleMs } = instance;
  const [seconds, depth] = [occupiedMsOf(instance, spanMs) / 1000, depthOf(instance, spanMs)];
  const busy = depth * seconds;
  // A mean of two may be three for part of the time. The report's two ends show that, unless they are mere instants.
  const ends = areShort(instance, spanMs) ? [depth] : [Math.max(from, 1), Math.max(to, 1)];
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const top = Math.max(depth, high);
  const waited = LEVELS.filter((level) => level < top).map((level) => {
    const isKnown = (level === 1 && idleMs !== undefined) || level >= high;
    const between = level <= low ? (low + high) / 2 - level : (high - level) ** 2 / (2 * (high - low));
    return seconds * Math.min(Math.max(depth - level, isKnown ? 0 : between), depth * (1 - level / top));
  });
  return { seconds, busy, answered, served: servedMs / 1000, waited };
}

const noTally = (): Tally => ({ seconds: 0, busy: 0, answered: 0, served: 0, waited: [] });

function scale(tally: Tally, by: number): void {
  tally.seconds *= by;
  tally.busy *= by;
  tally.answered *= by;
  tally.served *= by;
  tally.waited = tally.waited.map((waited) => waited * by);
}

function addTo(tally: Tally, more: Tally, weight: number): void {
  tally.seconds += more.seconds * weight;
  tally.busy += more.busy * weight;
  tally.answered += more.answered * weight;
  tally.served += more.served * weight;
  for (const [at, waited] of more.waited.entries()) tally.waited[at] = (tally.waited[at] ?? 0) + waited * weight;
}

/** The seconds of work that were done in a tally, if an instance works on so many at once. */
const workIn = ({ busy, waited }: Tally, concurrency: number): number =>
  busy - (waited[LEVELS.indexOf(concurrency)] ?? 0);

/** The log of the likelihood of some answers in so much work, at the rate that suits them best. */
const ownFit = (answered: number, work: number): number => (answered > 0 ? answered * Math.log(answered / work) : 0);

const weightOf = (answered: number, seconds: number): number =>
  Math.min(Math.max(ANSWERS_A_SECOND * seconds, 4) / answered, 1);

/** What one release's instances have answered at each level of load. */
export class ThroughputCurve {
  readonly #levels = new Map<number, Tally>();
  /** A cumulative sum of the evidence that instances now answer half as much as they did. */
  #slowdown = 0;
  #slowInARow = 0;
  #sinceFit = 0;
  /** The concurrency once it is exact, and the answers since an instance last held more. */
  #exact: number | undefined;
  #answeredWithin = 0;
  #lastExact: number | undefined;

  /** `held` and `holds` are the instance's level of load as the report began and ended. */
  add(instance: InstanceLoad, held: number, holds: number, spanMs: number): void {
    if (instance.busy === 0 && instance.answered === 0) return;
    const reading = tallyOf(instance, held, holds, spanMs);
    const { answered } = reading;
    const [seconds, busy] = [spanMs / 1000, depthOf(instance, spanMs)];
    this.#sinceFit += answered;
    this.#answeredWithin = held >= WELL_OVER * (this.#exact ?? 0) ? 0 : this.#answeredWithin + answered;
    // Levels can be compared only by answers from about the same time, since the work of a request drifts.
    if (this.#answeredWithin > ANSWERS_TO_SETTLE) return;
    // What was learned before a slowdown would pass for a limit, since the same arrivals now fill an instance more.
    if (this.#hasSlowed(reading, seconds)) {
      this.#levels.clear();
      [this.#slowdown, this.#lastExact] = [0, undefined];
    }
    // Each answer lowers the mean that follows it. Tallied by that mean, any program would seem to slow as it fills.
    const level = levelOf(busy > 3 * held + 3 || held > 3 * busy + 3 ? busy : held);
    const tally = this.#levels.get(level) ?? noTally();
    this.#levels.set(level, tally);
    addTo(tally, reading, weightOf(answered, seconds));
    if (tally.answered > ANSWERS_KEPT) scale(tally, ANSWERS_KEPT / tally.answered);
  }

  fit(): Concurrency {
    // A limit hides what lies above it, so the evidence for it must fade and be gathered again.
    // Each fit counts as one answer at most, which leaves a busy service hours between two such tests.
    for (const tally of this.#levels.values()) scale(tally, Math.exp(-Math.min(this.#sinceFit, 1) / ANSWERS_TO_FADE));
    this.#sinceFit = 0;
    const last = this.#lastExact;
    let found = this.#bestFit();
    if (last !== undefined && found.least >= WELL_OVER * last && Number(found.workMs) >= SHORT_MS * found.least) {
      // Beside older answers under high load, slower work looks like a higher concurrency. New answers will tell.
      for (const level of this.#levels.keys()) if (level >= WELL_OVER * last) this.#levels.delete(level);
      this.#lastExact = undefined;
      found = this.#bestFit();
    }
    this.#exact = found.most === found.least ? found.most : undefined;
    this.#lastExact = this.#exact ?? this.#lastExact;
    return found;
  }

  #bestFit(): Concurrency {
    const top = Math.max(1, ...this.#levels.keys());
    const candidates = LEVELS.filter((level) => level <= top);
    const fits = candidates.map((level) => this.#logLikelihood(level));
    const best = Math.max(...fits);
    const likely = candidates.filter((_, at) => best - Number(fits[at]) < UNLIKELY);
    const [least = top, most = top] = [likely[0], likely.at(-1)];
    // Any level above the limit may divide the answers best, since few may have come at the low ones.
    let split = WELL_OVER * most;
    while (split <= top && !waitsIn(this.#between(split, Infinity), this.#between(0, split), most)) split *= 2;
    if (split > top) return { least };
    const high = this.#between(WELL_OVER * most, Infinity);
    // The low end of a narrow range makes no request wait, and its answers, beside those under high load, still test it.
    const taken = most <= NARROW * least ? least : most;
    // A rate that rests on few answers is taken at the low end too.
    return { least, most: taken, workMs: (1000 * workIn(high, taken)) / (high.answered - Math.sqrt(high.answered)) };
  }

  #between(from: number, to: number): Tally {
    const pooled = noTally();
    for (const [level, tally] of this.#levels) if (level >= from && level < to) addTo(pooled, tally, 1);
    return pooled;
  }

  #hasSlowed(reading: Tally, spanSeconds: number): boolean {
    // An instance answers no less for holding more, and no less for each request if it holds fewer.
    let [due, quickest] = [0, Infinity];
    for (const { answered, seconds, busy, served } of this.#levels.values()) {
      if (answered < ANSWERS_TO_EXPECT || busy === 0) continue;
      const surely = answered - 2 * Math.sqrt(answered);
      due = Math.max(due, surely * Math.min(reading.seconds / seconds, reading.busy / busy));
      quickest = Math.min(quickest, served / answered);
    }
    const weight = weightOf(Math.max(due, reading.answered), spanSeconds);
    this.#slowdown = Math.max(this.#slowdown + weight * (due / 2 - reading.answered * Math.LN2), 0);
    // One very long request also leaves answers due, as do many that began together. Neither makes the rest slow.
    const isSlow = reading.served > SLOWER_BY * quickest * reading.answered;
    if (reading.answered > 0) this.#slowInARow = isSlow ? this.#slowInARow + reading.answered : 0;
    return this.#slowdown > SLOWED && this.#slowInARow >= ANSWERS_TO_LIMIT;
  }

  #logLikelihood(concurrency: number): number {
    let [logs, work, answered] = [0, 0, 0];
    for (const tally of this.#levels.values()) {
      const own = workIn(tally, concurrency);
      if (own <= 0) continue;
      logs += tally.answered * Math.log(own);
      answered += tally.answered;
      work += own;
    }
    return answered > 0 ? logs - answered * Math.log(work) : 0;
  }
}

/** Whether an instance under `high` load answered less for each request than under `low`, and took longer to. */
function waitsIn(high: Tally, low: Tally, concurrency: number): boolean {
  const apart = ownFit(low.answered, low.busy) + ownFit(high.answered, high.busy);
  const isBeyondChance = apart - ownFit(low.answered + high.answered, low.busy + high.busy) > LIMITED;
  const isFewer = SLOWER_BY * high.answered * low.busy < low.answered * high.busy;
  // Idle connections also fill an instance without adding answers, but they make no request slower.
  return (
    isFewer &&
    isBeyondChance &&
    high.answered >= ANSWERS_TO_LIMIT &&
    high.served > SLOWER_BY * workIn(high, concurrency)
  );
}
