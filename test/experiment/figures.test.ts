import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { whiskersOf } from '../../evaluation/experiment/report/marks.ts';
import { statsOf } from '../../evaluation/experiment/results/summary.ts';
import { everyKind, failedRun, figureOf, figureSvgs, resultOf, runOf } from './made-up-results.ts';

const { deployment, elasticity, density } = everyKind();
const draw = (runs, ...figures) => figureSvgs(resultOf(runs, { figures }));
const wordsOf = ({ svg }) => [...svg.matchAll(/<text[^>]*>([^<]*)/g)].map(([, text]) => text).join(' ');
const ticksOf = ({ svg }) => [...svg.matchAll(/text-anchor="end">([^<]*)/g)].map(([, text]) => text).join(' ');
const barsOf = ({ svg }) =>
  [...svg.matchAll(/<rect x="[\d.]+%" y="([\d.]+)%" width="[\d.]+%" height="([\d.]+)%"[^>]* stroke="(#\w+)"/g)].map(
    ([, top, height, colour]) => ({ top: Number(top), height: Number(height), colour }),
  );

test('a figure is drawn for each combination of other labels, on one scale, and a series keeps its look', () => {
  const runs = [
    runOf({ build: 'nginx', size: 1, image: 'pulled', link: 10 }, { cpu: 50 }),
    runOf({ build: 'flask', size: 1, image: 'pulled', link: 10 }, { cpu: 20 }),
    runOf({ build: 'nginx', size: 1, image: 'local', link: 10 }, { cpu: 5 }),
    runOf({ build: 'nginx', size: 1, image: 'other', link: 10 }, { download: 5 }),
  ];
  const [local, pulled, ...rest] = draw(runs, figureOf('bars', ['cpu'], 'size'));
  assert.deepEqual([local.name, pulled.name, rest], ['figure-bars-image-local', 'figure-bars-image-pulled', []]);
  assert.match(wordsOf(local), /^Figure Image: local CPU \(%\) 0 10 20 30 40 50 1 Content size \(MB\) nginx$/);
  const [[small], [flask, nginx]] = [barsOf(local), barsOf(pulled)];
  assert.deepEqual([small.height, flask.height, nginx.height], [10, 40, 100]);
  assert.equal(small.colour, nginx.colour);
  assert.notEqual(flask.colour, nginx.colour);
});

test('stacked bars pile their metrics in order', () => {
  const [figure] = draw(
    [runOf({ size: 1 }, { response: 1, download: 4 })],
    figureOf('stacked', ['response', 'download'], 'size'),
  );
  assert.deepEqual(
    barsOf(figure).map(({ top, height }) => [top, height]),
    [
      [80, 20],
      [0, 80],
    ],
  );
  assert.match(wordsOf(figure), /Response time \(light\) Download time \(dark\)/);
});

test('whiskers end at the furthest runs within reach of the box', () => {
  const values = [-20, 1, 2, 3, 4, 5, 6, 12, 13];
  assert.deepEqual(whiskersOf(values, statsOf(values)), { low: 1, high: 12, outliers: [-20, 13] });
});

test('emulated timings share neither a figure nor a scale, even as a series', () => {
  const figures = [...deployment.figures, figureOf('lines', ['allocation'], 'size', ['build', 'timing'])];
  const all = figureSvgs({ ...deployment, figures });
  assert.equal(all.length, 12);
  for (const figure of all) {
    const words = wordsOf(figure);
    const emulated = words.includes('timed under emulation; not comparable with other figures');
    assert.deepEqual([words.includes('clickos'), words.includes('nginx')], [emulated, !emulated]);
    assert.equal(Number(ticksOf(figure).split(' ').at(-1)) > 10, emulated);
  }
});

test('failures are marked, also where the failed run never got as far as the axis', () => {
  const [local, pulled] = figureSvgs(deployment).map(wordsOf);
  assert.match(pulled, / 5 failed \* 1 .*All runs failed \* Some runs failed/);
  assert.doesNotMatch(local, /All runs failed/);
  assert.match(wordsOf(figureSvgs(density)[0]), /flask failed at 64, 128/);
  const failing = figureSvgs(elasticity)
    .map(wordsOf)
    .filter((words) => words.includes('failed'));
  assert.equal(failing.length, 2);
  assert.match(failing[0], /10 Mbit.*flask, ema: all runs failed/);
  assert.match(failing[1], /Build: flask, Predictor: ema, Repository link: 10 Mbit.*All runs failed/);
});

test('values that grow by factors get a log axis, and others do not', () => {
  const isLog = (values) => {
    const runs = values.map((instances) => runOf({ instances }, { cpu: 1 }));
    return wordsOf(draw(runs, figureOf('lines', ['cpu'], 'instances'))[0]).includes('log scale');
  };
  assert.ok(isLog([1, 2, 4, 8, 16, 32, 64, 128]) && isLog([1, 4, 16]));
  assert.ok(![[1, 8], [0, 1, 10, 100], [10, 15, 20], Array.from({ length: 600 }, (_, at) => at + 1)].some(isLog));
});

test('any values, zero and negative ones too, give a figure with finite places', async () => {
  const value = fc.oneof(
    fc.constant(0),
    fc.integer({ min: -1e9, max: 1e9 }),
    fc.integer().map((one) => one / 1e12),
  );
  const condition = fc.record({ build: fc.constantFrom('a', 'b'), size: fc.constantFrom(0, 1, 2.5, 'big') });
  const run = fc
    .tuple(condition, fc.option(value))
    .map(([at, cpu]) => (cpu === null ? failedRun(at) : runOf(at, { cpu })));
  const figures = ['bars', 'boxes', 'stacked', 'lines'].map((kind) => figureOf(kind, ['cpu'], 'size'));
  const property = fc.property(fc.array(run, { minLength: 1 }), (runs) => {
    const drawn = draw(runs, ...figures);
    assert.equal(drawn.length, 4);
    for (const { svg } of drawn) assert.doesNotMatch(svg, /NaN|Infinity|undefined|(width|height)="-|>-0</);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
