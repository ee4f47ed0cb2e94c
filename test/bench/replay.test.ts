import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { meanWorkMs } from '../../evaluation/backtest/requests/workload.ts';
import { minutely } from '../backtest/trace-helpers.ts';
import { scratchDir } from '../support/scratch.ts';
import { caseOf, traceFiles } from './replay/traces.ts';
import { tunedHpa } from './replay/tuned-hpa.ts';

test('the replay says how to give it traces', () => {
  assert.throws(() => traceFiles(''), /Set TRACES to a folder/);
  assert.throws(() => traceFiles(scratchDir()), /has no CSV file/);
});

test('counts give their last day, scaled by that day alone, after 2,000 requests that are not scored', async () => {
  const path = join(scratchDir(), 'counts.csv');
  writeFileSync(path, minutely([...Array(100).fill(100), ...Array(1440).fill(10)]).join('\n'));
  const { workload, scoredFrom, history } = await caseOf('counts', path);
  assert.deepEqual([history.length, scoredFrom, workload.until - scoredFrom], [80, 20 * 60_000, 86_400_000]);
  assert.ok(Math.abs(meanWorkMs(workload) / 72_000 - 1) < 0.03);
});

test('the tuned HPA finds the minimum that bursts need, or says that none will do', () => {
  const times = Float64Array.from({ length: 35 }, (_, i) => Math.floor(i / 7) * 600_000);
  const requests = { times, work: times.map(() => 2000) };
  const host = { concurrency: 1, startMs: 200, stopMs: 0, max: 100, scoredFrom: 0, until: 3_000_000 };
  const { instances, isReached, setting } = tunedHpa(requests, host, 0);
  assert.deepEqual([instances, isReached, setting.min], [7, true, 7]);
  assert.equal(tunedHpa(requests, { ...host, max: 6 }, 0).isReached, false);
});
