import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { stringify } from 'yaml';
import { EdgetideError } from '../../lib/model/errors.ts';
import { buildsInUse, parseService } from '../../lib/model/service.ts';
import { parseServiceFile } from '../../lib/model/service-file.ts';
import { capacityPerInterval, memoryBytes } from '../../lib/model/units.ts';

const FILE = `name: web
port: 80
capacity: 20
builds:
  nginx: {runtime: docker, image: "registry.example:5000/web:1"}
`;
const parse = (text) => parseServiceFile(text, 'web.yaml');

test('a short file gets the defaults', () => {
  const { replicas, health } = parse(FILE);
  assert.deepEqual({ replicas, health }, { replicas: { min: 1, max: 10 }, health: undefined });
  assert.deepEqual(parse(`${FILE}replicas: {min: 12}`).replicas, { min: 12, max: 12 });
});

test('a build inherits from its service, and the first build is the one in use', () => {
  const service = parse(`name: web
port: 80
capacity: 200/s
env: {A: a, B: b}
resources: {cpus: 1, memory: 256Mi}
builds:
  second: {runtime: docker, image: "web:1", env: {B: own}, resources: {cpus: 2}}
  first: {runtime: docker, image: "web:2"}
`);
  const { name, env, resources } = buildsInUse(service)[0];
  assert.deepEqual(
    { name, env, resources },
    { name: 'second', env: { A: 'a', B: 'own' }, resources: { cpus: 2, memory: '256Mi' } },
  );
  assert.equal(buildsInUse({ ...service, use: 'first' })[0].image, 'web:2');
});

test('values for a program keep the spelling that they were typed in', () => {
  const { env, command } = parse(`${FILE}env:\n  V: 1.10\n  ID: 007\n  ON: true\n  EMPTY:\ncommand: [sleep, 0x10]\n`);
  assert.deepEqual(
    { env, command },
    { env: { V: '1.10', ID: '007', ON: 'true', EMPTY: '' }, command: ['sleep', '0x10'] },
  );
});

test('sizes and rates have their stated values', () => {
  assert.deepEqual(
    ['256Mi', '1.5Gi', '256M', '64 MiB'].map(memoryBytes),
    [268_435_456, 1_610_612_736, 256e6, 67_108_864],
  );
  assert.deepEqual(
    [20, '200/s', '120/min'].map((capacity) => capacityPerInterval(capacity, 30)),
    [20, 6000, 60],
  );
});

const PROCESS = FILE.replace(/\{runtime.*/, '{runtime: process, command: [httpd]}');
for (const [fault, text, message] of [
  ['a missing field', FILE.replace('port: 80\n', ''), /port is missing, and must be a whole number from 1 to 65535/],
  [
    'a port out of range',
    FILE.replace('80', '70000'),
    /port \(line 2\) must be a whole number from 1 to 65535, not 70000/,
  ],
  ['a misspelt field', `${FILE}replica: {min: 1}`, /replica \(line 6\) is not a known field/],
  ['a name that is no DNS label', FILE.replace('web\n', 'My_Web\n'), /name \(line 1\) must be 1 to 48 lower-case/],
  ['a capacity of 0', FILE.replace('20', '0'), /capacity \(line 3\) must be a positive number/],
  ['an endless capacity', FILE.replace('20', '.inf'), /capacity \(line 3\) must be a positive number/],
  ['a minimum above the maximum', `${FILE}replicas: {min: 5, max: 2}`, /replicas.min \(line 6\) must not be above/],
  ['memory without a unit', `${FILE}resources: {memory: 256}`, /resources.memory \(line 6\) must be a size/],
  ['an unknown build in use', `${FILE}use: blue`, /use \(line 6\) must name one of the builds \(nginx\)/],
  ['no builds', FILE.replace(/\n {2}nginx.*/, ' {}'), /builds \(line 4\) must name at least one/],
  ['an unknown runtime', FILE.replace('docker', 'podman'), /builds.nginx.runtime \(line 5\) must be one of/],
  ['a container with no image', FILE.replace(/, image.*"/, ''), /builds.nginx.image \(line 5\) is missing/],
  ['an image that climbs out of its path', FILE.replace('web:1', '../../info'), /must be an image reference/],
  ['a command in one string', `${FILE}command: nginx -g x`, /command \(line 6\) must be a list of a program/],
  ['a relative volume', `${FILE}volumes: ["./data:/data"]`, /volumes.0 \(line 6\) must be NAME:\/path/],
  ['a health path with a line break', `${FILE}health: {path: "/a\\r\\nX: y"}`, /health.* must /],
  [
    'limits on a process',
    `${PROCESS}resources: {cpus: 1}`,
    /resources \(line 6\) cannot be honoured by the process runtime/,
  ],
  ['a file that climbs', `${FILE}files: {/a/../b: x}`, /files.\/a\/..\/b \(line 6\) must be a path such as/],
  ['a relative file in a container', `${FILE}files: {a: x}`, /files.a \(line 6\) must be a whole path/],
  ['a whole path for a process', `${PROCESS}files: {/etc/a: x}`, /must be a path inside the process’s own folder/],
  ['a file in a volume', `${FILE}files: {/data/a: x}\nvolumes: [data:/data/]`, /is inside the volume at \/data/],
  ['a file in a file', `${FILE}files: {/a: x, /a/b: y}`, /is inside \/a, which is itself a file/],
  ['a file with two contents', `${FILE}files: {/a: {text: x, secret: y}}`, /must be text, or a map with one of/],
  ['a mode that is not octal', `${FILE}files: {/a: {text: x, mode: 999}}`, /mode \(line 6\) must be octal/],
  ['a file for Solo5', `${FILE.replace('docker', 'solo5')}files: {/a: x}`, /files .* cannot be honoured by the solo5/],
  [
    'a secret for a domain',
    `${FILE.replace('docker', 'xen')}env: {A: {secret: a}}`,
    /env.A \(line 6\) cannot be a secret/,
  ],
  ['a repeated key', `${FILE}port: 81`, /not valid YAML: Map keys must be unique \(line 6\)/],
  ['a tab for indentation', FILE.replace('  nginx', '\tnginx'), /not valid YAML: Tabs .*\(line 5\)/],
  ['two services', `${FILE}---\n${FILE}`, /holds 2 services/],
  ['nothing', '# to do\n', /holds no services/],
]) {
  test(`a file with ${fault} is refused with the cause`, () =>
    assert.throws(() => parse(text), { name: 'EdgetideError', message }));
}

function assertParsedOrRefused(run) {
  let service;
  try {
    service = run();
  } catch (error) {
    assert.ok(error instanceof EdgetideError, error);
    return;
  }
  assert.deepEqual(parseService(JSON.parse(JSON.stringify(service))), service);
  assert.ok(buildsInUse(service)[0].runtime);
}

test('any damage to a file gives a clear refusal, or a service that survives storing', async () => {
  const edit = fc.tuple(
    fc.nat(FILE.length),
    fc.nat(6),
    fc.string({ unit: fc.constantFrom(...'{}[]:,&*!-"\n a1#<'), maxLength: 4 }),
  );
  const damaged = ([at, cut, insert]) => FILE.slice(0, at) + insert + FILE.slice(at + cut);
  await fc.assert(
    fc.property(edit, (change) => assertParsedOrRefused(() => parse(damaged(change)))),
    { seed: 1, numRuns: 500 },
  );
});

test('any value in any field gives a clear refusal, or a service that survives storing', async () => {
  const field = fc.constantFrom(
    'name',
    'port',
    'capacity',
    'replicas',
    'health',
    'env',
    'command',
    'files',
    'resources',
    'use',
    'builds',
  );
  const withValue = (name, value) => parse(stringify({ ...parse(FILE), [name]: value }));
  await fc.assert(
    fc.property(field, fc.jsonValue(), (name, value) => assertParsedOrRefused(() => withValue(name, value))),
    { seed: 2, numRuns: 400 },
  );
});

test('a build may have the name of a field', () => {
  for (const name of ['env', 'files', 'command', 'builds']) {
    const build = '{ runtime: docker, image: web, targetPort: 81, env: { from: 1.10 } }';
    const { builds } = parseServiceFile(
      `{ name: web, port: 80, capacity: 1, builds: { ${name}: ${build} } }`,
      'web.yaml',
      assert.fail,
    );
    assert.deepEqual([builds[name].targetPort, builds[name].env], [81, { from: '1.10' }]);
  }
});
