import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { FASTEST_PEER } from './comparison.ts';
import { judge } from './runner/verdict.ts';
import { verdictText } from './runner/verdict-text.ts';
import { alternate, series } from './support/alternate.ts';
import { noteVersion, takeVersions } from './support/versions.ts';

const start = {
  measure: 'Start',
  unit: 'ms',
  ours: series('us', [30, 9, 1000, 10]),
  peers: [series('slow', [400, 1, 500]), series('quick', [200])],
};
const checksOf = (targets) => judge({ ...start, ...targets }).checks.map(Object.values);
const bench = (args, env) =>
  spawnSync(process.execPath, [packagePath('test/bench/runner/main.ts'), ...args], { encoding: 'utf8', env });

test('medians are compared, and the spread shows the outliers', () => {
  const { ours, peers, checks } = judge(start);
  assert.deepEqual([ours.median, ours.least, ours.most], [20, 9, 1000]);
  assert.deepEqual(
    peers.map(({ ratio }) => ratio),
    [0.05, 0.1],
  );
  assert.deepEqual(checks, []);
});

test('a target is met up to its figure and no further', () => {
  assert.deepEqual(checksOf({ target: { ratio: 0.05, to: 'slow' } }), [['at most 0.05 times slow', 0.05, true]]);
  assert.deepEqual(checksOf({ target: { ratio: 0.049, to: 'slow' } }), [['at most 0.049 times slow', 0.05, false]]);
  assert.deepEqual(checksOf({ atMost: 20 }), [['at most 20 ms', 20, true]]);
  assert.deepEqual(checksOf({ atMost: 19.9 }), [['at most 19.9 ms', 20, false]]);
});

test('the fastest peer is the one with the lowest median, not the lowest sample', () => {
  assert.deepEqual(checksOf({ target: { ratio: 0.07, to: FASTEST_PEER } }), [['at most 0.07 times quick', 0.1, false]]);
});

test('a tie is not ahead', () => {
  assert.deepEqual(checksOf({ peers: [series('equal', [20]), series('behind', [40])], aheadOf: ['equal', 'behind'] }), [
    ['ahead of equal', 1, false],
    ['ahead of behind', 0.5, true],
  ]);
});

test('a peer that did not run, or gave no figures, is a failure', () => {
  assert.throws(() => checksOf({ target: { ratio: 1, to: 'absent' } }), /absent, which did not run/);
  assert.throws(() => checksOf({ peers: [], target: { ratio: 1, to: FASTEST_PEER } }), /did not run/);
  assert.throws(() => checksOf({ peers: [series('idle', [])] }), /idle has no sample/);
  assert.throws(() => checksOf({ ours: series('us', [Number.NaN]) }), /no number/);
});

test('the text has medians, spread, ratios and each target', () => {
  assert.deepEqual(verdictText(judge({ ...start, atMost: 10, aheadOf: ['slow'] })).split('\n'), [
    'Start, in ms',
    '         median  spread      n  ours / theirs',
    '  us     20      9 to 1,000  4',
    '  slow   400     1 to 500    3  0.05',
    '  quick  200     200 to 200  1  0.1',
    '  Met: ahead of slow (0.05)',
    '  MISSED: at most 10 ms (20)',
  ]);
});

test('a version is what the program said, and belongs to one benchmark', () => {
  noteVersion('dockerd', '20.10.24+dfsg1');
  noteVersion('containerd', 'containerd://1.6.20~ds1');
  assert.deepEqual([takeVersions(), takeVersions()], [{ dockerd: '20.10.24', containerd: '1.6.20' }, {}]);
  assert.throws(() => noteVersion('nsd', 'usage'), /nsd gave no version/);
});

test('contenders take turns, and each round begins with the next', async () => {
  let turn = 0;
  const take = async () => turn++;
  assert.deepEqual(await alternate({ a: take, b: take, c: take }, 3), { a: [0, 5, 7], b: [1, 3, 8], c: [2, 4, 6] });
});

test('a wrong name or count is refused before anything runs', () => {
  for (const [args, message] of [
    [['nonesuch'], /Allowed choices are .*replace/],
    [['--rounds', '0'], /whole number from 1/],
    [['--sizes', '200,100'], /rising whole numbers/],
    [['--sizes', '1e3'], /rising whole numbers/],
  ]) {
    const { status, stdout, stderr } = bench(args);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, message);
  }
});

test('a size that cannot be simulated is refused', () => {
  const { status, stderr } = bench(['limit-hosts', '--sizes', '10,14001']);
  assert.equal(status, 1);
  assert.match(stderr, /at most 14000 hosts/);
});

test('a peer that is not installed fails the run, and says how to supply it', () => {
  const { status, stdout, stderr } = bench(['scale', '--json'], { PATH: '/nonexistent' });
  assert.equal(status, 1);
  assert.match(stderr, /scale FAILED: Nomad is not on the PATH.*variable NOMAD/);
  assert.match(JSON.parse(stdout).benchmarks[0].failure, /Nomad/);
});
