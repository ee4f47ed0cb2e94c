// Real HAProxy holds the clients of a service that has no ready instance.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Haproxy } from '../../agent/network/haproxy/process.ts';
import { statOf } from '../../agent/system/procfs.ts';
import { until } from '../support/until.ts';
import { startFrontBench } from './harness/front-bench.ts';

const ECHO = join(import.meta.dirname, 'harness/echo-guest.ts');
const runs = (...command) => ({ builds: { main: { runtime: 'process', command } } });
const slowEcho = (seconds) => runs('sh', '-c', `sleep ${seconds}; exec "$0" "$1"`, process.execPath, ECHO);
const MAY_SLEEP = { replicas: { min: 0, max: 3 } };
const many = (count, ask) => Promise.all(Array.from({ length: count }, (_, at) => ask(at)));
const statuses = (replies) => [...new Set(replies.map(({ status }) => status))];

async function runThenSleep(bench, name, changes, count = 1) {
  await bench.fleet.apply(bench.serviceOf(name, { ...MAY_SLEEP, ...changes }));
  await bench.scale(count, name);
  const instances = () => bench.fleet.instances.ofService(name);
  await until(`${name} runs`, () => instances().filter(({ state }) => state === 'ready').length === count);
  await bench.scale(0, name);
  await until(`${name} sleeps`, () => instances().every(({ state }) => state === 'warm'));
}

test('200 clients, half with a cached address, wake a service that takes 3 s to boot, and none fails', async (t) => {
  const bench = await startFrontBench(t);
  await runThenSleep(bench, 'web', slowEcho(3));
  const woken = until('it has woken', () => !bench.status().asleep);
  const replies = await many(200, async (at) => {
    if (at >= 100) assert.deepEqual(await woken.then(() => bench.lookUp('web.edge.test')), [bench.address]);
    return bench.ask(80, 'web.edge.test');
  });
  assert.deepEqual(statuses(replies), [200]);
  assert.match(bench.status().decision.reason, /^A client woke it/);
});

test('a TCP client waits with all that it has sent, also after restarts of the orchestrator and the agent', async (t) => {
  const bench = await startFrontBench(t);
  const counter = `require('net').createServer({ allowHalfOpen: true }, (client) => {
    let bytes = 0;
    client.on('error', () => {}).on('data', ({ length }) => (bytes += length)).on('end', () => client.end(String(bytes)));
  }).listen(process.env.PORT, process.env.HOST)`;
  await runThenSleep(bench, 'sink', { port: 9100, health: 'tcp', ...runs(process.execPath, '-e', counter) });
  const startAgain = await bench.stopAgent('a');
  await bench.restartFleet();
  await startAgain();
  await until('the host is back', () => bench.fleet.hosts.get('a').state === 'up');
  assert.equal(await text(connect(9100, bench.address).end(Buffer.alloc(3_000_000))), '3000000');
});

test('an HTTPS client wakes only its own service, and a client with no name still reaches the one that runs', async (t) => {
  const bench = await startFrontBench(t);
  await runThenSleep(bench, 'shop', { ...(await bench.certify('shop')).fields, replicas: { min: 0, max: 3, warm: 1 } });
  await runThenSleep(bench, 'blog', (await bench.certify('blog')).fields);
  const { subject, echo } = await bench.ask(443, 'shop.example', { servername: 'shop.example' });
  assert.deepEqual([subject, echo.service, bench.status('blog').asleep], ['shop', 'shop', true]);
  assert.equal((await bench.ask(443, bench.address)).echo.service, 'shop');
});

test('a service that gets `tls` as it sleeps wakes with it, and a removed host gives up its port and key', async (t) => {
  const bench = await startFrontBench(t);
  await runThenSleep(bench, 'shop', { port: 443, health: 'tcp' });
  const { fields } = await bench.certify('shop');
  await bench.fleet.apply(bench.serviceOf('shop', { ...MAY_SLEEP, ...fields }));
  await until('the host knows', () => bench.read('443.map').includes('shop.example https-'));
  assert.equal((await bench.ask(443, 'shop.example', { servername: 'shop.example' })).echo.service, 'shop');

  await runThenSleep(bench, 'shop', fields);
  await bench.fleet.links.forget('a');
  await until('HAProxy’s files are gone', () => !readdirSync(bench.folder).some((name) => name.startsWith('443.')));
});

test('each host where clients wait gets an instance', async (t) => {
  const bench = await startFrontBench(t);
  const other = bench.address.replace('127.250.', '127.251.');
  const { url, token } = await bench.startAgent('b', { advertise: other });
  await bench.fleet.links.add({ url, token });
  await until('both are up', () => bench.fleet.hosts.get('b').state === 'up');
  await runThenSleep(bench, 'web', slowEcho(1), 2);

  const alone = await bench.ask(80, 'web.edge.test', { host: other });
  assert.equal(bench.fleet.instances.get(alone.echo.instance).host, 'b');
  // The first host now refuses at once, so that its clients try the one that serves.
  await until('the idle host has let go', () =>
    bench.ask(80, 'web.edge.test').then(
      () => false,
      ({ code }) => code === 'ECONNREFUSED',
    ),
  );

  await runThenSleep(bench, 'web', slowEcho(1), 2);
  const replies = await many(10, (at) => bench.ask(80, 'web.edge.test', { host: at % 2 ? other : bench.address }));
  assert.deepEqual(statuses(replies), [200]);
});

test('services that sleep are spread over the hosts, as they will run when they wake', async (t) => {
  const bench = await startFrontBench(t);
  const { url, token } = await bench.startAgent('b', { advertise: bench.address.replace('127.250.', '127.251.') });
  await bench.fleet.links.add({ url, token });
  await until('both are up', () => bench.fleet.hosts.get('b').state === 'up');
  for (const name of ['shop', 'blog']) await runThenSleep(bench, name, {});
  const { queueHosts } = bench.fleet.modules.state;
  assert.deepEqual([queueHosts.of('shop'), queueHosts.of('blog')], [['a'], ['b']]);
});

test('clients wait out a stop-first release, and the crash of an only instance', async (t) => {
  const bench = await startFrontBench(t);
  const fields = { ...slowEcho(1), replicas: { min: 1, max: 1 }, rollout: { order: 'stop-first', stepTime: 0 } };
  const [first] = await bench.run('web', fields);
  const replies = [];
  async function askUntilServedBy(isNew) {
    do {
      assert.deepEqual(await bench.lookUp('web.edge.test'), [bench.address]);
      replies.push(await bench.ask(80, 'web.edge.test'));
      await sleep(50);
    } while (replies.at(-1).status === 200 && !isNew(replies.at(-1).echo.instance));
    return replies.at(-1).echo;
  }
  await bench.fleet.apply(bench.serviceOf('web', { ...fields, env: { RELEASE: '2' } }));
  const second = await askUntilServedBy((id) => id !== first.id);
  await until('the release is done', () => bench.status().rollout.state === 'done');

  const haproxy = new Haproxy(bench.folder, 80);
  await until('the queue has closed', async () => !(await haproxy.stats()).get('queue_http_web').takesNew);
  process.kill(second.pid, 'SIGKILL');
  await until('it is dead', () => statOf(second.pid)?.zombie !== false);
  await askUntilServedBy((id) => id !== second.instance);
  assert.deepEqual(statuses(replies), [200]);
});

test('waiting clients are refused once their service is deleted, and one held at zero has no queue', async (t) => {
  const bench = await startFrontBench(t);
  const isRefused = () =>
    bench.ask(80, 'web.edge.test').then(
      () => false,
      ({ code }) => code === 'ECONNREFUSED',
    );
  await runThenSleep(bench, 'web', {});
  await bench.fleet.apply(bench.serviceOf('web', { ...MAY_SLEEP, ...slowEcho(600) }));
  const waiting = bench.ask(80, 'web.edge.test');
  await until('it has woken', () => !bench.status().asleep);
  await bench.fleet.deleteService('web');
  assert.equal((await waiting).status, 503);

  await runThenSleep(bench, 'web', {});
  await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 0 });
  await until('the port is closed', isRefused);
});
