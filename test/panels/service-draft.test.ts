import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { stringify } from 'yaml';
import { blankDraft, checkDraft, draftOf, inputOf } from '../../dashboards/panels/services/draft.ts';
import { copyOf } from '../../dashboards/panels/services/editing.ts';
import { imageRows } from '../../dashboards/panels/services/image-rows.ts';
import { parseService } from '../../lib/model/service.ts';
import { parseServiceFile } from '../../lib/model/service-file.ts';

const word = fc.oneof(fc.string(), fc.constantFrom('', ' a ', 'a\nb', 'a\r', '007', '1.10', 'true', '$(PORT)'));
const command = fc.array(word, { minLength: 1, maxLength: 4 });
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const services = some(
  {
    name: fc.constantFrom('web', '007'),
    port: fc.integer({ min: 1, max: 65_535 }),
    capacity: fc.constantFrom(20, 0.5, 1e-7, '200/s', '0.6 cpu'),
    responseTime: fc.constantFrom(0.25, 2),
    replicas: some({ min: fc.nat(3), max: fc.constant(9), warm: fc.nat(2), idle: fc.constantFrom(1.5, 60) }),
    health: fc.constantFrom('tcp', 'ping', { path: '/a?b=c' }),
    env: some({ MODE: word, KEY: fc.constant({ secret: 'key' }) }),
    command,
    hostnames: fc.constantFrom(['example.com'], ['example.com', 'www.example.com']),
    protocol: fc.constant('http'),
    tls: fc.constantFrom('auto', { certificate: { secret: 'crt' }, key: { secret: 'key' } }),
    proxyProtocol: fc.boolean(),
    pullAhead: fc.boolean(),
    use: fc.constantFrom('box', ['local', 'box']),
    builds: some(
      {
        local: some({ runtime: fc.constant('process'), command, files: some({ 'a.txt': word }) }, [
          'runtime',
          'command',
        ]),
        box: some(
          { runtime: fc.constant('docker'), image: fc.constant('web:1'), command, resources: fc.constant({ cpus: 1 }) },
          ['runtime', 'image'],
        ),
      },
      ['local', 'box'],
    ),
  },
  ['name', 'port', 'builds'],
)
  .filter(({ health, tls, protocol, proxyProtocol }) => health !== 'ping' || !(tls || protocol || proxyProtocol))
  .filter(({ capacity, responseTime }) => !(capacity && responseTime))
  .map((input) => parseService(input));

test('a service comes back unchanged from the form, and from its YAML view', async () => {
  const property = fc.property(services, (service) => {
    assert.deepEqual(checkDraft(draftOf(service), []), { service, faults: [] });
    assert.deepEqual(parseServiceFile(stringify(inputOf(draftOf(service)), { lineWidth: 0 }), 'it'), service);
  });
  await fc.assert(property, { seed: 7, numRuns: 150 });
});

test('whatever is typed gives a service or a fault, and never throws', async () => {
  const typed = fc.dictionary(fc.constantFrom('name', 'port', 'capacity', 'health', 'min', 'max', 'idle', 'use'), word);
  const property = fc.property(services, typed, (start, changes) => {
    const { service, faults } = checkDraft({ ...draftOf(start), ...changes }, []);
    assert.equal(service === undefined, faults.length > 0);
    for (const { field, text } of faults) assert.ok(field, text);
  });
  await fc.assert(property, { seed: 7, numRuns: 150 });
});

test('each fault is put beside its field, or else names the hidden one', () => {
  const draft = { ...blankDraft('docker'), name: 'web' };
  const build = { ...draft.builds[0], image: 'web:1' };
  for (const [changes, field, text] of [
    [{ name: 'taken' }, 'name', /another service/],
    [{ port: '80a' }, 'port', /whole number from 1 to 65535, not "80a"/],
    [{ capacity: '5', responseTime: '1' }, 'responseTime', /remove one of the two/],
    [{ min: '5', max: '2' }, 'min', /not be above/],
    [{ health: '/a b' }, 'health', /no spaces/],
    [{ use: 'other' }, 'use', /one of the builds \(main\)/],
    [{ builds: draft.builds }, 'build-0-image', /is missing/],
    [{ builds: [{ ...build, runtime: 'process' }] }, 'build-0-command', /is missing/],
    [{ builds: [build, { ...build, key: 1 }] }, 'build-1-name', /another build/],
    [{ builds: [build, { ...build, key: 1, name: '__proto__' }] }, 'build-1-name', /lower-case/],
    [
      { builds: [{ ...build, runtime: 'xen', kept: { volumes: ['v1:/a'] } }] },
      undefined,
      /^builds.main.volumes cannot/,
    ],
  ]) {
    const { service, faults } = checkDraft({ ...draft, builds: [build], ...changes }, ['taken']);
    assert.deepEqual([service, faults[0].field], [undefined, field]);
    assert.match(faults[0].text, text);
  }
});

test('a copy gets a free, valid name', () => {
  assert.equal(copyOf({ name: 'web' }, ['web', 'web-2']).name, 'web-3');
  assert.ok(copyOf({ name: 'a'.repeat(48) }, []).name.length <= 48);
});

test('an image has one row, with its users, and says when its tag has moved', () => {
  const meaning = (reference) => ({ reference, kind: 'container', platforms: [] });
  const used = [{ service: 'shop', build: 'main', image: 'r.test:5000/web', inUse: true, resolved: meaning('old') }];
  const images = [
    { name: 'r.test:5000/chart:1', problem: 'It is no image.' },
    { name: 'r.test:5000/web:latest', ...meaning('new') },
  ];
  assert.deepEqual(
    imageRows({ used, registries: [{ images }] }).map(({ name, users, note }) => [name, users, note]),
    [
      ['r.test:5000/web:latest', ['shop (main)'], 'The tag has moved. Apply shop again to follow it.'],
      ['r.test:5000/chart:1', [], 'It is no image.'],
    ],
  );
});

test('a fault in how clients come in is shown at its field, and a copy claims no host name', () => {
  const blank = blankDraft('docker');
  const draft = { ...blank, name: 'web', builds: [{ ...blank.builds[0], image: 'web:1' }] };
  const fieldsAtFault = (changes) => checkDraft({ ...draft, ...changes }, []).faults.map(({ field }) => field);
  assert.deepEqual(fieldsAtFault({ hostnames: 'example.com, *.example.com' }), ['hostnames']);
  assert.deepEqual(fieldsAtFault({ tls: 'supplied', certificate: 'crt' }), ['key']);
  assert.equal(copyOf({ name: 'web', hostnames: ['example.com'] }, []).hostnames, undefined);
});
