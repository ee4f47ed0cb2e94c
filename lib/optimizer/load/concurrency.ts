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
const ANSWERS_TO_FADE = 20_000;
const ANSWERS_TO_EXPECT = 30;
// Logs of likelihood ratios. They put a concurrency outside the range, show that there is a limit, and show a slowdown.
const UNLIKELY = 4.5;
const LIMITED = 7;
const SLOWED = 13;
/** An instance that holds so many times its concurrency plainly keeps requests waiting. */
export const WELL_OVER = 1.5;
const SLOWER_BY = 1.3;
/** Requests shorter than this come and go within a report. */
export const SHORT_MS = 250;

/** Whole numbers up to 16, and then four to each doubling. */
function levelOf(busy: number): number {
  return busy <= 16 ? Math.max(Math.round(busy), 1) : Math.round(2 ** (Math.round(4 * Math.log2(busy)) / 4));
}

/** Whether most requests began and ended within the report. Their times then say more than a count of those open. */
function areShort({ answered, servedMs = Infinity }: InstanceLoad, spanMs: number): boolean {
  // As long requests pile up, the first few to end are short too.
  return answered >= 5 && servedMs < (answered * spanMs) / 4;
}

/** Returns the mean requests in flight. For short ones it leaves out connections that stay open, such as WebSockets. */
export function busyOf(instance: InstanceLoad, spanMs: number): number {
  return areShort(instance, spanMs) ? Number(instance.servedMs) / spanMs : instance.busy;
}

/** What an instance holds as its next report begins. */
export interface Held {
  inFlight: number;
  /** The level of load that the next report is tallied under. */
  level: number;
  /** Those of `inFlight` that stay open while others are answered, so that they wait for nothing. */
  lingering: number;
}

export const NOTHING_HELD: Held = { inFlight: 0, level: 0, lingering: 0 };

export function heldBy(instance: InstanceLoad, before: Held, spanMs: number, concurrency: number): Held {
  const { inFlight, answered, servedMs = Infinity } = instance;
  const stayed = Math.min(before.inFlight, inFlight);
  let lingering = Math.min(before.lingering, inFlight);
  // A brief report has too few answers to account for what is in flight.
  if (spanMs >= 2 * SHORT_MS && servedMs < answered * SHORT_MS) {
    const accounted = servedMs / spanMs;
    lingering = stayed > WELL_OVER * concurrency + 3 * accounted + 1 ? Math.floor(stayed - accounted) : 0;
  }
  return { inFlight, lingering, level: areShort(instance, spanMs) ? busyOf(instance, spanMs) : inFlight - lingering };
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

function pooled(tallies: readonly Tally[]): Tally {
  const total = (field: keyof Tally): number => sum(tallies.map((tally) => tally[field]));
  return { seconds: total('seconds'), busy: total('busy'), answered: total('answered'), served: total('served') };
}

/** The seconds of work that were done in a tally, if an instance works on so many at once. */
const workIn = ({ seconds, busy }: Tally, concurrency: number): number => Math.min(busy, concurrency * seconds);

/** The log of the likelihood of some answers in so much work, at the rate that suits them best. */
const ownFit = (answered: number, work: number): number => (answered > 0 ? answered * Math.log(answered / work) : 0);

const weightOf = (answered: number, seconds: number): number =>
  Math.min(Math.max(ANSWERS_A_SECOND * seconds, 4) / answered, 1);

/** What one release's instances have answered at each level of load. */
export class ThroughputCurve {
  readonly #levels = new Map<number, Tally>();
  /** A cumulative sum of the evidence that instances now answer half as much as they did. */
  #slowdown = 0;
  #sinceFit = 0;

  /** `held` is what the instance held as the report began. */
  add(instance: InstanceLoad, held: number, spanMs: number): void {
    const { answered, servedMs, unaccepted } = instance;
    const [seconds, busy] = [spanMs / 1000, busyOf(instance, spanMs)];
    if (busy === 0 && answered === 0) return;
    // With no times to go by, only a connection that the program has not accepted is known to wait.
    const served = servedMs === undefined ? (unaccepted ? busy * seconds : 0) : servedMs / 1000;
    const reading = { seconds, busy: busy * seconds, answered, served };
    // What was learned before a slowdown would pass for a limit, since the same arrivals now fill an instance more.
    if (this.#hasSlowed(reading)) {
      this.#levels.clear();
      this.#slowdown = 0;
    }
    // Each answer lowers the mean that follows it. Tallied by that mean, any program would seem to slow as it fills.
    const level = levelOf(busy > 3 * held + 3 || held > 3 * busy + 3 ? busy : held);
    const tally = this.#levels.get(level) ?? { seconds: 0, busy: 0, answered: 0, served: 0 };
    this.#levels.set(level, tally);
    addTo(tally, reading, weightOf(answered, seconds));
    this.#sinceFit += answered;
  }

  fit(): Concurrency {
    // A limit hides what lies above it, so the evidence for it must fade and be gathered again.
    // Each fit counts as one answer at most, which leaves a busy service hours between two such tests.
    for (const tally of this.#levels.values()) scale(tally, Math.exp(-Math.min(this.#sinceFit, 1) / ANSWERS_TO_FADE));
    this.#sinceFit = 0;
    const top = Math.max(1, ...this.#levels.keys());
    const candidates: number[] = [];
    for (let level = 1; level < top; level = level < 16 ? level + 1 : levelOf(level * 1.19)) candidates.push(level);
    candidates.push(top);
    const fits = candidates.map((level) => this.#logLikelihood(level));
    const best = Math.max(...fits);
    const likely = candidates.filter((_, at) => best - Number(fits[at]) < UNLIKELY);
    const [least = top, most = top] = [likely[0], likely.at(-1)];
    const [low, high] = [this.#between(0, WELL_OVER * most), this.#between(WELL_OVER * most, Infinity)];
    if (!waitsIn(high, low, most)) return { least };
    // A rate that rests on few answers is taken at the low end.
    return { least, most, workMs: (1000 * workIn(high, most)) / (high.answered - Math.sqrt(high.answered)) };
  }

  #between(from: number, to: number): Tally {
    return pooled([...this.#levels].flatMap(([level, tally]) => (level >= from && level < to ? tally : [])));
  }

  #hasSlowed(reading: Tally): boolean {
    // An instance answers no less for holding more, and no less for each request if it holds fewer.
    let [due, quickest] = [0, Infinity];
    for (const { answered, seconds, busy, served } of this.#levels.values()) {
      if (answered < ANSWERS_TO_EXPECT) continue;
      const surely = answered - 2 * Math.sqrt(answered);
      due = Math.max(due, surely * Math.min(reading.seconds / seconds, reading.busy / busy));
      quickest = Math.min(quickest, served / answered);
    }
    const weight = weightOf(Math.max(due, reading.answered), reading.seconds);
    this.#slowdown = Math.max(this.#slowdown + weight * (due / 2 - reading.answered * Math.LN2), 0);
    // Long requests that began together are answered together, and no later than usual.
    return this.#slowdown > SLOWED && reading.served > SLOWER_BY * quickest * reading.answered && reading.answered > 0;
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
}

/** Whether an instance under `high` load answered less for each request than under `low`, and took longer to. */
function waitsIn(high: Tally, low: Tally, concurrency: number): boolean {
  const apart = ownFit(low.answered, low.busy) + ownFit(high.answered, high.busy);
  const isBeyondChance = apart - ownFit(low.answered + high.answered, low.busy + high.busy) > LIMITED;
  const isFewer = SLOWER_BY * high.answered * low.busy < low.answered * high.busy;
  // Idle connections also fill an instance without adding answers, but they make no request slower.
  return isFewer && isBeyondChance && high.answered >= 4 && high.served > SLOWER_BY * workIn(high, concurrency);
}
