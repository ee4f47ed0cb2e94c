// How a sweep's time grows with the trace, and what one live step of the auto predictor costs.
//
// Each sweep runs all six policies, three times. The live step is timed without Node-RED, beside a step of EMA.
//
// The costs on real traces in docs/internals/benchmarks.md do not come from this file. Their peer was tuned over 147
// targets and 14 minimums, for the least instance time at 1% unserved.

import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createAuto } from '../../lib/forecast/auto.ts';
import { createEma } from '../../lib/forecast/ema.ts';
import type { Predictor } from '../../lib/forecast/predictor.ts';
import { loadOver } from '../../lib/forecast/predictor.ts';
import { extendSeries, startSeries } from '../../lib/forecast/series.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { type Decided, decide } from '../../lib/optimizer/decide.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { poisson, seeded } from '../support/random.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { alternate, series } from './support/alternate.ts';

const ROWS = 20_000;
const [INTERVAL, CAPACITY] = [60, 10];
const SERVICE = { name: 'web', capacity: CAPACITY, replicas: { min: 1, max: 100 } };

/** Poisson demand with a daily cycle. */
function demands(rows: number): number[] {
  const random = seeded(1);
  return Array.from({ length: rows }, (_, row) => poisson(100 + 80 * Math.sin((row * Math.PI) / 720), random));
}

/** The whole command, with all six policies. */
function sweeper(dir: string, rows: number): () => Promise<number> {
  const path = join(dir, `${rows}.csv`);
  const lines = demands(rows).map((demand, row) => `${new Date(row * INTERVAL * 1000).toISOString()},${demand}\n`);
  writeFileSync(path, `timestamp,requests\n${lines.join('')}`);
  const command = [packagePath('dist/cli/bin.js'), 'backtest', path, '--capacity', String(CAPACITY), '--sweep'];
  return async () => {
    const began = performance.now();
    await promisify(execFile)(process.execPath, command);
    return (performance.now() - began) / 1000;
  };
}

/** What the predictor's and the optimizer's nodes do for one message, with the state written out as often. */
function stepper<State>(predictor: Predictor<State>): () => Promise<number> {
  const values = demands(ROWS);
  return async () => {
    let learned = startSeries(predictor);
    let outcome: Decided | undefined;
    const began = performance.now();
    for (const [row, value] of values.entries()) {
      const time = row * INTERVAL * 1000;
      learned = await extendSeries(predictor, learned, [{ value, time, interval: INTERVAL }]);
      if (row % (predictor.saveEvery ?? 1) === 0) JSON.stringify(learned);
      const forecast = await predictor.forecast(learned.model, 1);
      const current = outcome?.decision.after ?? 1;
      const facts = { service: SERVICE, site: 'default', interval: INTERVAL, asleep: false, demand: value };
      const situation = { ...facts, current, ready: current };
      const input = { payload: loadOver(forecast), spread: forecast.spread };
      outcome = decide(outcome?.state, input, situation, { damping: DEFAULT_DAMPING }, time);
    }
    return (performance.now() - began) / ROWS;
  };
}

export async function run({ rounds = 3 }: BenchOptions): Promise<Comparison[]> {
  const dir = mkdtempSync(join(tmpdir(), 'edgetide-bench-'));
  try {
    const [short, long] = [sweeper(dir, ROWS), sweeper(dir, 10 * ROWS)];
    const taken = await alternate(
      { short, long, auto: stepper(createAuto('Europe/Athens')), ema: stepper(createEma(3)) },
      rounds,
    );
    const [few, many] = [series('20,000 rows', taken.short), series('200,000 rows', taken.long)];
    return [
      { measure: 'A sweep of every policy', unit: 's', ours: few, peers: [many], atMost: 10 },
      {
        measure: 'A sweep of ten times the rows',
        unit: 's',
        ours: many,
        peers: [few],
        target: { ratio: 12, to: few.name },
      },
      {
        measure: 'One live step',
        unit: 'ms',
        ours: series('auto', taken.auto),
        peers: [series('EMA', taken.ema)],
        atMost: 1,
      },
    ];
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
