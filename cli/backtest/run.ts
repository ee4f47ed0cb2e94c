import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { reportHtml } from '../../evaluation/backtest/report.ts';
import {
  type Backtest,
  COMPARED_AT,
  costAt,
  frontierOf,
  planLines,
  type Run,
} from '../../evaluation/backtest/result.ts';
import { runBacktest } from '../../evaluation/backtest/run.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { joinLines, report, table } from '../support/output.ts';
import { ProgressLine } from '../support/progress.ts';
import { readTraceFor } from '../support/trace-options.ts';
import { assumptionsOf, type BacktestFlags, capacityOf, policiesOf, requestOf } from './request.ts';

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
