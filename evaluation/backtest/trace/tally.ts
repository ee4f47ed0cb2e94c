import { DEFAULT_INTERVAL } from '../../../lib/model/interval.ts';
import { type DemandRun, endOf } from '../../../lib/model/resample.ts';
import { plural } from '../../../lib/model/units.ts';
import { isoTime } from '../../charts/format.ts';
import { cellError, invalid, MAX_TRACE_ROWS, type TraceSource } from './source.ts';

/** A replay holds some 40 bytes for each request. */
export const MAX_KEPT_REQUESTS = 5_000_000;

/** The single requests of a trace, oldest first. */
export interface TraceRequests {
  /** In Unix milliseconds. */
  times: Float64Array;
  /** The headings of a table's columns, other than its times. */
  headings: string[];
  /** The column that was asked for, with a number for each request. */
  column?: { name: string; values: Float64Array };
}

export type CountedRequests = DemandRun & { requests?: TraceRequests };

/** If 5 requests are expected, the chance that none comes is under 1%. */
const MIN_MISSING_REQUESTS = 5;
const SUSPECT_SECONDS = 300;

/**
 * A log does not say when it was opened or cut. An end interval is taken as partial if the traffic beside it would
 * have put several lines into its silent part, so a log that was rotated on the hour keeps both ends.
 */
function trimPartialEnds({ path, notes }: TraceSource, run: DemandRun, first: number, last: number): DemandRun {
  const { start, interval, demand } = run;
  const step = interval * 1000;
  const isPartial = (silentMs: number, beside: number | null | undefined): boolean =>
    ((beside ?? demand[0] ?? 0) * silentMs) / step >= MIN_MISSING_REQUESTS;
  // A log's times are cut to the second.
  const head = isPartial(first - start - (first % 1000), demand[1]);
  const tail = isPartial(endOf(run) - last - 1000, demand.at(-2));
  const whole = demand.slice(head ? 1 : 0, tail ? -1 : undefined);
  if (whole.length === 0) {
    const problem = `${path} runs from ${isoTime(first)} to ${isoTime(last)}, and covers no whole interval of ${interval} s.`;
    throw invalid(problem, 'Use a shorter --interval, or a longer trace.');
  }
  if (head) notes.push(`The first interval is left out, since the trace starts within it, at ${isoTime(first)}.`);
  if (tail) notes.push(`The last interval is left out, since the trace ends within it, at ${isoTime(last)}.`);
  return { start: head ? start + step : start, interval, demand: whole };
}

/** An empty interval had no demand, unless the server was down or a file is missing. Only the user knows. */
function markSilences({ options, notes }: TraceSource, run: DemandRun): DemandRun {
  const { start, interval } = run;
  const demand = [...run.demand];
  let [zeros, longest] = [0, { from: 0, rows: 0 }];
  for (let from = demand.indexOf(0); from >= 0; ) {
    let to = from;
    while (demand[to] === 0) to++;
    const rows = to - from;
    if (rows * interval > (options.maxSilence ?? Infinity)) demand.fill(null, from, to);
    else zeros += rows;
    if (rows > longest.rows) longest = { from, rows };
    from = demand.indexOf(0, to);
  }
  if (zeros > 0) notes.push(`No requests, and so zero demand: ${plural(zeros, 'interval')}.`);
  if (options.maxSilence === undefined && longest.rows * interval >= SUSPECT_SECONDS) {
    notes.push(
      `The trace is silent for ${longest.rows * interval} s from ${isoTime(start + longest.from * interval * 1000)}. ` +
        'If that is an outage or a missing file, make it a gap with --max-silence SECONDS.',
    );
  }
  return { start, interval, demand };
}

/** Counts requests, which may come in any order. Unless they are to be kept, memory grows only with the intervals. */
export class RequestTally {
  readonly interval: number;
  total = 0;
  readonly #source: TraceSource;
  readonly #step: number;
  readonly #counts = new Map<number, number>();
  readonly #kept: number[] | undefined;
  #first = Infinity;
  #last = -Infinity;

  constructor(source: TraceSource) {
    const { interval, logInterval, keep } = source.options;
    this.#source = source;
    this.interval = interval ?? logInterval ?? DEFAULT_INTERVAL;
    this.#step = Math.round(this.interval * 1000);
    this.#kept = keep && [];
  }

  /** `line` and `text` are what an error quotes. */
  add(time: number, line: number, text: string): void {
    this.total++;
    this.#first = Math.min(this.#first, time);
    this.#last = Math.max(this.#last, time);
    if (this.#indexOf(this.#last) - this.#indexOf(this.#first) >= MAX_TRACE_ROWS) {
      const fault = `takes the trace past the limit of ${MAX_TRACE_ROWS} intervals`;
      const remedy = 'Use a longer --interval, or remove lines with a wrong date.';
      throw cellError(this.#source.path, { line, text }, fault, remedy);
    }
    if (this.#kept && this.#kept.push(time) > MAX_KEPT_REQUESTS) {
      const problem = `${this.#source.path} has more than the limit of ${MAX_KEPT_REQUESTS} requests to replay singly.`;
      throw invalid(problem, 'Use a shorter period, or state a capacity, to replay its counts.');
    }
    const index = this.#indexOf(time);
    this.#counts.set(index, (this.#counts.get(index) ?? 0) + 1);
  }

  /** There must have been a request. */
  finish(): CountedRequests {
    const firstIndex = this.#indexOf(this.#first);
    const length = this.#indexOf(this.#last) - firstIndex + 1;
    const demand = Array.from({ length }, (_, row) => this.#counts.get(firstIndex + row) ?? 0);
    const run = { start: firstIndex * this.#step, interval: this.interval, demand };
    if (!this.#kept) return markSilences(this.#source, trimPartialEnds(this.#source, run, this.#first, this.#last));
    // Single requests come at their own times, so a partial interval misleads no one.
    const requests = { times: Float64Array.from(this.#kept).sort(), headings: [] };
    return { ...markSilences(this.#source, run), requests };
  }

  #indexOf(time: number): number {
    return Math.floor(time / this.#step);
  }
}
