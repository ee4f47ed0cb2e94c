import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Ajv } from 'ajv';
import * as fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { meaningOf, readComments } from '../../deploy/scripts/reference/comments.ts';
import { parseScenario } from '../../evaluation/experiment/scenario/file.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseServiceFile } from '../../lib/model/service-file.ts';
import { packagePath } from '../../lib/support/paths.ts';

const reference = (name) => readFileSync(packagePath('docs/reference', name), 'utf8');
const ajv = new Ajv({ allowUnionTypes: true, keywords: ['markdownDescription'] });
const validate = ajv.compile(JSON.parse(reference('service.schema.json')));
const editorAccepts = (text) => validate(parse(text, { merge: true }));

function applyAccepts(text) {
  try {
    return Boolean(parseServiceFile(text, 'web.yaml', () => 'content'));
  } catch (error) {
    if (error instanceof EdgetideError) return false;
    throw error;
  }
}

function fileWith(line, buildLine = '') {
  const base = ['name: web', 'port: 443', 'capacity: 20', `builds: {a: {runtime: docker, image: web, ${buildLine}}}`];
  return [...base.filter((own) => own.split(':')[0] !== line.split(':')[0]), line].join('\n');
}

const SHARED_FORMS = [
  'env: {A: text, B: 1.10, C: true, D: null, E: , F: {secret: db}, G: 007}',
  'command: [sleep, 1.0, false, ~]',
  'files: {/a: text, /b: 12, /c: true, /d: , /e: {from: e.conf}, /f: {text: 1}, /g: {text: }}',
  'files: {/a: {secret: key, mode: 0600, owner: 101}, /b: {text: b, mode: "644"}, /c: {from: c, mode: 755}}',
  'hostLabels: {disk: ssd, rack: 4, gpu: true, version: 1.5}',
  'volumes: ["data:/a", "/srv:/b:ro", "logs:/c:shared", "tmp:/d:scratch", "more:/e:rw"]',
  'resources: {cpus: 0.5, memory: 1.5 GiB}',
  'targetPort: 8080',
  'capacity: 200/s',
  'capacity: 1.5 / min',
];
const FORMS = [
  ...SHARED_FORMS,
  'capacity: 0.6 CPUs',
  'hostnames: [Example.COM., www.example.com]',
  'protocol: tcp\nproxyProtocol: true\npullAhead: false',
  'tls: auto',
  'tls: {certificate: {secret: crt}, key: {secret: key}}',
  'replicas: {min: 0, max: 20, warm: 2, idle: 1.5}',
  'replicas: {<<: {min: 12}}',
  'health: ping',
  'health: {path: /healthz}',
  'startTimeout: 1\nprobeEvery: 0.01\nstopTimeout: 0\ndrainTimeout: 86400\nrestartAfter: 1',
  'placement: pack\ngoal: least-cpu\nbase: {build: a, host: core, count: 2}',
  'rollout: {order: stop-first, steps: [5, 50], stepTime: 0, retries: 3}',
  'use: a',
  'use: [a]',
  'use: {a: 0.5}',
  'builds: {a: {runtime: process, command: [x], hosts: [h]}, b: {runtime: kubernetes, image: "[::1]:5000/w", runtimeClass: kata}}',
  'builds: {a: {runtime: docker, image: web, ociRuntime: runsc}, b: {runtime: xen, image: web}}',
];
const FILES = [...FORMS.map((line) => fileWith(line)), ...SHARED_FORMS.map((line) => fileWith('', line))];

test('the schema accepts every form that the parser takes', () => {
  for (const text of FILES) {
    assert.ok(applyAccepts(text), text);
    assert.ok(editorAccepts(text), `${text}\n${ajv.errorsText(validate.errors)}`);
  }
});

test('the schema flags a misspelt field, a wrong type and a value out of range', () => {
  const lines = [
    'replica: {}',
    'replicas: {mni: 1}',
    'port: "80"',
    'port: 1.5',
    'port: 0',
    'health: http',
    'tls: true',
  ];
  const shared = [
    'env: [A]',
    'env: {A: {secrte: a}}',
    'command: ls',
    'files: {/a: {form: a}}',
    'resources: {memory: 1}',
  ];
  const texts = [...lines, ...shared].map((line) => fileWith(line));
  for (const text of [...texts, ...[...shared, 'imgae: a'].map((line) => fileWith('', line)), 'name: web']) {
    assert.deepEqual([applyAccepts(text), editorAccepts(text)], [false, false], text);
  }
});

function toThousandths(_key, value) {
  return typeof value === 'number' ? Number(value.toFixed(3)) : value;
}

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

test('after any one change, the schema accepts what the parser accepts and flags an unknown field', async () => {
  const values = fc.oneof(
    fc.constantFrom(null, true, 0, 1, 0.5, 644, 65_536, '', 'a', 'tcp', '5/h', '64Mi', [], {}, ['a'], { secret: 'a' }),
    // The parser takes a number within rounding error of a whole one, such as 5e-324, and JSON Schema cannot say that.
    fc.jsonValue({ maxDepth: 1 }).map((json) => JSON.parse(JSON.stringify(json), toThousandths)),
  );
  const seen = { accepted: 0, unknown: 0 };
  const property = fc.property(fc.constantFrom(...FILES), fc.nat(), values, fc.boolean(), (file, at, value, rename) => {
    const service = parse(file, { merge: true });
    const places = placesIn(service);
    const [owner, key] = places[at % places.length];
    if (rename && !Array.isArray(owner)) owner[`${key}x`] = structuredClone(owner[key]);
    else owner[key] = value;
    const text = stringify(service);
    if (applyAccepts(text)) {
      seen.accepted++;
      assert.ok(editorAccepts(text), text);
    } else if (rename && !Array.isArray(owner)) {
      seen.unknown++;
      // Only the parser knows that the keys of a mix must be builds.
      assert.ok(owner === service.use || !editorAccepts(text), text);
    }
  });
  await fc.assert(property, { seed: 17, numRuns: 2000 });
  assert.ok(seen.accepted > 100 && seen.unknown > 100, JSON.stringify(seen));
});

test('the examples on the two pages are valid', () => {
  const exampleIn = (name) => /```yaml\n(.*?)```/s.exec(reference(name))[1];
  assert.ok(applyAccepts(exampleIn('service-file.md')) && editorAccepts(exampleIn('service-file.md')));
  assert.equal(parseScenario(exampleIn('scenario-file.md'), 'example').scenario.kind, 'elasticity');
});

test('a field with no doc comment stops the generator', () => {
  const rules = readComments(['lib/model/runtimes.ts'])('RuntimeDescriptor');
  assert.match(meaningOf(rules.field('driver'), 'driver'), /folder/);
  assert.throws(() => meaningOf(rules.field('fields'), 'fields'), /fields has no text/);
});
