import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { playFrom, startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { requirePrograms } from './harness/requirements.ts';

// The second host is behind NAT, at an address that it does not have.
const PUBLIC = '10.77.0.99';

let lab;
let orchestrator;
let client;
let agents;
const startAgent = (index, address = [lab.hosts[0].address, PUBLIC][index]) =>
  startDockerAgent({ ...lab.hosts[index], subnet: '172.30.0.0/24' }, '--advertise', address);

before(async () => {
  requirePrograms('haproxy');
  lab = await startLab({ hosts: 2 });
  const rule = ['-d', PUBLIC, '-j', 'DNAT', '--to-destination', lab.hosts[1].address];
  await lab.client.output('iptables', ['-t', 'nat', '-A', 'OUTPUT', ...rule]);
  [orchestrator, ...agents] = await Promise.all([
    startOrchestrator(lab.core, { interval: 86_400, ttl: 2 }),
    startAgent(0),
    startAgent(1),
  ]);
  ({ client } = orchestrator);
  for (const { started } of agents) await orchestrator.addHost(started);
});
after(() => lab.close());

const listeners = async (host) =>
  host.output('ss', ['--no-header', '--listening', '--tcp', '--processes', 'sport', '8000']);
const haproxyOn = async (host) => Number(/"haproxy",pid=(\d+)/.exec(await listeners(host))?.[1]);
const addresses = async () =>
  (await dig(lab.client, orchestrator.nameServer, 'web.edge.test A')).answers.map(({ data }) => data).sort();
const page = (address) =>
  lab.client.output('busybox', ['wget', '-qO-', `http://${address}:8000/`]).catch(() => undefined);

function apply(count, changes = {}) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const service = { name: 'web', port: 8000, targetPort: 80, capacity: 20, health: { path: '/healthz' }, builds };
  return client.apply(parseService({ ...service, replicas: { min: count, max: count }, ...changes }));
}

function clearAfter(t) {
  t.after(async () => {
    for (const { name } of (await client.status()).services) await client.deleteService(name);
    await until('all are gone', async () => (await client.status()).hosts.every(({ instances }) => instances === 0));
    for (const host of lab.hosts) await until('HAProxy has let go', async () => (await listeners(host)) === '');
  });
}

function visit(batches) {
  const destination = { nameServer: orchestrator.nameServer, name: 'web.edge.test', port: 8000, path: '/' };
  return playFrom(lab.client, { batches, interval: 0.5, destination });
}

test('clients with no route reach every instance in equal shares, and each is counted, but no probe', async (t) => {
  clearAfter(t);
  await apply(3);
  await readyInstances(client, 3);
  assert.deepEqual(await addresses(), [lab.hosts[0].address, PUBLIC]);
  assert.deepEqual(
    (await visit([30, 30])).map(({ failed }) => failed),
    [0, 0],
  );
  const opened = async () =>
    (await client.status()).services[0].instances.map(({ connections }) => connections?.opened);
  await until('all are counted', async () => (await opened()).reduce((sum, count) => sum + count) >= 60);
  assert.deepEqual(await opened(), [20, 20, 20]);
});

test('HAProxy shares a host’s clients between old and new instances as the step says', async (t) => {
  clearAfter(t);
  await apply(2);
  await readyInstances(client, 2);
  await apply(2, { env: { RELEASE: 'second' }, rollout: { steps: [20], stepTime: 3600 } });
  const instances = async () => (await client.status()).services[0].instances;
  await until(
    'the new one weighs half',
    async () => (await instances()).map(({ weight }) => weight).join() === '100,50,100',
  );
  for (const { failed, failure } of await visit([30, 30])) assert.equal(failed, 0, failure);
  const opened = async () => (await instances()).map(({ connections }) => connections?.opened);
  await until('all are counted', async () => (await opened()).reduce((sum, count) => sum + count) >= 60);
  const counts = await opened();
  assert.ok(
    [24, 12, 24].every((share, at) => Math.abs(counts[at] - share) <= 2),
    String(counts),
  );
});

test('no client fails through a new release, a scale-down that empties a host, or a kill', async (t) => {
  clearAfter(t);
  await apply(3);
  const old = await readyInstances(client, 3);
  const load = visit(Array(40).fill(10));
  const files = { '/www/index.html': 'second' };
  await apply(3, { files, rollout: { stepTime: 1 } });
  await until('all are new', async () =>
    (await readyInstances(client, 3)).every(({ release }) => release !== old[0].release),
  );
  assert.equal(await page(PUBLIC), 'second');
  await apply(1, { files });
  await until('one is left', async () => (await client.status()).services[0].instances.length === 1);
  assert.equal((await addresses()).length, 1);
  for (const { failed, failure } of await load) assert.equal(failed, 0, failure);

  await apply(4, { files });
  await readyInstances(client, 4);
  const [host] = lab.hosts;
  await host.docker('kill', (await host.containers()).split('\n')[0]);
  assert.deepEqual(await Promise.all([page(host.address), page(host.address)]), ['second', 'second']);
});

test('a download lasts through a killed agent, a change of address and its own instance’s removal', async (t) => {
  clearAfter(t);
  await apply(1);
  const [host] = lab.hosts;
  assert.equal((await readyInstances(client, 1))[0].host, host.name);
  const download = lab.client.spawn('busybox', ['wget', '-qO-', `http://${host.address}:8000/slow`]);
  let bytes = 0;
  download.stdout.on('data', (chunk) => {
    bytes += chunk.length;
  });
  const ended = once(download, 'close');
  await until('it has begun', () => bytes > 0);

  const haproxy = await haproxyOn(host);
  await agents[0].stop('SIGKILL');
  assert.match(await page(host.address), /nginx/);
  agents[0] = await startAgent(0);
  await until(
    'it is counted again',
    async () => (await client.status()).services[0].instances[0].connections?.open === 1,
  );
  assert.equal(await haproxyOn(host), haproxy);

  await agents[0].stop();
  agents[0] = await startAgent(0, '10.77.0.98');
  await until('DNS has the new address', async () => (await addresses()).join() === '10.77.0.98');
  await until('HAProxy listens everywhere', async () => /\*:8000/.test(await listeners(host)));
  await client.deleteService('web');
  await ended;
  assert.equal(bytes, 5_000_000);
  await agents[0].stop();
  agents[0] = await startAgent(0);
});

test('a killed HAProxy is started again, with its instances', async (t) => {
  clearAfter(t);
  await apply(2);
  await readyInstances(client, 2);
  process.kill(await haproxyOn(lab.hosts[1]), 'SIGKILL');
  await until('it serves again', () => page(PUBLIC));
});

test('a port that another program or service holds is named, and the other host is used', async (t) => {
  clearAfter(t);
  const squatter = lab.hosts[0].spawn('busybox', ['httpd', '-f', '-p', '8000']);
  await until('it listens', () => listeners(lab.hosts[0]));
  await apply(1);
  await agents[0].line('it says why', ({ instance }) =>
    /HAProxy cannot listen on .* already in use/.test(instance?.reason),
  );
  await until('the other serves', async () => (await addresses()).join() === PUBLIC);
  squatter.kill();
  await until('it has let go', async () => (await listeners(lab.hosts[0])) === '');

  // A new release ends the first host's wait after its failure, so that it is sure to be chosen.
  await apply(2, { env: { RELEASE: 'second' }, rollout: { stepTime: 0 } });
  await until('both hosts serve', async () => (await addresses()).length === 2);
  await assert.rejects(apply(1, { name: 'shop' }), /web has port 8000 for plain TCP/);
});
