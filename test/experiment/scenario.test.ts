import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { planFor } from '../../evaluation/experiment/run/plan.ts';
import { loadScenario, parseScenario, shippedPath } from '../../evaluation/experiment/scenario/file.ts';
import { KINDS } from '../../evaluation/experiment/scenario/schema.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { hostNamed } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const registry = 'registry.example:5000';
const offering = (name, runtime, more = {}) => hostNamed(name, { runtimes: [{ name: runtime }], ...more });
const fleetOf = (...hosts) => ({ hosts, services: [], nameServers: [] });
const conditionsOf = ({ cases }) => cases.map(({ condition }) => Object.values(condition).join(' '));

test('the shipped scenarios keep the paper’s terms', async () => {
  const [deployment, operation, elasticity] = await Promise.all(
    KINDS.map(async (kind) => (await loadScenario(kind, { registry })).scenario),
  );
  for (const { resources, probeEvery, builds } of [deployment, operation, elasticity]) {
    assert.deepEqual(
      [resources, probeEvery, Object.keys(builds)],
      [{ cpus: 1, memory: '256Mi' }, 0.1, ['nginx', 'flask']],
    );
  }
  assert.deepEqual([deployment.repetitions, deployment.coolDown, deployment.sizes], [30, 180, [1, 5, 10, 20]]);
  assert.deepEqual([operation.repetitions, operation.clients[0], operation.clients.at(-1)], [10, 10, 30]);
  assert.deepEqual([elasticity.sizes, elasticity.links], [[5], { repository: [100, 10], clients: 200 }]);
});

test('a file takes the rest from the shipped scenario; --quick and options lie over it', () => {
  const text = 'kind: operation\nclients: 7\nrepetitions: 4\nquick: {clients: [2]}';
  const read = (choices) => {
    const { clients, repetitions, sizes, builds } = parseScenario(text, 'a.yaml', choices).scenario;
    return [clients, repetitions, sizes, Object.keys(builds)];
  };
  assert.deepEqual(read({}), [[7], 4, [1, 5, 10, 20], ['process']]);
  assert.deepEqual(read({ quick: true, repetitions: 9 }), [[2], 9, [5], ['process']]);
});

test('--quick keeps a file’s links, and a size that its own images have', () => {
  const read = (lines) => parseScenario(`kind: elasticity\n${lines}`, 'a.yaml', { quick: true }).scenario;
  assert.deepEqual(read('builds: {a: {runtime: xen, images: {5: a}}}').sizes, [5]);
  assert.deepEqual(read('sizes: 20\nbuilds: {a: {runtime: xen, image: a}}').sizes, [20]);
  assert.deepEqual(read('sizes: [10, 20]\nbuilds: {a: {runtime: xen, images: {10: a, 20: b}}}').sizes, [10]);
  assert.deepEqual([read('links: {}').links, read('').links], [{}, { repository: [100], clients: 200 }]);
});

for (const [text, message, choices] of [
  ['', /holds no scenarios/],
  ['kind: [', /not valid YAML.*line 1/],
  ['# mine\nkind: deploy', /kind \(line 2\) must be one of deployment, /],
  ['kind: density\nversion: 2', /version \(line 2\) must be 1; a later one needs a newer Edgetide/],
  ['kind: deployment\nrepetitons: 3', /repetitons \(line 2\) is not a known field/],
  ['kind: deployment\nclients: [3]', /clients \(line 2\) is not a known field/],
  ['kind: operation\nclients:\n  - 10\n  - many', /clients.1 \(line 4\) must be a whole number/],
  ['kind: operation\nsizes: [1, 1]', /sizes \(line 2\) must not hold a value twice/],
  ['kind: operation\nquick:\n  coolDown: -1', /coolDown \(line 3\) must be a number/, { quick: true }],
  ['kind: operation\nbuilds: [apache]', /sample \(line 2\) must be one of nginx, flask, process/],
  ['kind: operation\nbuilds: [{sample: process}]', /builds \(line 2\) must be a list of samples/],
  ['kind: operation\nbuilds: [nginx]', /\(line 2\) needs a registry/],
  ['kind: operation\nbuilds:\n  mine: {image: a}', /runtime \(line 3\) is missing/],
  ['kind: operation\nbuilds:\n  mine:\n    runtime: xen\n    image: a', /image \(line 5\) serves one size only/],
  [
    'kind: operation\nbuilds:\n  a:\n    runtime: xen\n    images: {1: a, 5: b}',
    /\(line 5\) has no image for 10, 20 MB/,
  ],
  ['kind: density\nbuilds:\n  mine: {runtime: docker}', /image \(line 3\) is missing, and the docker runtime needs it/],
  ['kind: density\nsizes: 0.01\nmessages: [20000]', /messages \(line 3\) must not exceed the content's 10000 bytes/],
  ['kind: elasticity\ncore:\n  build: flask', /core.build \(line 3\) must name one of the builds \(process\)/],
  ['kind: saturation\nrates: [100000]', /rates \(line 2\) must make at most 200000 requests in a step/],
]) {
  test(`a scenario is refused: ${message.source}`, () => {
    assert.throws(() => parseScenario(text, 'a.yaml', choices), message);
  });
}

test('whatever is done to a scenario, it is read or refused in words', async () => {
  const texts = KINDS.map((kind) => readFileSync(shippedPath(kind), 'utf8'));
  const keys = [
    'builds',
    'sizes',
    'links',
    'core',
    'quick',
    'trace',
    'hosts',
    'resources',
    'pattern',
    'kind',
    '__proto__',
  ];
  const changed = fc
    .tuple(fc.constantFrom(...KINDS), fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 3 }))
    .map(([kind, key, value]) => JSON.stringify({ kind, [key]: value }));
  const cut = fc
    .tuple(fc.constantFrom(...texts), fc.nat(600), fc.nat(9), fc.string({ maxLength: 3 }))
    .map(([text, at, length, inserted]) => text.slice(0, at) + inserted + text.slice(at + length));
  const property = fc.property(fc.oneof(changed, cut), fc.boolean(), (text, quick) => {
    try {
      assert.ok(KINDS.includes(parseScenario(text, 'a.yaml', { quick }).scenario.kind));
    } catch (error) {
      assert.ok(error instanceof EdgetideError, error);
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 400 });
});

test('a trace beside the file becomes the batches, and a bad one is refused with its line', async () => {
  const dir = scratchDir();
  writeFileSync(join(dir, 'demand.csv'), 'demand\n10\n20\n30\n40\n50\n');
  const load = (lines) => {
    writeFileSync(join(dir, 'a.yaml'), `kind: elasticity\n${lines}`);
    return loadScenario(join(dir, 'a.yaml'), {});
  };
  const { pattern, rounds } = (await load('season: 2\ntrace: {file: demand.csv, scale: 0.5, fromRow: 2}')).scenario;
  assert.deepEqual([pattern, rounds], [[10, 15, 20, 25], 2]);
  await assert.rejects(load('trace: {file: demand.csv}'), /trace \(line 2\) has no row after the 10 that train/);
  await assert.rejects(load('trace: {file: demand.csv, scale: 1000}'), /\(line 2\).*limit is 5000.*trace\.scale/);
  await assert.rejects(load('trace: {file: none.csv}'), /trace \(line 2\) cannot be played/);
  writeFileSync(join(dir, 'long.csv'), `demand\n${'10\n'.repeat(500)}`);
  assert.equal((await load('trace: {file: long.csv}')).scenario.rounds, 490);
  assert.equal((await loadScenario(join(dir, 'a.yaml'), { quick: true })).scenario.rounds, 5);
  await assert.rejects(loadScenario('deploy', {}), /no scenario called "deploy"/);
});

test('a Xen testbed runs a Flask core with unikernel edges, and only those are labelled as emulated', () => {
  const text = `kind: elasticity
builds:
  flask: {sample: flask}
  clickos: {runtime: xen, image: ${registry}/clickos:5, emulated: true}
links: {repository: 10}
predictors: ema`;
  const shaping = { shaping: true };
  const fleet = fleetOf(
    offering('a', 'docker', shaping),
    offering('b', 'docker', shaping),
    offering('x', 'xen', shaping),
  );
  const plan = planFor(parseScenario(text, 'a.yaml', { registry }), fleet, true);
  assert.deepEqual(conditionsOf(plan), ['flask 5 ema 10', 'clickos 5 emulated ema 10']);
  assert.deepEqual(
    plan.cases[1].placed.map(({ variant, hosts }) => [variant.name, hosts]),
    [
      ['flask', ['a']],
      ['clickos', ['x']],
    ],
  );
});

test('what the fleet cannot do is refused with its line', () => {
  const plan = (text, fleet, mayShape = true) => planFor(parseScenario(text, 'a.yaml', { registry }), fleet, mayShape);
  const two = fleetOf(offering('a', 'docker'), offering('b', 'docker', { shaping: true }));
  assert.throws(() => plan('kind: density\nhosts:\n- a\n- c', two), /hosts.1 \(line 4\) names c, which is not up/);
  assert.throws(
    () => plan('kind: density\nbuilds: [process]', two),
    /\(line 2\) needs the process runtime.*--registry/,
  );
  assert.throws(() => plan('kind: elasticity\nhosts: a', two), /has no edge host/);
  assert.throws(() => plan('kind: elasticity\nlinks: {clients: 5}', two), /links \(line 2\).*not allowed on a\./);
  assert.throws(() => plan('kind: saturation\nrepetitions: 1000', two), /\(line 2\) makes 504000000 requests in all/);
  assert.ok(plan('kind: elasticity', two, false).notes.includes('No link was shaped.'));
});
