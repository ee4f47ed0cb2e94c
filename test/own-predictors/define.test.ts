import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { forecastAfter } from '../../lib/forecast/series.ts';
import { checkSpec, predictorOf } from '../../nodes/own/adapter.ts';
import { definePredictor } from '../../nodes/own/predictor.ts';

const LAST = { start: () => 0, observe: (_, value) => value, forecast: (last, steps) => Array(steps).fill(last) };
const specWith = (changes) => ({ type: 'last', ...LAST, ...changes });
const SETTINGS = {
  span: { label: 'Span', value: 3, min: 1, max: 9, whole: true },
  kind: { label: 'Kind', value: 'mean', options: ['mean', 'peak'] },
  rounds: { label: 'Rounds', value: true },
  remark: { label: 'Remark', value: '' },
};

test('without Edgetide in Node-RED, the error says what to install', () => {
  assert.throws(
    () => definePredictor({ plugins: { get: () => undefined } }, specWith()),
    /Install or upgrade @edgetide/,
  );
});

test('a wrong spec is refused with the field named', () => {
  checkSpec(specWith({ settings: SETTINGS }));
  for (const [more, expected] of [
    [{ type: 'My node' }, /type must be lower-case/],
    [{ observe: undefined }, /observe .*must be a function/],
    [{ seettings: {} }, /seettings is not a known field/],
    [{ settings: { n: SETTINGS.span } }, /settings\.n must be a name of two letters or more/],
    [{ settings: { wires: SETTINGS.span } }, /settings\.wires is a name that Node-RED/],
    [{ settings: { span: 3 } }, /span of last .* must be an object with a label and a value/],
    [{ settings: { span: { ...SETTINGS.span, value: 10 } } }, /value must keep to its own min/],
    [{ settings: { kind: { ...SETTINGS.kind, value: 'mode' } } }, /value must be one of its options/],
  ]) {
    assert.throws(() => checkSpec(specWith(more)), expected);
  }
});

test('a predictor gets checked settings, with defaults for blanks', () => {
  const given = [];
  const spec = specWith({ settings: SETTINGS, start: (values) => given.push(values) });
  predictorOf(spec, { span: ' ' });
  assert.equal(
    predictorOf(spec, { span: '5', kind: 'peak', rounds: false, remark: 'a' }).label,
    'last(5,peak,false,a)',
  );
  assert.deepEqual(given, [
    { span: 3, kind: 'mean', rounds: true, remark: '' },
    { span: 5, kind: 'peak', rounds: false, remark: 'a' },
  ]);
  assert.throws(() => predictorOf(spec, { span: '1.5' }), /Span .* whole number from 1 to 9/);
  assert.throws(() => predictorOf(spec, { kind: 'mode' }), /Kind .* one of mean, peak/);
});

test('changed code, or a new revision, does not get the old state', () => {
  const editions = [specWith(), specWith(), specWith({ revision: 2 }), specWith({ start: () => 1 })].map(
    (spec) => predictorOf(spec, {}).edition,
  );
  assert.equal(editions[0], editions[1]);
  assert.equal(new Set(editions).size, 3);
});

test('a model’s mistakes are named, and never become a forecast', async () => {
  const run = async (model) => {
    const predictor = predictorOf(specWith(model), {});
    return predictor.forecast(predictor.observe(predictor.start(), 4), 1);
  };
  assert.deepEqual(await run({}), { values: [4], training: false });
  const training = await run({ forecast: async () => ({ forecast: [-1], training: true }) });
  assert.deepEqual(training, { values: [0], training: true, note: 'training' });
  for (const [model, expected] of [
    [{ history: () => 1e6 }, /history of last .* whole number from 1 to 100000/],
    [{ observe: () => undefined }, /observe of last gave no state/],
    [{ observe: async () => 1 }, /not a promise/],
    [{ observe: () => ({ seen: new Map() }) }, /state of last holds a Map/],
    [{ observe: () => [0 / 0] }, /state of last holds NaN/],
    [{ forecast: () => 4 }, /must be a list of numbers, not 4/],
    [{ forecast: () => [1 / 0] }, /must be a finite number/],
  ]) {
    await assert.rejects(run(model), expected);
  }
});

test('the manual’s package forecasts as it says', async () => {
  const manual = readFileSync(new URL('../../docs/guides/predictors.md', import.meta.url), 'utf8');
  const [, source] = /`peak\.js`:\s+```js(.*?)```/s.exec(manual);
  const own = source.replace(/@edgetide[^']+/, import.meta.resolve('../../nodes/own/predictor.ts'));
  const { default: register } = await import(`data:text/javascript,${encodeURIComponent(own)}`);
  const specs = [];
  register({ plugins: { get: () => ({ defineV1: (_, given) => void specs.push(given) }) } });
  const [spec] = specs;
  checkSpec(spec);
  const { values } = await forecastAfter(predictorOf(spec, { span: 3 }), [9, 1, 4, 2], 2);
  assert.deepEqual(values, [4, 4]);
});
