import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { paperCycle } from '../../evaluation/experiment/load.ts';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { assertCycle, emaCount, sarimaCount, watchReady } from '../support/cycle.ts';
import { failuresAmong } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { loadFrom, playFrom, startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab, startUnbound } from './harness/lab.ts';

// Three engines share this machine's cores, so four containers get more time to boot than the demo's processes.
const INTERVAL = 6;

let lab;
let agents;
before(async () => {
  lab = await startLab({ hosts: 3 });
  agents = await Promise.all(lab.hosts.map((host) => startDockerAgent(host)));
});
after(() => lab.close());

const containers = async () =>
  (await Promise.all(lab.hosts.map((host) => host.containers('--all')))).join(' ').match(/\w+/g) ?? [];

async function serve(t, options, changes = {}) {
  const orchestrator = await startOrchestrator(lab.core, options);
  t.after(async () => {
    for (const { name } of (await orchestrator.client.status()).services) await orchestrator.client.deleteService(name);
    await until('no container is left', async () => (await containers()).length === 0);
    // This frees the agents for the next test's fleet.
    for (const { name } of lab.hosts) await orchestrator.client.removeHost(name);
    await until('no host is left', async () => (await orchestrator.client.status()).hosts.length === 0);
    await orchestrator.stop();
  });
  for (const { started } of agents) await orchestrator.addHost(started);
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const resources = { cpus: 1, memory: '256Mi' };
  await orchestrator.client.apply(
    parseService({ name: 'web', port: 80, capacity: 20, health: { path: '/healthz' }, resources, builds, ...changes }),
  );
  return orchestrator;
}

async function addressesAt(server, name = 'web.edge.test') {
  return (await dig(lab.client, server, `${name} A`)).answers.map(({ data }) => data).sort();
}

test('each host pulls the image, and clients find the containers through Unbound', async (t) => {
  const { client, nameServer, command } = await serve(t, { ttl: 1 }, { replicas: { min: 3 }, pullAhead: false });
  const instances = await readyInstances(client, 3);
  assert.deepEqual(
    instances.map(({ host }) => host),
    ['host1', 'host2', 'host3'],
  );
  assert.ok(
    agents[1].lines.some(({ instance }) => instance?.progress?.total > 0),
    'the pull showed progress',
  );
  const resolver = await startUnbound(lab.client, { zone: 'edge.test', server: nameServer });
  for (const name of ['web.edge.test', 'nginx.web.edge.test']) {
    assert.deepEqual(await addressesAt(resolver, name), instances.map(({ address }) => address).sort());
  }
  await until('each has figures', async () =>
    (await client.status()).services[0].instances.every(({ usage }) => usage?.memory > 0),
  );
  assert.match((await command('status')).stdout, /web: 3 of 3 ready/);
});

for (const [behaviour, flow, count, expected] of [
  [
    'SARIMA has 5 nginx containers ready for each batch of 100 and 1 for each of 20, from batch 11',
    'paper-sarima',
    21,
    sarimaCount,
  ],
  ['EMA lags with nginx containers as its formula says', 'paper-ema', 14, emaCount],
]) {
  test(behaviour, async (t) => {
    const { client, nameServer } = await serve(t, { flow, interval: INTERVAL });
    await readyInstances(client, 1);
    const stopWatching = watchReady(client);
    const destination = { nameServer, name: 'web.edge.test', port: 80, path: '/' };
    const batches = await playFrom(lab.client, { batches: [...paperCycle(count)], interval: INTERVAL, destination });
    assert.equal(batches.length, count);
    await assertCycle(client, batches, await stopWatching(), expected);
  });
}

test('a killed container leaves DNS and is replaced without waiting for an interval', async (t) => {
  const { client, nameServer } = await serve(t, { interval: 86_400, ttl: 1 }, { replicas: { min: 2 } });
  const [victim] = await readyInstances(client, 2);
  const host = lab.hosts.find(({ name }) => name === victim.host);
  await host.docker('kill', await host.containers());
  await until('it has left DNS', async () => !(await addressesAt(nameServer)).includes(victim.address));
  const instances = await readyInstances(client, 2);
  assert.deepEqual(await addressesAt(nameServer), instances.map(({ address }) => address).sort());
  assert.equal((await containers()).length, 2);
});

test('a 20 s download from a container completes through its removal', async (t) => {
  const { client } = await serve(t, { interval: 86_400 });
  const [{ address }] = await readyInstances(client, 1);
  const download = lab.client.spawn('busybox', ['wget', '-qO-', `http://${address}/slow`]);
  let bytes = 0;
  for await (const chunk of download.stdout) {
    if (bytes === 0) await client.deleteService('web');
    bytes += chunk.length;
  }
  assert.equal(bytes, 5_000_000);
});

test('an image that crashes at start gives its last lines, and leaves no container', async (t) => {
  const { client } = await serve(t, {}, { command: ['sh', '-c', 'echo bad config; exit 3'] });
  const problem = await until('it says why', async () => (await client.status()).services[0].problem);
  assert.match(problem, /exited with code 3\. Last output: bad config/);
  await until('no container is left', async () => (await containers()).length === 0);
});

/** Pushes an image with one layer of its own, and returns its name and that layer's file in the registry. */
async function imageToDamage(name) {
  const [host] = lab.hosts;
  const image = `${lab.registry}/${name}:1`;
  const before = new Set(globSync(join(lab.core.dir, '**/blobs/**/data')));
  const content = join(host.dir, name);
  writeFileSync(content, createHash('shake256', { outputLength: 300_000 }).update(name).digest());
  await host.output('tar', ['-cf', `${content}.tar`, '-C', host.dir, name]);
  await host.docker('import', `${content}.tar`, image);
  await host.docker('push', image);
  await host.docker('rmi', image);
  const added = globSync(join(lab.core.dir, '**/blobs/**/data')).filter((path) => !before.has(path));
  return { image, layer: added.find((path) => readFileSync(path).length > 100_000) };
}

for (const [fault, name, damage, cause] of [
  [
    'returns 200 and then an error entry',
    'altered',
    (bytes) => bytes.fill(0, 1000, 2000),
    /verification failed|digest/,
  ],
  ['breaks half way', 'halved', (bytes) => bytes.subarray(0, bytes.length / 2), /verification failed|EOF/],
]) {
  test(`a pull that ${fault} fails with that reason, and nothing boots`, async (t) => {
    const { image, layer } = await imageToDamage(name);
    writeFileSync(layer, damage(readFileSync(layer)));
    const builds = { broken: { runtime: 'docker', image, command: ['true'] } };
    const { client } = await serve(t, {}, { builds, pullAhead: false });
    const problem = await until('it says why', async () => (await client.status()).services[0].problem, 120_000);
    assert.ok(problem.includes(`Cannot pull ${image}`), problem);
    assert.match(problem, cause);
    assert.deepEqual(await containers(), []);
  });
}

test('under steady load, a swap to a broken image rolls back with no failed request', async (t) => {
  // It holds no program to run.
  const { image } = await imageToDamage('hollow');
  const builds = {
    nginx: { runtime: 'docker', image: lab.nginxImage },
    hollow: { runtime: 'docker', image, command: ['nginx'] },
  };
  const { client, nameServer, command } = await serve(
    t,
    { interval: 86_400, ttl: 1 },
    { builds, capacity: '1000/s', replicas: { min: 2 } },
  );
  const before = await readyInstances(client, 2);
  const stopLoad = await loadFrom(lab.client, { nameServer, perSecond: 20 });
  const { code, stderr } = await command('swap', 'web', 'hollow');
  const after = await readyInstances(client, 2);
  const visits = await stopLoad();
  t.diagnostic(`${visits.length} requests; ${stderr}`);
  assert.equal(code, 1);
  assert.match(stderr, /from nginx to hollow was rolled back\. It did not start.*executable file not found/s);
  assert.deepEqual(failuresAmong(visits), []);
  assert.deepEqual(new Set(visits.map(({ address }) => address)), new Set(before.map(({ address }) => address)));
  assert.deepEqual(
    after.map(({ id }) => id),
    before.map(({ id }) => id),
  );
});

test('containers outlive their agent, which adopts them again and leaves a stranger’s alone', async (t) => {
  const { client } = await serve(t, { interval: 86_400 }, { replicas: { min: 3 } });
  const [{ id }] = await readyInstances(client, 3);
  const [host] = lab.hosts;
  const stranger = await host.docker('run', '-d', lab.nginxImage);
  const running = await host.containers();
  await agents[0].stop('SIGKILL');
  agents[0] = await startDockerAgent(host);
  await until('it is back', async () => (await client.status()).hosts[0].state === 'up');
  assert.equal((await readyInstances(client, 3))[0].id, id);
  assert.equal(await host.containers(), running);
  await host.docker('rm', '-f', stranger);
});

test('the default request resumes a paused container, and the kernel’s count of it is taken off the clients’', async (t) => {
  const replicas = { min: 1, max: 2, warm: 1 };
  const { client } = await serve(t, { interval: 86_400 }, { health: undefined, replicas });
  const instances = async () => (await client.status()).services[0].instances;
  const { id, address } = await until('one is warm', async () =>
    (await instances()).find(({ state }) => state === 'warm'),
  );
  await client.scale('web', 2);
  const resumed = async () => (await instances()).find((instance) => instance.id === id);
  const latencies = new Set();
  await until('it has been probed often', async () => latencies.add((await resumed()).usage?.latency).size > 3);
  assert.deepEqual((await resumed()).connections, { opened: 0, open: 0 });
  for (let visit = 0; visit < 5; visit++) await lab.client.output('busybox', ['wget', '-qO-', `http://${address}/`]);
  await until('its clients are counted', async () => (await resumed()).connections.opened >= 5);
  assert.equal((await resumed()).connections.opened, 5);
});
