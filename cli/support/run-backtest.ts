import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { reportHtml } from '../../evaluation/backtest/report.ts';
import { meanWorkMs } from '../../evaluation/backtest/requests/workload.ts';
import {
  type Backtest,
  COMPARED_AT,
  costAt,
  EVERY_POLICY_NAME,
  faultOf,
  frontierOf,
  POLICY_NAMES,
  type PolicyName,
  planLines,
  REQUEST_POLICY_NAMES,
  type Run,
  waitText,
} from '../../evaluation/backtest/result.ts';
import { type BacktestRequest, runBacktest } from '../../evaluation/backtest/run.ts';
import type { Trace } from '../../evaluation/backtest/trace.ts';
import { DEFAULT_SEASONAL } from '../../lib/forecast/sarima-order.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { capacityPerInterval, isCpu, millicoresIn, plural } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';
import { type JsonFlag, joinLines, ProgressLine, report, table } from './output.ts';
import { MODELS, type PredictorFlags, predictorOf } from './predictor-options.ts';
import { type RequestFlags, replayOf, workNotes } from './request-options.ts';
import { readTraceFor, type TraceFlags } from './trace-options.ts';

function cannotWrite(path: string, cause: string): EdgetideError {
  return new EdgetideError('invalid', `Cannot write ${path}: ${cause}.`, 'Name another file, in a folder that exists.');
}

/** Throws if an output cannot be written, so that this shows before the replay and not after it. */
function checkOutputs(trace: string, paths: string[]): void {
  const identity = (path: string): string => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.dev}:${stats.ino}` : resolve(path);
  };
  for (const [i, path] of paths.entries()) {
    try {
      const existing = statSync(path, { throwIfNoEntry: false });
      if (existing?.isDirectory()) throw new Error('it is a folder');
      if (identity(path) === identity(trace)) throw new Error('it is the trace itself');
      if (i > 0 && identity(path) === identity(String(paths[0]))) throw new Error('it is also the plan');
      accessSync(existing ? path : dirname(path), constants.W_OK);
    } catch (error) {
      throw cannotWrite(path, messageOf(error));
    }
  }
}

async function write(path: string, parts: Iterable<string>): Promise<void> {
  await pipeline(parts, createWriteStream(path, { highWaterMark: 2 ** 20 })).catch((error: unknown) => {
    throw cannotWrite(path, messageOf(error));
  });
}

export async function backtest(path: string, flags: BacktestFlags): Promise<void> {
  // Bad flags are refused before a long trace is read.
  policiesOf(flags);
  if (flags.capacity !== undefined) capacityOf(flags.capacity, 1);
  else if (flags.warm > 0)
    throw new EdgetideError(
      'invalid',
      'Single requests are played with no warm instances.',
      'Leave out --warm, or add --capacity.',
    );
  checkOutputs(path, [flags.plan ?? [], flags.report ?? []].flat());
  const keep = flags.capacity === undefined && !flags.poisson ? { column: flags.workColumn } : undefined;
  const request = await requestOf(path, await readTraceFor(path, flags, keep), flags);
  const { trace } = request;
  const progress = new ProgressLine();
  const onProgress = (policy: string, done: number): void =>
    progress.update(`Replaying: ${Math.floor(done * 100)}%, at ${policy}`);
  const outcome = await runBacktest({ ...request, onProgress }).finally(() => {
    progress.clear();
    return request.settings.predictors.command?.close?.();
  });
  const notes = assumptionsOf(request, flags);

  if (flags.plan) await write(flags.plan, planLines(trace, flags.sweep ? outcome.sweep : outcome.runs));
  if (flags.report)
    await write(flags.report, [reportHtml({ ...outcome, notes: [...notes, ...trace.notes] }, basename(path))]);
  const { interval, capacity, requests, firstScored, runs, sweep } = outcome;
  const figures = ({ policy, setting, score: { unserved, ...rest } }: Run): object => ({
    policy,
    setting,
    [faultOf(outcome)]: unserved,
    ...rest,
  });
  const summary = { rows: trace.rows.length, requests, interval, capacity, firstScored };
  const data = { ...summary, runs: runs.map(figures), sweep: sweep.map(figures) };
  report(flags, data, backtestText({ ...outcome, notes }));
}

function backtestText(backtest: Backtest): string {
  const { runs, sweep, notes } = backtest;
  const fault = faultOf(backtest);
  const isSingle = fault === 'late';
  const hasWarm = runs.some(({ score }) => score.warmHours > 0);
  const tuned = `COST AT ${COMPARED_AT * 100}%`;
  const columns: [heading: string, cell: (run: Run) => string, isShown?: boolean][] = [
    ['POLICY', ({ policy }) => policy],
    ['SETTING', ({ words }) => words],
    [fault.toUpperCase(), ({ score }) => `${(score.unserved * 100).toFixed(2)}%`],
    ['P99 WAIT', ({ score }) => waitText(score.p99Wait), isSingle],
    ['INSTANCE HOURS', ({ score }) => score.instanceHours.toFixed(isSingle ? 2 : 1)],
    ['WARM HOURS', ({ score }) => score.warmHours.toFixed(1), hasWarm],
    ['COST', ({ score }) => score.cost.toFixed(2)],
    ['CHANGES', ({ score }) => String(score.changes), !isSingle],
    ['STARTS/MIN', ({ score }) => (score.startsPerMinute ?? 0).toFixed(1), isSingle],
    [tuned, ({ policy }) => costAt(frontierOf(sweep, policy), COMPARED_AT)?.toFixed(2) ?? 'never', sweep.length > 0],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const rows = [shown.map(([heading]) => heading), ...runs.map((run) => shown.map(([, cell]) => cell(run)))];
  const key = [
    isSingle && 'LATE is the share of requests that waited over a second.',
    'COST is instance time over the least that serves everything.',
    sweep.length > 0 && `${tuned} is that of the setting which, in hindsight, leaves so much ${fault}.`,
  ];
  return [notes.join('\n'), table(rows), joinLines(key)].join('\n\n');
}

export interface BacktestFlags extends TraceFlags, PredictorFlags, RequestFlags, JsonFlag {
  capacity?: string;
  policy?: string[];
  sweep?: boolean;
  plan?: string;
  report?: string;
  warm: number;
  goal: number;
  factor: number;
  target?: number;
  min?: number;
  count?: number;
}

// A sweep keeps a four-byte count for each row and setting, so this many take a gigabyte.
const MOST_COUNTS = 250_000_000;
const MOST_SETTINGS = 65;
const LONGEST_SEASON = 20_160;

function policiesOf({ policy = [], command, capacity }: BacktestFlags): PolicyName[] {
  const usual: readonly PolicyName[] = capacity === undefined ? REQUEST_POLICY_NAMES : POLICY_NAMES;
  const offered = `any of ${[...new Set([...usual, 'knative'])].join(', ')}`;
  const given = policy.flatMap((list) => list.split(',')).filter(Boolean);
  const names = given.map((text) => {
    const name = EVERY_POLICY_NAME.find((known) => known === text.trim().toLowerCase());
    if (name) return name;
    throw new EdgetideError('invalid', `There is no policy ${quote(text)}.`, `Use ${offered}.`);
  });
  const policies = new Set<PolicyName>(names.length > 0 ? names : usual);
  const all = [...(command === undefined ? policies : policies.add('command'))];
  const unfit = capacity === undefined && all.find((name) => !usual.includes(name));
  if (unfit) throw new EdgetideError('invalid', `The policy ${unfit} needs --capacity.`, `Add it, or use ${offered}.`);
  return all;
}

function capacityOf(capacity: string, interval: number): number {
  if (isCpu(capacity.trim())) {
    const remedy = `For a trace of millicores, give ${millicoresIn(capacity.trim())}, and keep the trace’s own interval.`;
    const problem = `--capacity cannot be ${quote(capacity)}, since rows are added up as counts.`;
    throw new EdgetideError('invalid', problem, remedy);
  }
  const count = toNumber(capacity);
  const perInterval = capacityPerInterval(Number.isNaN(count) ? capacity.trim() : count, interval);
  if (perInterval > 0 && Number.isFinite(perInterval)) return perInterval;
  const remedy = 'Give what one instance serves in one row of the trace, or a rate such as 200/s.';
  throw new EdgetideError('invalid', `--capacity cannot be ${quote(capacity)}.`, remedy);
}

/** Returns a season of one day if SARIMA can hold it at the trace's step, and otherwise the paper's season. */
function seasonalFor({ interval }: Trace): string {
  const day = 86_400 / Number(interval);
  return Number.isInteger(day) && day >= 2 && day <= LONGEST_SEASON ? `0,1,0,${day}` : DEFAULT_SEASONAL;
}

/** A stated capacity makes it a replay of counts, whatever the trace holds. */
function demandOf(
  path: string,
  trace: Trace,
  flags: BacktestFlags,
): Pick<BacktestRequest, 'trace' | 'replay'> & { capacity: number } {
  if (flags.capacity !== undefined)
    return { trace, capacity: capacityOf(flags.capacity, trace.interval ?? DEFAULT_INTERVAL) };
  const replay = replayOf(path, trace, flags);
  const { workload, host } = replay;
  return {
    trace: workload.trace,
    replay,
    capacity: (host.concurrency * workload.trace.interval * 1000) / meanWorkMs(workload),
  };
}

async function requestOf(path: string, read: Trace, flags: BacktestFlags): Promise<BacktestRequest> {
  const { trace, capacity, replay } = demandOf(path, read, flags);
  const policies = policiesOf(flags);
  // A report draws the sweep's curves.
  const sweep = flags.sweep === true || flags.report !== undefined;
  if (sweep && trace.rows.length * policies.length * MOST_SETTINGS > MOST_COUNTS) {
    const problem = `A sweep of ${policies.length} policies over ${trace.rows.length} rows would need over a gigabyte.`;
    throw new EdgetideError('invalid', problem, 'Name fewer with --policy, or sum the rows with --interval.');
  }
  const predictors: BacktestRequest['settings']['predictors'] = {};
  for (const model of MODELS) {
    if (policies.includes(model)) predictors[model] = await predictorOf(model, flags, seasonalFor(trace));
  }
  const { startup, warm, max = replay?.host.max ?? Infinity, factor, target, min, count } = flags;
  const interval = trace.interval ?? DEFAULT_INTERVAL;
  const firstScored = Math.floor((trace.rows.length * flags.train) / 100);
  const share = (percent: number): number => Number((percent / 100).toPrecision(12));
  return {
    trace,
    policies,
    replay,
    sweep,
    settings: { predictors, goal: share(flags.goal), factor, target: target && share(target), min, count },
    conditions: { capacity, interval, startup, warm, max, firstScored },
  };
}

/** Returns the sentences that state what the backtest assumes. */
function assumptionsOf({ trace, conditions, replay }: BacktestRequest, flags: BacktestFlags): string[] {
  const { capacity, interval, startup, warm, max, firstScored } = conditions;
  const step =
    trace.interval === undefined ? `taken to be ${interval} s each (set that with --interval)` : `of ${interval} s`;
  const start = startup > 0 ? `is ready ${startup} s after it is ordered` : 'is ready as soon as it is ordered';
  return [
    `${plural(trace.rows.length, 'row')} ${step}${firstScored > 0 ? `; the first ${firstScored} only train the policies` : ''}.`,
    ...(replay
      ? [
          ...workNotes(replay, flags),
          `An instance works on ${replay.host.concurrency} at once, and ${start}. The rest wait.`,
        ]
      : [`An instance serves ${Number(capacity.toPrecision(6))} a row, and ${start}. Demand above that is lost.`]),
    warm > 0 && `${warm} more are kept warm${startup > 0 ? '' : ', which gains nothing without --startup'}.`,
    max < Infinity && `There are never more than ${max}.`,
  ].filter((note) => note !== false);
}
