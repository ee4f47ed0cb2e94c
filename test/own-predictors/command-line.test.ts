import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runCommand } from '../cli/in-process.ts';
import { CYCLE, traceFile } from '../nodes/comparing.ts';
import { BIN } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { EXAMPLE, watched } from './commands.ts';

const trace = traceFile();
const BOTH = [
  ['forecast', trace],
  ['backtest', trace, '--capacity', '10', '--policy', 'command'],
];

test('forecast runs the Python example', async () => {
  const command = `python3 "${EXAMPLE}" 2`;
  const printed = await runCommand([
    'forecast',
    traceFile([1, 10, 2, null, 6, 20]),
    '--command',
    command,
    '--steps',
    3,
    '--json',
  ]);
  assert.deepEqual([printed.code, JSON.parse(printed.stdout)], [0, { forecast: [3, 15, 3] }]);
});

test('backtest scores it beside the other policies, and it sees no row before its time', async () => {
  const [plan, report] = ['plan.csv', 'report.html'].map((name) => join(scratchDir(), name));
  const flags = ['--capacity', 10, '--command', `python3 "${EXAMPLE}"`, '--plan', plan, '--report', report, '--json'];
  const { runs } = JSON.parse((await runCommand(['backtest', trace, ...flags])).stdout);
  const { policy, unserved, cost } = runs.at(-1);
  assert.deepEqual([runs.length, policy, unserved, cost], [7, 'command', 0, 1]);
  const [heading, ...counts] = readFileSync(plan, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(',').at(-1));
  assert.equal(heading, 'command@1');
  // It repeats the last value for a season, and from then on knows the cycle.
  assert.deepEqual(
    counts.map(Number),
    CYCLE.map((demand, row) => (row < 10 ? Math.max(row, 1) : demand / 10)),
  );
  assert.match(readFileSync(report, 'utf8'), /python3 seasonal_mean\.py/);
});

for (const args of BOTH) {
  test(`${args[0]} ends with the cause when the command misbehaves, and leaves nothing running`, async () => {
    for (const [way, expected] of [
      ['garbage', /^The command wrote "epoch 1 of 10"/],
      ['silence', /^The command gave no answer in 0\.6 s/],
      ['exit', /^The command exited with code 1.*ValueError: no model\n$/s],
      ['version', /^The command speaks protocol 2/],
      ['nan', /^The command forecast NaN/],
    ]) {
      const { command, processes } = watched(way);
      const limit = way === 'silence' ? 0.1 : 30;
      const { code, stdout, stderr } = await runCommand([...args, '--command', command, '--time-limit', limit]);
      assert.deepEqual([code, stdout, processes()], [1, '', []], way);
      assert.match(stderr, expected);
    }
  });
}

test('a policy called command needs one', async () => {
  assert.match((await runCommand(BOTH[1])).stderr, /^No command is given\. Add one/);
});

test('a stuck command does not outlive an Edgetide that is killed', async () => {
  const { command, processes, hasChild } = watched('brood');
  const child = spawn(process.execPath, [BIN, ...BOTH[0], '--command', command], { stdio: 'ignore' });
  await until('it has a child', hasChild);
  child.kill('SIGKILL');
  await until('both are gone', () => processes().length === 0);
});
