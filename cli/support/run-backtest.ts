import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { reportHtml } from '../../evaluation/backtest/report.ts';
import {
  type Backtest,
  COMPARED_AT,
  costAt,
  EVERY_POLICY_NAME,
  frontierOf,
  POLICY_NAMES,
  type PolicyName,
  planLines,
  type Run,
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
  capacityOf(flags, 1);
  checkOutputs(path, [flags.plan ?? [], flags.report ?? []].flat());
  const trace = await readTraceFor(path, flags);
  const request = await requestOf(trace, flags);
  const progress = new ProgressLine();
  const onProgress = (policy: string, done: number): void =>
    progress.update(`Replaying: ${Math.floor(done * 100)}%, at ${policy}`);
  const outcome = await runBacktest({ ...request, onProgress }).finally(() => {
    progress.clear();
    return request.settings.predictors.command?.close?.();
  });
  const notes = assumptionsOf(request);

  if (flags.plan) await write(flags.plan, planLines(trace, flags.sweep ? outcome.sweep : outcome.runs));
  if (flags.report)
    await write(flags.report, [reportHtml({ ...outcome, notes: [...notes, ...trace.notes] }, basename(path))]);
  const figures = ({ policy, setting, score }: Run): object => ({ policy, setting, ...score });
  const { interval, capacity, firstScored, runs, sweep } = outcome;
  const summary = { rows: trace.rows.length, interval, capacity, firstScored };
  const data = { ...summary, runs: runs.map(figures), sweep: sweep.map(figures) };
  report(flags, data, backtestText({ ...outcome, notes }));
}

function backtestText({ runs, sweep, notes }: Backtest): string {
  const hasWarm = runs.some(({ score }) => score.warmHours > 0);
  const tuned = `COST AT ${COMPARED_AT * 100}%`;
  const columns: [heading: string, cell: (run: Run) => string, isShown?: boolean][] = [
    ['POLICY', ({ policy }) => policy],
    ['SETTING', ({ words }) => words],
    ['UNSERVED', ({ score }) => `${(score.unserved * 100).toFixed(2)}%`],
    ['INSTANCE HOURS', ({ score }) => score.instanceHours.toFixed(1)],
    ['WARM HOURS', ({ score }) => score.warmHours.toFixed(1), hasWarm],
    ['COST', ({ score }) => score.cost.toFixed(2)],
    ['CHANGES', ({ score }) => String(score.changes)],
    [tuned, ({ policy }) => costAt(frontierOf(sweep, policy), COMPARED_AT)?.toFixed(2) ?? 'never', sweep.length > 0],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const rows = [shown.map(([heading]) => heading), ...runs.map((run) => shown.map(([, cell]) => cell(run)))];
  const key = [
    'COST is instance time over the least that serves everything.',
    sweep.length > 0 && `${tuned} is that of the setting which, in hindsight, leaves so much unserved.`,
  ];
  return [notes.join('\n'), table(rows), joinLines(key)].join('\n\n');
}

export interface BacktestFlags extends TraceFlags, PredictorFlags, JsonFlag {
  capacity: string;
  policy?: string[];
  sweep?: boolean;
  plan?: string;
  report?: string;
  startup: number;
  warm: number;
  max?: number;
  train: number;
  goal: number;
  factor: number;
  target: number;
  count?: number;
}

// A sweep keeps a four-byte count for each row and setting, so this many take a gigabyte.
const MOST_COUNTS = 250_000_000;
const MOST_SETTINGS = 65;
const LONGEST_SEASON = 20_160;

function policiesOf({ policy = [], command }: BacktestFlags): PolicyName[] {
  const given = policy.flatMap((list) => list.split(',')).filter(Boolean);
  const names = given.map((text) => {
    const name = EVERY_POLICY_NAME.find((known) => known === text.trim().toLowerCase());
    if (name) return name;
    throw new EdgetideError('invalid', `There is no policy ${quote(text)}.`, `Use any of ${POLICY_NAMES.join(', ')}.`);
  });
  const policies = new Set<PolicyName>(names.length > 0 ? names : POLICY_NAMES);
  return [...(command === undefined ? policies : policies.add('command'))];
}

function capacityOf({ capacity }: BacktestFlags, interval: number): number {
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

async function requestOf(trace: Trace, flags: BacktestFlags): Promise<BacktestRequest> {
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
  const { startup, warm, max = Infinity, factor, count } = flags;
  const interval = trace.interval ?? DEFAULT_INTERVAL;
  const firstScored = Math.floor((trace.rows.length * flags.train) / 100);
  const share = (percent: number): number => Number((percent / 100).toPrecision(12));
  return {
    trace,
    policies,
    sweep,
    settings: { predictors, goal: share(flags.goal), factor, target: share(flags.target), count },
    conditions: { capacity: capacityOf(flags, interval), interval, startup, warm, max, firstScored },
  };
}

/** Returns the sentences that state what the backtest assumes. */
function assumptionsOf({ trace, conditions }: BacktestRequest): string[] {
  const { capacity, interval, startup, warm, max, firstScored } = conditions;
  const step =
    trace.interval === undefined ? `taken to be ${interval} s each (set that with --interval)` : `of ${interval} s`;
  const start = startup > 0 ? `is ready ${startup} s after it is ordered` : 'is ready as soon as it is ordered';
  return [
    `${plural(trace.rows.length, 'row')} ${step}${firstScored > 0 ? `; the first ${firstScored} only train the policies` : ''}.`,
    `An instance serves ${Number(capacity.toPrecision(6))} a row, and ${start}. Demand above that is lost.`,
    warm > 0 && `${warm} more are kept warm${startup > 0 ? '' : ', which gains nothing without --startup'}.`,
    max < Infinity && `There are never more than ${max}.`,
  ].filter((note) => note !== false);
}
