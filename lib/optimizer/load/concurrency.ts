// An instance that works on c requests at once answers min(n, c) / S a second while it holds n. So its answers, tallied
// by how many it held, show c by maximum likelihood, whether its program computes or waits.

import type { InstanceLoad } from '../../model/load.ts';
import { sum } from '../../support/counts.ts';

interface Tally {
  seconds: number;
  /** The requests held, summed over those seconds. */
  busy: number;
  answered: number;
  /** The seconds that the answered requests spent at the instance. */
  served: number;
}

/** The range of an instance's concurrency that the evidence allows. `most` is absent until requests have waited. */
export interface Concurrency {
  least: number;
  most?: number;
}

// A busy instance's answers are not independent, so a second of them counts for no more than this.
const ANSWERS_A_SECOND = 20;
// Each level remembers this many answers, so that a program that has changed is learned again.
const ANSWERS_KEPT = 400;
const ANSWERS_TO_FADE = 20_000;
const ANSWERS_TO_EXPECT = 30;
// Logs of likelihood ratios. They put a concurrency outside the range, show that there is a limit, and show a slowdown.
const UNLIKELY = 4.5;
const LIMITED = 7;
const SLOWED = 13;
const WELL_OVER = 1.5;
const SLOWER_BY = 1.3;

/** Whole numbers up to 16, and then four to each doubling. */
function levelOf(busy: number): number {
  return busy <= 16 ? Math.max(Math.round(busy), 1) : Math.round(2 ** (Math.round(4 * Math.log2(busy)) / 4));
}

/** Returns the mean requests in flight. For short ones, their times give it exactly, and leave idle connections out. */
export function busyOf({ busy, answered, servedMs }: InstanceLoad, spanMs: number): number {
  return servedMs !== undefined && servedMs < (answered * spanMs) / 2 ? servedMs / spanMs : busy;
}

function scale(tally: Tally, by: number): void {
  tally.seconds *= by;
  tally.busy *= by;
  tally.answered *= by;
  tally.served *= by;
}

function addTo(tally: Tally, more: Tally, weight: number): void {
  tally.seconds += more.seconds * weight;
  tally.busy += more.busy * weight;
  tally.answered += more.answered * weight;
  tally.served += more.served * weight;
  if (tally.answered > ANSWERS_KEPT) scale(tally, ANSWERS_KEPT / tally.answered);
}

const noTally = (): Tally => ({ seconds: 0, busy: 0, answered: 0, served: 0 });

/** The seconds of work that were done in a tally, if an instance works on so many at once. */
const workIn = ({ seconds, busy }: Tally, concurrency: number): number => Math.min(busy, concurrency * seconds);

function pooled(tallies: readonly Tally[]): Tally {
  const total = (field: keyof Tally): number => sum(tallies.map((tally) => tally[field]));
  return { seconds: total('seconds'), busy: total('busy'), answered: total('answered'), served: total('served') };
}

/** The log of the likelihood of some answers in so much work, at the rate that suits them best. */
const ownFit = (answered: number, work: number): number => (answered > 0 ? answered * Math.log(answered / work) : 0);

/** What one release's instances have answered at each level of load. */
export class ThroughputCurve {
  readonly #levels = new Map<number, Tally>();
  /** The last fit that rested on enough answers to expect anything of. */
  #expected: { concurrency: number; workSeconds: number } | undefined;
  /** A cumulative sum of the evidence that instances now answer at half the rate expected. */
  #slowdown = 0;
  #sinceFit = 0;

  add(instance: InstanceLoad, spanMs: number): void {
    const { answered, servedMs, unaccepted } = instance;
    const [seconds, busy] = [spanMs / 1000, busyOf(instance, spanMs)];
    if (busy === 0 && answered === 0) return;
    // With no times to go by, only a connection that the program has not accepted is known to wait.
    const served = servedMs === undefined ? (unaccepted ? busy * seconds : 0) : servedMs / 1000;
    const reading = { seconds, busy: busy * seconds, answered, served };
    const weight = Math.min(Math.max(ANSWERS_A_SECOND * seconds, 4) / answered, 1);
    // What was learned before a slowdown would pass for a limit, as the same arrivals now fill an instance more.
    if (this.#hasSlowed(reading, weight)) this.#forget();
    const level = levelOf(busy);
    const tally = this.#levels.get(level) ?? noTally();
    this.#levels.set(level, tally);
    addTo(tally, reading, weight);
    this.#sinceFit += answered * weight;
  }

  fit(): Concurrency {
    // A limit hides what lies above it, so the evidence for it must fade and be gathered again.
    for (const tally of this.#levels.values()) scale(tally, Math.exp(-this.#sinceFit / ANSWERS_TO_FADE));
    this.#sinceFit = 0;
    const top = Math.max(1, ...this.#levels.keys());
    const candidates: number[] = [];
    for (let level = 1; level < top; level = level < 16 ? level + 1 : levelOf(level * 1.19)) candidates.push(level);
    candidates.push(top);
    const fits = candidates.map((level) => this.#logLikelihood(level));
    const best = Math.max(...fits);
    const likely = candidates.filter((_, at) => best - Number(fits[at]) < UNLIKELY);
    const [least = top, most = top] = [likely[0], likely.at(-1)];
    const found = this.#waitsAbove(most) ? { least, most } : { least };
    const concurrency = found.most ?? least;
    const [work, answered] = this.#workAt(concurrency);
    this.#expected = answered >= ANSWERS_TO_EXPECT ? { concurrency, workSeconds: work / answered } : undefined;
    return found;
  }

  /** Returns the mean milliseconds of work behind an answer, at that concurrency. */
  workMs(concurrency: number): number {
    const [work, answered] = this.#workAt(concurrency);
    return (1000 * work) / answered;
  }

  #workAt(concurrency: number): [seconds: number, answered: number] {
    const tallies = [...this.#levels.values()];
    return [sum(tallies.map((tally) => workIn(tally, concurrency))), sum(tallies.map(({ answered }) => answered))];
  }

  #hasSlowed(reading: Tally, weight: number): boolean {
    if (!this.#expected) return false;
    const { concurrency, workSeconds } = this.#expected;
    const due = workIn(reading, concurrency) / workSeconds;
    const share = Math.min(weight, Math.max(ANSWERS_A_SECOND * reading.seconds, 4) / due);
    this.#slowdown = Math.max(this.#slowdown + share * (due / 2 - reading.answered * Math.LN2), 0);
    // Long requests that began together are answered together, and no later than usual.
    return (
      this.#slowdown > SLOWED && reading.answered > 0 && reading.served > SLOWER_BY * workSeconds * reading.answered
    );
  }

  #forget(): void {
    this.#levels.clear();
    [this.#expected, this.#slowdown] = [undefined, 0];
  }

  #logLikelihood(concurrency: number): number {
    let [logs, work, answered] = [0, 0, 0];
    for (const tally of this.#levels.values()) {
      const own = workIn(tally, concurrency);
      if (own === 0) continue;
      logs += tally.answered * Math.log(own);
      answered += tally.answered;
      work += own;
    }
    return answered > 0 ? logs - answered * Math.log(work) : 0;
  }

  /** Whether an instance that held well over so many requests answered less for each, and took longer to. */
  #waitsAbove(concurrency: number): boolean {
    const between = (from: number, to: number): Tally =>
      pooled([...this.#levels].flatMap(([level, tally]) => (level >= from && level < to ? tally : [])));
    const [low, high] = [between(0, WELL_OVER * concurrency), between(WELL_OVER * concurrency, Infinity)];
    const apart = ownFit(low.answered, low.busy) + ownFit(high.answered, high.busy);
    const isFewer = SLOWER_BY * high.answered * low.busy < low.answered * high.busy;
    const isBeyondChance = apart - ownFit(low.answered + high.answered, low.busy + high.busy) > LIMITED;
    // Idle connections also fill an instance without adding answers, but they make no request slower.
    return isFewer && isBeyondChance && high.served > SLOWER_BY * workIn(high, concurrency);
  }
}
