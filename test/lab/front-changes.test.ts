import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { HaproxyControl } from '../../agent/network/haproxy/control.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { guestSpec, readyCommand } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { askOver, keyPairFor, startFrontBench } from './harness/front-bench.ts';
import { requirePrograms } from './harness/requirements.ts';

async function pidOn(folder: string): Promise<number> {
  return Number(/^Pid: (\d+)/m.exec((await new HaproxyControl(folder, '443.sock').ask('show info')) ?? '')?.[1]);
}

test('a renewal, a new name and a neighbour that comes and goes fail no request, and each is counted', async (t) => {
  requirePrograms('h2load');
  const { run, ask, certify, http2, fleet, agents, address, folder } = await startFrontBench(t);
  const { fields } = await certify('shop');
  const [shop] = await run('shop', fields);
  const pid = await pidOn(folder);
  let [counted, sent, reports] = [0, 0, 0];
  agents.get('a').instances.on('event', (event) => {
    if (event.type !== 'connections' || !event.instances[shop.id]) return;
    counted += event.instances[shop.id].requests ?? 0;
    reports += 1;
  });
  await until('counting has begun', () => reports > 0);

  const changed = new AbortController();
  const session = http2('shop.example');
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const h2load = async (): Promise<number> => {
    const flags = ['-n', '200', '-c', '4', '-m', '5', `--connect-to=${address}:443`, 'https://shop.example/'];
    assert.match((await promisify(execFile)('h2load', flags)).stdout, /status codes: 200 2xx/);
    return 200;
  };
  const single = (request: () => ReturnType<typeof ask>) => async (): Promise<number> => {
    assert.equal((await request()).echo.instance, shop.id);
    return 1;
  };
  const clients = [
    h2load,
    single(() => askOver(session, 'shop.example')),
    single(() => ask(443, 'shop.example', { agent })),
    single(() => ask(443, 'shop.example')),
  ].map(async (client) => {
    while (!changed.signal.aborted) {
      const requests = await client();
      sent += requests;
    }
  });
  const shown = (name: string, subject: string | undefined): Promise<unknown> =>
    until(`${name} shows ${subject}`, async () => {
      const reply = await ask(443, name).catch(() => undefined);
      if (reply?.echo.service === 'shop') sent += 1;
      return reply?.subject === subject;
    });
  const change = async (): Promise<void> => {
    await certify('shop', 'renewed');
    await Promise.all([shown('shop.example', 'renewed'), shown('other.example', 'renewed')]);
    await run('blog', (await certify('blog')).fields);
    await certify('shop', 'again', ['shop.example', 'store.example', 'shop.edge.test']);
    await run('shop', { ...fields, hostnames: ['shop.example', 'store.example'] });
    await Promise.all([shown('store.example', 'again'), shown('blog.example', 'blog')]);
    await fleet.deleteService('blog');
    await until('its key has gone', () => !readdirSync(join(folder, '443.keys')).includes('blog.pem'));
  };
  await Promise.all([...clients, change().finally(() => changed.abort())]);
  assert.equal(await pidOn(folder), pid);
  await until('all are counted', () => counted >= sent);
  assert.equal(counted, sent);
});

test('an instance drains until its request in flight has ended, whatever clients keep their connections', async (t) => {
  const { run, ask, certify, http2, fleet } = await startFrontBench(t);
  const [{ fields }, blog] = [await certify('shop'), await certify('blog')];
  await Promise.all([run('shop', { ...fields, drainTimeout: 3600 }), run('blog', blog.fields)]);
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const session = http2('shop.example');
  await Promise.all([ask(443, 'shop.example', { agent }), askOver(session, 'shop.example')]);
  const file = join(scratchDir(), 'go');
  const held = session.request({ ':authority': 'shop.example', ':path': `/held?file=${file}` });
  await once(held, 'response');

  await fleet.deleteService('shop');
  const other = new Agent({ keepAlive: true });
  t.after(() => other.destroy());
  await until(
    'a busy client is sent to look the name up again',
    async () => (await ask(443, 'shop.example', { agent: other })).headers.connection === 'close',
  );
  assert.equal(fleet.instances.ofService('shop')[0].state, 'draining');
  writeFileSync(file, '');
  assert.match((await held.toArray()).join(''), /"service":"shop"/);
  await until('it has gone', () => fleet.instances.ofService('shop').length === 0);
});

test('agent and HAProxy come back without the orchestrator, and a bad or missing key hurts no neighbour', async (t) => {
  const bench = await startFrontBench(t);
  const { run, ask, certify, folder } = bench;
  await run('shop', (await certify('shop')).fields);
  await bench.fleet.links.forget('a');
  const startAgain = await bench.stopAgent('a');
  process.kill(await pidOn(folder), 'SIGKILL');
  await until('it has ended', async () => !(await pidOn(folder).catch(() => 1)));
  const agent = await startAgain();
  const subjectOf = async (name: string): Promise<unknown> => (await ask(443, name).catch(() => undefined))?.subject;
  await until('it serves again', async () => (await subjectOf('shop.example')) === 'shop');
  for (const file of ['443.keys/shop.pem', '../agent.db']) assert.equal(statSync(join(folder, file)).mode & 0o77, 0);

  const client = new AgentClient(agent);
  t.after(() => client.close());
  const front = (service: string, keyPair?: object) => ({ service, ports: [443], hostnames: [], builds: [], keyPair });
  const send = (version: number, fronts: object[], epoch = 1) =>
    client.call('fronts', { format: 1, epoch, sender: 'test', version, zones: [], fronts });
  const [good, stranger] = [await keyPairFor('late', ['late.edge.test']), await keyPairFor('x', ['x.example'])];
  const mismatched = { ...good, key: stranger.key };
  const late = () => agent.instances.reports().find(({ id }) => id === 'late-1');
  await client.command('late-1', readyCommand(guestSpec({ service: 'late', publicPort: 443, mode: 'https' })));
  await send(1, [front('late')]);
  await until('it says what it lacks', () => late().reason === 'It waits for its certificate.');
  await send(2, [front('late', mismatched), front('shop', mismatched)]);
  await until('it says what is wrong', () => /^HAProxy cannot serve its certificate: .*key/.test(late().reason));
  assert.deepEqual([await subjectOf('shop.edge.test'), await subjectOf('late.edge.test')], ['shop', undefined]);

  await send(4, [front('late', good)]);
  await until('it is ready', () => late().state === 'ready');
  await send(3, [front('late', stranger)]);
  await assert.rejects(send(5, [front('late', stranger)], 0), /leader epoch 0/);
  assert.equal(await subjectOf('late.edge.test'), 'late');
  assert.doesNotMatch(JSON.stringify(await client.state()), /BEGIN/);
});

test('a service goes from HTTP to plain TCP on its port, and then to HTTPS, with a rollout each time', async (t) => {
  const { run, ask, certify } = await startFrontBench(t);
  const protoAt = async (port: number): Promise<unknown> =>
    (await ask(port, 'shop.example')).echo.headers?.['x-forwarded-proto'];
  const becomes = async (changes: object, mode: string): Promise<unknown> =>
    until(`it is ${mode}`, async () => (await run('shop', changes))[0].mode === mode);
  await run('shop');
  assert.equal(await protoAt(80), 'http');
  await becomes({ protocol: 'tcp' }, 'tcp');
  assert.equal(await protoAt(80), undefined);
  await becomes((await certify('shop')).fields, 'https');
  assert.equal(await protoAt(443), 'https');
  // Port 80 was the old instance's to the last.
  const redirect = await until('port 80 answers again', () => ask(80, 'shop.example').catch(() => undefined));
  assert.equal(redirect.headers.location, 'https://shop.example/');
});

test('a service whose move off `tls` is rolled back keeps its certificate, on a host that starts afresh too', async (t) => {
  const { ask, certify, serviceOf, fleet, scale } = await startFrontBench(t);
  const replicas = { min: 0 };
  await fleet.apply(serviceOf('shop', { ...(await certify('shop')).fields, replicas }));
  const isServed = async (subject: string) =>
    (await ask(443, 'shop.example').catch(() => undefined))?.subject === subject;
  scale(1, 'shop');
  await until('it is ready', () => fleet.instances.ofService('shop')[0]?.state === 'ready');
  const builds = { main: { runtime: 'process', command: ['false'] } };
  await fleet.apply(serviceOf('shop', { port: 443, hostnames: ['shop.example'], replicas, builds }));
  await until('it is rolled back', () => fleet.service('shop').rollout?.state === 'rolled-back');
  assert.equal(fleet.certificates.status('shop')?.state, 'valid');
  await assert.rejects(fleet.secrets.remove('shop-pem'), /release of shop that is being replaced/);

  scale(0, 'shop');
  await until('none runs', () => fleet.instances.ofService('shop').every(({ state }) => state === 'failed'));
  await certify('shop', 'renewed');
  scale(1, 'shop');
  await until('it serves again', () => isServed('renewed'));

  await fleet.deleteService('shop');
  assert.equal(fleet.certificates.keyPairOf('shop'), undefined);
});
