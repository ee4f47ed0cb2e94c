import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { reportHtml } from '../../evaluation/backtest/report.ts';
import type { Run } from '../../evaluation/backtest/result.ts';
import { planLines } from '../../evaluation/backtest/result.ts';
import { runBacktest } from '../../evaluation/backtest/run.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { report } from '../support/output.ts';
import { readTraceFor } from '../support/trace-options.ts';
import { progressLine } from './progress.ts';
import { assumptionsOf, type BacktestFlags, capacityOf, policiesOf, requestOf } from './request.ts';
import { backtestText } from './text.ts';

function cannotWrite(path: string, cause: string): EdgetideError {
  return new EdgetideError('invalid', `Cannot write ${path}: ${cause}.`, 'Name another file, in a folder that exists.');
}

/** Before the work, not after it. */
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
  policiesOf(flags);
  capacityOf(flags, 1);
  checkOutputs(path, [flags.plan ?? [], flags.report ?? []].flat());
  const trace = await readTraceFor(path, flags);
  const request = await requestOf(trace, flags);
  const progress = progressLine(process.stderr);
  const outcome = await runBacktest({ ...request, onProgress: progress.show }).finally(() => {
    progress.clear();
    return request.settings.predictors.command?.close?.();
  });
  const notes = assumptionsOf(request);

  if (flags.plan) await write(flags.plan, planLines(trace, flags.sweep ? outcome.sweep : outcome.runs));
  if (flags.report)
    await write(flags.report, [reportHtml({ ...outcome, notes: [...notes, ...trace.notes] }, basename(path))]);
  const figures = ({ policy, setting, score }: Run): object => ({ policy, setting, ...score });
  const { interval, capacity, firstScored, runs, sweep } = outcome;
  const data = {
    rows: trace.rows.length,
    interval,
    capacity,
    firstScored,
    runs: runs.map(figures),
    sweep: sweep.map(figures),
  };
  report(flags, data, backtestText({ ...outcome, notes }));
}
