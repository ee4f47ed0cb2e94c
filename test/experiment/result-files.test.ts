import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { samplesCsv, writeResult } from '../../evaluation/experiment/results/write.ts';
import { scratchDir } from '../support/scratch.ts';
import { everyKind, failedRun, resultOf, runOf, START } from './made-up-results.ts';

const FILES = ['samples.csv', 'summary.json', 'report.html'];
const rowOf = (rest) => ({ kind: 'request', time: START, labels: {}, values: {}, ...rest });
const csvOf = (runs) => [...samplesCsv(resultOf(runs))].join('');

test('samples.csv has every row, of warm-ups and failed runs too, and each failure', () => {
  const runs = [
    runOf({ size: 5, build: 'nginx' }, {}, { repetition: 0, rows: [rowOf({ values: { cpu: -1.5, download: 2 } })] }),
    failedRun(
      { build: 'flask' },
      { rows: [rowOf({ labels: { kind: 'a' }, values: { cpu: Number.NaN }, error: 'a, "b"' })] },
    ),
  ];
  assert.deepEqual(csvOf(runs).split('\r\n'), [
    'run,repetition,kind,time,build,size,kind_,download (ms),cpu (%),error',
    '1,0,request,2026-03-01T00:00:00.000Z,nginx,5,,2,-1.5,',
    '2,1,request,2026-03-01T00:00:00.000Z,flask,,a,,,"a, ""b"""',
    '2,1,failure,2026-03-01T00:00:01.000Z,flask,,,,,It never answered.',
    '',
  ]);
});

test('any text comes back from samples.csv, and never as a formula', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'=+-@\t\r\n",; aé1') });
  const property = fc.property(text, (error) => {
    const [{ build, error: read }] = parse(csvOf([failedRun({ build: error }, { error })]), { columns: true });
    assert.equal(build, read);
    assert.doesNotMatch(read, /^ *[=+\-@]|^[\t\r\n]/);
    assert.equal(read, /^\s*[=+\-@]|^[\t\r\n]/.test(error) ? `'${error}` : error);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('many rows are written in small pieces, and none is lost', async () => {
  const rows = Array.from({ length: 20_000 }, (_, cpu) => rowOf({ values: { cpu } }));
  const result = resultOf([runOf({}, {}, { rows })]);
  assert.ok([...samplesCsv(result)].every((piece) => piece.length < 70_000));
  const { files } = await writeResult(result, scratchDir());
  assert.deepEqual(
    parse(readFileSync(files[0]), { columns: true }).map((row) => Number(row['cpu (%)'])),
    [...rows.keys()],
  );
});

test('the files are made from no runs at all, and replaced later', async () => {
  const dir = join(scratchDir(), 'new', 'out');
  const { deployment } = everyKind();
  for (const result of [{ ...deployment, runs: [] }, deployment]) {
    const { summary, files } = await writeResult(result, dir);
    assert.deepEqual(
      files,
      FILES.map((name) => join(dir, name)),
    );
    assert.deepEqual(JSON.parse(readFileSync(files[1], 'utf8')), summary);
    assert.equal(summary.format, 1);
    assert.equal(readFileSync(files[2], 'utf8').includes('Nothing was measured for'), result.runs.length === 0);
  }
  assert.deepEqual(readdirSync(dir).sort(), FILES.toSorted());
});

test('a write that breaks off leaves the old file, and no draft', async () => {
  const dir = scratchDir();
  const rows = Array.from({ length: 5000 }, () => rowOf());
  const { files } = await writeResult(resultOf([failedRun({})]), dir);
  const before = readFileSync(files[0], 'utf8');
  const broken = Object.defineProperty(rowOf(), 'kind', { get: () => assert.fail('Broken.') });
  await assert.rejects(writeResult(resultOf([runOf({}, {}, { rows: [...rows, broken] })]), dir), /Broken/);
  assert.equal(readFileSync(files[0], 'utf8'), before);
  assert.deepEqual(readdirSync(dir).sort(), FILES.toSorted());
});

test('a folder that cannot be written is refused with a remedy', async () => {
  const file = join(scratchDir(), 'file');
  writeFileSync(file, '');
  await assert.rejects(writeResult(resultOf([]), file), { name: 'EdgetideError', message: /Cannot write .*Choose a/ });
});
