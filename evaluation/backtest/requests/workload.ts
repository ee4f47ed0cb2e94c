import { DEFAULT_INTERVAL } from '../../../lib/model/interval.ts';
import { formatNumber, plural } from '../../../lib/model/units.ts';
import { randomFrom } from '../../random.ts';
import { invalid } from '../trace/source.ts';
import { MAX_KEPT_REQUESTS, type TraceRequests } from '../trace/tally.ts';
import type { Trace } from '../trace.ts';
import type { Requests } from './simulation.ts';

/** Single requests to play. Time 0 is the start of the trace's first row. */
export interface Workload extends Requests {
  /** Its rows count these requests. */
  trace: Trace & { interval: number };
  until: number;
  /** What was assumed, in sentences. */
  notes: string[];
}

/** How long requests take: so many seconds on average, or so that the 99th percentile of load is `busy` at once. */
export type Work = { seconds: number } | { busy: number };

const LOAD_SPAN_MS = 10_000;
const DEFAULT_SEED = 1;
const UNITS = [
  { name: 'milliseconds', ms: 1, heading: /(?<![a-zA-Z])ms\b|(?<![A-Z])Ms\b|_MS\b|[mM]illi|msec/ },
  { name: 'microseconds', ms: 0.001, heading: /(?<![a-zA-Z])[uμ]s\b|[mM]icro|usec/ },
  { name: 'nanoseconds', ms: 1e-6, heading: /(?<![a-zA-Z])ns\b|[nN]ano|nsec/ },
];
const SECONDS = { name: 'seconds', ms: 1000 };

/** Adds up `amounts`, or else counts the times, in spans from time 0. */
export function sumsBy(spanMs: number, spans: number, times: Float64Array, amounts?: Float64Array): Float64Array {
  const sums = new Float64Array(spans);
  times.forEach((time, i) => {
    const span = Math.floor(time / spanMs);
    sums[span] = (sums[span] ?? 0) + (amounts?.[i] ?? 1);
  });
  return sums;
}

export function meanWorkMs({ work }: Requests): number {
  return work.reduce((sum, ms) => sum + ms, 0) / work.length;
}

/** Returns the least value that at most 1% of the values exceed, or 0 if there are none. */
export function percentile99(values: Float64Array): number {
  return values.toSorted()[Math.ceil(0.99 * values.length) - 1] ?? 0;
}

/** Returns the milliseconds for each unit of `loads` at which their 99th percentile keeps `busy` requests in work. */
export function workToKeep(busy: number, loads: Float64Array, spanMs: number): number {
  // In a trace that is nearly all silence, the spans with any load stand for it.
  return (busy * spanMs) / (percentile99(loads) || percentile99(loads.filter(Boolean)));
}

/** A clock that shows only seconds or minutes would make all requests within one arrive at once. */
function spreadWithinTicks(times: Float64Array, notes: string[]): Float64Array {
  const tick = [60_000, 1000].find((ms) => times.every((time) => time % ms === 0));
  if (!tick) return times;
  notes.push(
    `The times are whole ${tick === 1000 ? 'seconds' : 'minutes'}, so each request comes at a random moment of its own.`,
  );
  const random = randomFrom(DEFAULT_SEED);
  return times.map((time) => time + random() * tick).sort();
}

/** Plays a trace's own requests. Without `work`, the column that was kept is a duration, in the unit that it names. */
export function recordedWorkload(trace: Trace, { times: recorded, column }: TraceRequests, work?: Work): Workload {
  const notes: string[] = [];
  const start = trace.rows[0]?.time ?? 0;
  const times = spreadWithinTicks(recorded, notes).map((time) => time - start);
  const until = Math.floor(times.at(-1) ?? 0) + 1;
  const amounts = column?.values ?? times.map(() => 1);
  const unit = UNITS.find(({ heading }) => heading.test(column?.name ?? '')) ?? SECONDS;
  let ms = unit.ms;
  if (work && 'busy' in work) {
    ms = workToKeep(work.busy, sumsBy(LOAD_SPAN_MS, Math.ceil(until / LOAD_SPAN_MS), times, amounts), LOAD_SPAN_MS);
  } else if (work) ms = (work.seconds * 1000 * amounts.length) / amounts.reduce((sum, amount) => sum + amount);
  if (column)
    notes.push(`A request’s work is ${work ? `in proportion to ${column.name}` : `${column.name}, in ${unit.name}`}.`);
  return { times, work: amounts.map((amount) => amount * ms), trace: countedAgain(trace, times, until), until, notes };
}

/** Plays counts as Poisson arrivals at each row's rate, with exponential work. A gap has no requests. */
export function poissonWorkload(trace: Trace, work: Work, seed = DEFAULT_SEED): Workload {
  const { rows, interval = DEFAULT_INTERVAL } = trace;
  const step = interval * 1000;
  const demands = Float64Array.from(rows, ({ demand }) => demand ?? 0);
  const expected = demands.reduce((sum, demand) => sum + demand, 0);
  if (expected > MAX_KEPT_REQUESTS) {
    const problem = `The trace counts ${formatNumber(expected)} requests, and the limit to replay singly is ${MAX_KEPT_REQUESTS}.`;
    throw invalid(problem, 'Use a shorter period, or replay its counts with --capacity.');
  }
  const random = randomFrom(seed);
  const exponential = (mean: number): number => -Math.log(1 - random()) * mean;
  const drawn: number[] = [];
  for (const [row, demand] of demands.entries()) {
    if (demand === 0) continue;
    for (let at = exponential(1 / demand); at < 1; at += exponential(1 / demand)) drawn.push((row + at) * step);
  }
  if (drawn.length === 0) throw invalid('The trace has no request to replay.', 'Use one with more demand.');
  const meanMs = 'busy' in work ? workToKeep(work.busy, demands, step) : work.seconds * 1000;
  const [times, until] = [Float64Array.from(drawn), rows.length * step];
  return {
    times,
    work: times.map(() => exponential(meanMs)),
    trace: countedAgain(trace, times, until),
    until,
    notes: [
      `The counts of ${plural(rows.length, 'row')}, at ${interval} s each, are played as Poisson arrivals with exponential work, from seed ${seed}.`,
    ],
  };
}

/** Chance has moved requests between rows, and a predictor must see those that are played. Gaps stay gaps. */
function countedAgain(trace: Trace, times: Float64Array, until: number): Workload['trace'] {
  const { rows, interval = DEFAULT_INTERVAL, notes } = trace;
  const [start, step] = [rows[0]?.time, interval * 1000];
  const counts = sumsBy(step, Math.ceil(until / step), times);
  const rowOf = (count: number, row: number): Trace['rows'][number] => ({
    time: start === undefined ? undefined : start + row * step,
    demand: count === 0 && rows[row]?.demand === null ? null : count,
  });
  return { rows: Array.from(counts, rowOf), interval, notes };
}
