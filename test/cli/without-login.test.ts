import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { ROUTES } from '../../fleet/api/routes.ts';
import { Client } from '../../lib/client/client.ts';
import { AGENT_API } from '../../lib/model/agent-wire.ts';
import { MOST_SEED_ROWS } from '../../lib/model/seed.ts';
import { bearer, call } from '../access/requests.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { runCommand } from './in-process.ts';

const dataDir = scratchDir();
writeFileSync(join(dataDir, 'settings.js'), 'module.exports = {};');
const { editorUrl } = (await launch({ after }, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0])).started;

test('with no login, a page from elsewhere reaches no route or socket', async () => {
  const outcome = (path, headers) =>
    new Promise((resolve) => {
      request(new URL(path, editorUrl), { headers, agent: false })
        .on('response', (response) => resolve(response.resume().statusCode))
        .on('upgrade', (response, socket) => resolve(socket.destroy() && response.statusCode))
        .on('error', () => resolve('cut'))
        .end();
    });
  const upgrade = {
    connection: 'upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': btoa('0123456789abcdef'),
  };
  const outcomes = async (headers) => [
    await outcome('flows', headers),
    await outcome('api/v1/status', headers),
    await outcome('dashboard/socket.io/?EIO=4&transport=polling', headers),
    await outcome('comms', { ...headers, ...upgrade }),
  ];
  assert.deepEqual(await outcomes({ origin: new URL(editorUrl).origin }), [200, 200, 200, 101]);
  for (const headers of [
    { origin: 'https://elsewhere.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' },
    { host: 'rebound.example:1880' },
  ]) {
    assert.deepEqual(await outcomes(headers), [403, 403, 403, 403]);
  }
});

const DEEP_BODIES = [
  `{"env":${'['.repeat(30_000)}${']'.repeat(30_000)}}`,
  `${'{"a":'.repeat(15_000)}1${'}'.repeat(15_000)}`,
];

test('every route that reads a body answers deeply nested JSON with 400', async () => {
  const reading = ROUTES.filter(({ body }) => body);
  assert.ok(reading.length > 10);
  for (const { method, path } of reading) {
    for (const body of DEEP_BODIES) {
      const asked = `api/v1${path.replace(/:\w+/g, 'web')}`;
      const { status, text } = await call(editorUrl, method.toUpperCase(), asked, {}, body);
      assert.deepEqual([asked, status], [asked, 400]);
      assert.match(text, /nested more than 64 levels/);
    }
  }
});

test('an agent answers deeply nested JSON with 400', async (t) => {
  const { started } = await launch(t, ['agent', '--runtime', 'process', '--data-dir', scratchDir(), '--port', 0]);
  const token = readFileSync(started.tokenFile, 'utf8').trim();
  for (const path of ['instances/web-1', 'images', 'fronts', 'resolver', 'shaping']) {
    const { status, text } = await call(started.url, 'PUT', `${AGENT_API}/${path}`, bearer(token), DEEP_BODIES[0]);
    assert.deepEqual([path, status], [path, 400]);
    assert.match(text, /nested more than 64 levels/);
  }
});

test('a deeply nested service file is refused by name', async () => {
  const file = join(scratchDir(), 'web.yaml');
  for (const content of [`env:\n${'- '.repeat(20_000)}x\nname: web\n`, DEEP_BODIES[0]]) {
    writeFileSync(file, content);
    const { code, stderr } = await runCommand(['apply', file, '--url', editorUrl]);
    assert.equal(code, 1);
    assert.match(stderr, /^[^\n]*web\.yaml is nested more than 64 levels deep[^\n]*\n$/);
  }
});

test('site set keeps what it is not told to change', async () => {
  const set = async (...flags) => {
    const { stdout } = await runCommand(['site', 'set', 'north', '--json', '--url', editorUrl, ...flags]);
    const { networks, fallback } = JSON.parse(stdout);
    return [...networks, ...fallback];
  };
  await set('--network', '10.1.0.0/16');
  assert.deepEqual(await set('--fallback', 'default'), ['10.1.0.0/16', 'default']);
  assert.deepEqual(await set('--network', '10.2.0.0/16'), ['10.2.0.0/16', 'default']);
  assert.deepEqual(await set('--no-fallback'), ['10.2.0.0/16']);
  assert.deepEqual(await set('--no-network'), []);
});

test('edgetide seed', async (t) => {
  const client = new Client(editorUrl);
  await client.apply(guestService());
  const path = join(scratchDir(), 'trace.csv');
  writeFileSync(path, 'time,requests\n2020-01-06T09:00Z,10\n2020-01-06T09:01Z,30\n');

  await t.test('moves an old trace into the history, and says so', async () => {
    const { code, stdout, stderr } = await runCommand(['seed', 'web', path, '--url', editorUrl]);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /Added 4 samples of 30 s.*\n.*moved forward by \d+ weeks.*\n.*rows of 60 s were spread/);
    const samples = (await client.history('web', 100)).samples.slice(0, 4);
    assert.deepEqual(
      samples.map(({ demand }) => demand),
      [5, 5, 15, 15],
    );
    assert.match(new Date(samples[0].time).toUTCString(), /^Mon.* 09:00:00/);
  });

  await t.test('averages the rows of a service that scales on CPU', async () => {
    await client.apply({ ...guestService({ capacity: '0.5 cpu' }), name: 'busy' });
    const { code, stderr } = await runCommand(['seed', 'busy', path, '--interval', '120', '--url', editorUrl]);
    assert.equal(code, 0, stderr);
    const { samples } = await client.history('busy', 100);
    assert.deepEqual(
      samples.slice(0, 4).map(({ demand }) => demand),
      [20, 20, 20, 20],
    );
  });

  await t.test('names a service that does not exist', async () => {
    const { code, stderr } = await runCommand(['seed', 'shop', path, '--url', editorUrl]);
    assert.equal(code, 1);
    assert.match(stderr, /There is no service "shop"/);
  });

  await t.test('sends the newest rows of a long trace in one request', async () => {
    await client.apply({ ...guestService(), name: 'long' });
    writeFileSync(path, `${'1234.5678901234567\n'.repeat(MOST_SEED_ROWS + 1)}`);
    const { stdout, stderr } = await runCommand(['seed', 'long', path, '--url', editorUrl, '--json']);
    assert.match(stderr, /Only the newest 200000 of 200001 rows/);
    const { added, cut } = JSON.parse(stdout);
    assert.ok(cut && Math.abs(added - 35 * 2880) < 5, stdout);
  });
});
