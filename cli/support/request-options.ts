import { STOP_MS } from '../../evaluation/backtest/requests/figures.ts';
import type { RequestReplay } from '../../evaluation/backtest/requests/run.ts';
import {
  meanWorkMs,
  poissonWorkload,
  recordedWorkload,
  type Work,
  type Workload,
} from '../../evaluation/backtest/requests/workload.ts';
import type { Trace } from '../../evaluation/backtest/trace.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DAY_MS, formatNumber, plural } from '../../lib/model/units.ts';

/** The flags of a backtest that plays single requests. */
export interface RequestFlags {
  work?: number;
  workColumn?: string;
  busy?: number;
  concurrency?: number;
  poisson?: boolean;
  seed?: number;
  startup: number;
  max?: number;
  train: number;
}

const DEFAULT_BUSY = 12;
// A replay's time grows with the instances, and with each second until the last request is answered.
const DEFAULT_MAX = 1000;
const MOST_DAYS = 100;
const MOST_OVERLOAD = 10;

const refusal = (problem: string, remedy: string): EdgetideError => new EdgetideError('invalid', problem, remedy);

function workloadOf(path: string, trace: Trace, flags: RequestFlags): Workload {
  const { work: seconds, workColumn, busy, concurrency = 1 } = flags;
  if (workColumn !== undefined && !trace.requests?.column)
    throw refusal(`${path} is not a table of requests.`, 'Add --values rows if it is one, or leave out --work-column.');
  const work: Work = seconds === undefined ? { busy: (busy ?? DEFAULT_BUSY) * concurrency } : { seconds };
  if (flags.poisson) return poissonWorkload(trace, work, flags.seed);
  if (!trace.requests) {
    const remedy = 'Say what one instance serves with --capacity, or play random arrivals with --poisson.';
    throw refusal(`${path} holds counts, and no single requests.`, remedy);
  }
  const isDuration = workColumn !== undefined && seconds === undefined && busy === undefined;
  return recordedWorkload(trace, trace.requests, isDuration ? undefined : work);
}

export function replayOf(path: string, trace: Trace, flags: RequestFlags): RequestReplay {
  const { concurrency = 1, max = DEFAULT_MAX } = flags;
  const workload = workloadOf(path, trace, flags);
  const { until, times, work } = workload;
  if (until > MOST_DAYS * DAY_MS) {
    const problem = `${path} spans more than the limit of ${MOST_DAYS} days for single requests.`;
    throw refusal(problem, 'Use a shorter period, or replay its counts with --capacity.');
  }
  const leastMs = (meanWorkMs(workload) * times.length) / (max * concurrency);
  if (leastMs > Math.max(MOST_OVERLOAD * until, 3_600_000) || work.some((ms) => ms > DAY_MS)) {
    const problem = `Requests of ${workText(workload)} on average would keep ${plural(max, 'instance')} busy long past the trace’s end.`;
    throw refusal(problem, 'Raise --max, or give less work with --work or --busy.');
  }
  const { rows, interval } = workload.trace;
  const scoredFrom = Math.floor((rows.length * flags.train) / 100) * interval * 1000;
  return { workload, host: { concurrency, startMs: flags.startup * 1000, stopMs: STOP_MS, max, scoredFrom, until } };
}

function workText(workload: Workload): string {
  return `${Number((meanWorkMs(workload) / 1000).toPrecision(3))} s`;
}

/** Returns the sentences that state what is assumed of the requests. */
export function workNotes({ workload }: RequestReplay, { work, workColumn, busy }: RequestFlags): string[] {
  const isAssumed = (work ?? workColumn ?? busy) === undefined;
  const filled = isAssumed ? DEFAULT_BUSY : busy;
  const scale = filled ? `, so that the 99th percentile of load keeps ${formatNumber(filled)} busy` : '';
  const remedy = isAssumed ? ' (set that with --work)' : '';
  return [
    ...workload.notes,
    `${plural(workload.times.length, 'request')}, with ${workText(workload)} of work on average${scale}${remedy}.`,
  ];
}
