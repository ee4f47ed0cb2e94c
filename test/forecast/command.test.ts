import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import { promisify } from 'node:util';
import { forecastCommand } from '../../cli/commands/predictors.ts';
import { cycleAt, listOf } from './helpers.ts';

const folder = await mkdtemp(join(tmpdir(), 'edgetide-forecast-'));
after(() => rm(folder, { recursive: true }));

async function run(t: TestContext, rows: unknown[], flags: string): Promise<{ out: string; err: string }> {
  const path = join(folder, 'trace.csv');
  await writeFile(path, rows.join('\n'));
  const printed = { out: '', err: '' };
  t.mock.method(console, 'log', (line: string) => (printed.out += line));
  t.mock.method(console, 'error', (line: string) => (printed.err += line));
  await forecastCommand().parseAsync([path, ...flags.split(' ')], { from: 'user' });
  return printed;
}

test('--json prints only the forecast, and the training note goes to standard error', async (t) => {
  assert.deepEqual(await run(t, [100, 20], '--model ema --steps 2 --json'), {
    out: '{"forecast":[60,60]}',
    err: 'EMA(3): training: 2 of 3 intervals.',
  });
});

test('zeros at the start of a trace are demand', async (t) => {
  assert.equal((await run(t, [0, ...listOf(10, cycleAt)], '--model sarima')).out, '120');
});

test('gaps, also at the end, keep the phase and are counted', async (t) => {
  const rows = listOf(26, (index) => ([17, 18, 25].includes(index) ? '""' : cycleAt(index)));
  assert.deepEqual(await run(t, rows, '--model sarima --steps 2'), {
    out: '100\n20',
    err: 'Gaps: 3 of 26 intervals have no data. The longest run is 2, from row 18.',
  });
});

const REFUSED: [string, RegExp][] = [
  ['--model magic', /no model "magic".*--model auto, --model ema or --model sarima/],
  ['--model lstm', /no model "lstm"/],
  ['--json', /No model is named/],
  ['--model ema --n three', /--n cannot be "three"/],
  ['--model ema --steps 0', /from 1 to 100000/],
  ['--model sarima --order 0,1,1 --seasonal 0,1,1,288', /limit without AR terms is 170/],
];
for (const [flags, message] of REFUSED) {
  test(`${flags} is refused with the reason`, async (t) => {
    await assert.rejects(run(t, [1], flags), { name: 'EdgetideError', message });
  });
}

test('a process waits for its fit, prints nothing else, and then ends by itself', async () => {
  const script = `
    const { forecastCommand } = await import(${JSON.stringify(import.meta.resolve('../../cli/commands/predictors.ts'))});
    await forecastCommand().parseAsync(process.argv.slice(1), { from: 'user' });`;
  const trace = join(import.meta.dirname, 'reference', 'smooth.csv');
  const flags = '--model sarima --order 0,1,1 --seasonal 0,1,1,12 --json'.split(' ');
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--input-type=module',
    '-e',
    script,
    trace,
    ...flags,
  ]);
  assert.match(stdout, /^\{"forecast":\[\d+\.\d+\]\}\n$/);
});
