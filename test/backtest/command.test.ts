import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ProgressLine } from '../../cli/support/output.ts';
import { paperCycle } from '../../evaluation/experiment/load.ts';
import { runCommand } from '../cli/in-process.ts';
import { scratchDir } from '../support/scratch.ts';

const dir = scratchDir();
const trace = join(dir, 'cycle.csv');
const rows = [...paperCycle(80)].map(
  (demand, row) => `${new Date(row * 30_000).toISOString()},${row === 5 ? '' : demand}`,
);
writeFileSync(trace, `timestamp,requests\n${rows.join('\n')}\n`);
const backtest = (...flags) => runCommand(['backtest', trace, '--capacity', '20', ...flags]);
const linesOf = (path) => readFileSync(path, 'utf8').trimEnd().split('\n');

describe('edgetide backtest', () => {
  test('puts every policy side by side, and reports the gap', async () => {
    const { stdout, stderr } = await backtest('--train', '60');
    assert.match(stdout, /the first 48 only train.*POLICY +SETTING +UNSERVED +INSTANCE HOURS +COST +CHANGES/s);
    assert.match(stdout, /^auto +goal 1% +0\.00% +1\.0 +1\.00 +6$/m);
    for (const policy of ['ema', 'sarima', 'hpa', 'fixed', 'oracle'])
      assert.match(stdout, new RegExp(`^${policy} `, 'm'));
    assert.match(stderr, /gap/i);
  });

  test('writes a plan with a row for each interval and a column for each policy', async () => {
    const plan = join(dir, 'plan.csv');
    const { stdout } = await backtest(
      '--policy',
      'hpa',
      'ema,fixed',
      '--target',
      '50',
      '--max',
      '8',
      '--plan',
      plan,
      '--json',
    );
    const lines = linesOf(plan);
    assert.deepEqual(lines.slice(0, 3), [
      'timestamp,demand,hpa@0.5,ema@1,fixed@5',
      '1970-01-01T00:00:00Z,100,1,1,5',
      '1970-01-01T00:00:30Z,100,8,5,5',
    ]);
    assert.deepEqual([lines.length, lines[6]], [81, '1970-01-01T00:02:30Z,,8,5,5']);
    assert.deepEqual(
      JSON.parse(stdout).runs.map(({ policy }) => policy),
      ['hpa', 'ema', 'fixed'],
    );
  });

  test('with --sweep plans every setting, and writes a report', async () => {
    const [plan, report] = [join(dir, 'sweep.csv'), join(dir, 'report.html')];
    const { stdout } = await backtest('--policy', 'auto', '--sweep', '--plan', plan, '--report', report);
    const columns = linesOf(plan)[0].split(',').slice(2);
    assert.ok(columns.length >= 30 && columns.length <= 100 && columns.every((name) => /^auto@[\d.]+$/.test(name)));
    assert.match(stdout, /COST AT 1%/);
    assert.match(readFileSync(report, 'utf8'), /cycle\.csv.*<svg/s);
  });

  for (const [flags, complaint] of [
    [['--policy', 'magic'], /no policy "magic"\. Use any of auto, ema/],
    [['--capacity', '0'], /--capacity cannot be "0"/],
    [['--goal', '90'], /--goal.*must be a number from 0\.001 to 50/],
    [['--plan', trace], /it is the trace itself/],
    [['--report', join(dir, 'missing', 'report.html')], /Cannot write .*folder that exists/],
  ]) {
    test(`refuses ${flags[0]} with the cause, and changes nothing`, async () => {
      const { code, stdout, stderr } = await backtest(...flags);
      assert.deepEqual([code, stdout, linesOf(trace).length], [1, '', 81]);
      assert.match(stderr, complaint);
    });
  }

  test('forecast takes the auto model, and names the season', async () => {
    const { stdout, stderr } = await runCommand(['forecast', trace, '--model', 'auto', '--steps', '10', '--json']);
    assert.deepEqual(JSON.parse(stdout), { forecast: [...paperCycle(10)] });
    assert.match(stderr, /Seasons found: every 10/);
  });
});

test('progress fills one line of a terminal, and is an occasional line in a pipe', () => {
  const written = (isTTY) => {
    let text = '';
    const line = new ProgressLine({ isTTY, write: (more) => (text += more) }, 0);
    for (let now = 1000; now <= 4000; now += 1000) line.update(`Replaying: ${now / 40}%, at auto`, now);
    line.clear();
    return text;
  };
  assert.equal(written(false), 'Replaying: 50%, at auto\nReplaying: 100%, at auto\n');
  assert.deepEqual([written(true).split('\r').length, written(true).includes('\n')], [5, false]);
});
