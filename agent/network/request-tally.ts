import { RESPONSE_BOUNDS_MS, type Responses } from '../../lib/model/responses.ts';
import { sum } from '../../lib/support/counts.ts';
import type { Work } from '../connections/counter.ts';
import type { LoggedRequest } from './haproxy/request-log.ts';

interface Answers {
  answered: number;
  servedMs: number;
  /** The part of `servedMs` since the last reading. */
  recentMs: number;
  /** The answers to requests that were already open at the last reading. */
  carried: number;
  /** The times for which any of them was open, in order and apart. */
  spells: Spell[];
}

type Spell = [from: number, to: number];

/** Adds a spell that ends no sooner than the others, or nearly. */
function join(spells: Spell[], [from, to]: Spell): void {
  const joined = spells.splice(spells.findLastIndex(([, end]) => end < from) + 1);
  spells.push([Math.min(from, joined[0]?.[0] ?? from), Math.max(to, joined.at(-1)?.[1] ?? to)]);
}

const noAnswers = (): Answers => ({ answered: 0, servedMs: 0, recentMs: 0, carried: 0, spells: [] });

/** Sums the requests that end between two readings, by instance and by service. Times are monotonic. */
export class RequestTally {
  #answers = new Map<string, Answers>();
  #responses = new Map<string, Responses>();
  #open: ReadonlyMap<string, number> = new Map();
  #readAt: number;

  constructor(now: number) {
    this.#readAt = now;
  }

  /** `now` is when the request ended. */
  add(service: string, { server, totalMs, servedMs, isError }: LoggedRequest, now: number): void {
    const responses = this.#responses.get(service) ?? {
      counts: Array<number>(RESPONSE_BOUNDS_MS.length + 1).fill(0),
      totalMs: 0,
      errors: 0,
    };
    this.#responses.set(service, responses);
    const found = RESPONSE_BOUNDS_MS.findIndex((bound) => totalMs <= bound);
    const bucket = found < 0 ? RESPONSE_BOUNDS_MS.length : found;
    responses.counts[bucket] = (responses.counts[bucket] ?? 0) + 1;
    responses.totalMs += totalMs;
    responses.errors += Number(isError);
    if (servedMs === undefined) return;

    const answers = this.#answers.get(server) ?? noAnswers();
    this.#answers.set(server, answers);
    answers.answered += 1;
    answers.servedMs += servedMs;
    answers.recentMs += Math.min(servedMs, Math.max(now - this.#readAt, 0));
    join(answers.spells, [now - servedMs, now]);
    answers.carried += Number(servedMs > now - this.#readAt);
  }

  /** Returns the work since the last reading of each instance in `open`, which has its requests in flight. */
  takeWork(open: ReadonlyMap<string, number>, now: number): Map<string, Work> {
    const spanMs = now - this.#readAt;
    const work = [...open].map(([id, inFlight]): [string, Work] => {
      const { answered, servedMs, recentMs, carried, spells } = this.#answers.get(id) ?? noAnswers();
      // Of the requests still open, some have been all along. The rest are taken to be half-way through.
      const throughout = Math.min(Math.max((this.#open.get(id) ?? 0) - carried, 0), inFlight);
      const ageMs = Math.min(answered > 0 ? servedMs / answered : spanMs, spanMs) / 2;
      const busy = spanMs > 0 ? throughout + (recentMs + (inFlight - throughout) * ageMs) / spanMs : inFlight;
      if (inFlight > 0) join(spells, [throughout > 0 ? this.#readAt : now - ageMs, now]);
      const occupiedMs = sum(spells.map(([from, to]) => Math.max(to - Math.max(from, this.#readAt), 0)));
      return [id, { busy, answered, servedMs, idleMs: Math.max(spanMs - occupiedMs, 0) }];
    });
    [this.#answers, this.#open, this.#readAt] = [new Map(), open, now];
    return new Map(work);
  }

  /** Returns each service's responses since the last call. */
  takeResponses(): Record<string, Responses> {
    const responses = Object.fromEntries(this.#responses);
    this.#responses = new Map();
    return responses;
  }
}
