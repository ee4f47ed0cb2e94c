import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { parseService } from '../../lib/model/service.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { importNodeImage } from './harness/node-image.ts';
import { requirePrograms } from './harness/requirements.ts';

const ONE_AT_A_TIME = `
  let free = 0;
  process.on('SIGTERM', () => process.exit());
  require('http').createServer((request, response) => {
    if (request.url === '/healthz') return response.end();
    free = Math.max(free, performance.now()) + 50;
    setTimeout(() => response.end(), free - performance.now());
  }).listen(80);`;

let lab;
let orchestrator;
let routed;
let forwarded;
let nodeImage;
before(async () => {
  requirePrograms('haproxy');
  lab = await startLab({ hosts: 3 });
  [routed, ...forwarded] = lab.hosts;
  const agents = [
    startDockerAgent(routed),
    ...forwarded.map((host) => startDockerAgent(host, '--advertise', host.address)),
  ];
  [orchestrator, nodeImage] = await Promise.all([startOrchestrator(lab.core), ...forwarded.map(importNodeImage)]);
  for (const agent of agents) await orchestrator.addHost((await agent).started);
});
after(() => lab.close());

const status = async (name) => (await orchestrator.client.status()).services.find((each) => each.name === name);
const ready = (name, least) =>
  until(
    `${name} has ${least} ready`,
    async () => {
      const instances = (await status(name)).instances.filter(({ state }) => state === 'ready');
      return instances.length >= least && instances;
    },
    45_000,
    250,
  );
const decisions = async (name) => (await orchestrator.client.history(name, 1000)).decisions;
const mostOf = async (name) => Math.max(...(await decisions(name)).map(({ after }) => after));
const harness = (file, plan) => [join(import.meta.dirname, 'harness', file), JSON.stringify(plan)];

async function serve(t, service, count = 1) {
  await orchestrator.client.apply(parseService({ ...service, drainTimeout: 0 }));
  t.after(async () => {
    for (const { before, after, reason } of await decisions(service.name))
      if (before !== after) t.diagnostic(`${before} → ${after}: ${reason}`);
    t.diagnostic(JSON.stringify((await status(service.name)).learned));
    await orchestrator.client.deleteService(service.name);
  });
  return ready(service.name, count);
}

function keepAlive(t, plan) {
  const load = follow(lab.client.spawn(process.execPath, harness('keep-alive-main.ts', plan)));
  t.after(() => load.stop());
  return load;
}

function slowService(name, hosts, replicas) {
  const main = { runtime: 'docker', image: nodeImage, command: ['node', '-e', ONE_AT_A_TIME] };
  const builds = { main: { ...main, hosts: hosts.map((host) => host.name) } };
  return { name, port: 80, health: { path: '/healthz' }, replicas, builds };
}

test('the quick start’s service stays at one under 20 requests a second, and grows once it is overloaded', {
  concurrency: true,
}, async (t) => {
  const first = parse(/```yaml\n(.*?)```/s.exec(readFileSync(packagePath('docs/start/quick-start.md'), 'utf8'))[1]);
  const onHost = (name, host) => async (t) => {
    // With a thirtieth of a core, nginx can be overloaded by clients that share this machine with it.
    const nginx = { ...first.builds.nginx, image: lab.nginxImage, hosts: [host.name], resources: { cpus: 0.03 } };
    const [{ address, hostAddress = address }] = await serve(t, { ...first, name, builds: { nginx } });
    const steady = { nameServer: orchestrator.nameServer, name: `${name}.edge.test`, perSecond: 20, seconds: 15 };
    const visits = await lab.client.output(process.execPath, harness('steady-load-main.ts', steady));
    assert.doesNotMatch(visits, /failure/);
    assert.equal(await mostOf(name), 1);

    keepAlive(t, { url: `http://${hostAddress}/big`, host: steady.name, clients: 8, perSecond: 200 });
    await ready(name, 2);
  };
  await Promise.all([t.test('routed', onHost('web', routed)), t.test('forwarded', onHost('www', forwarded[0]))]);
});

test('batches of 100 clients that need 5 instances get at most 8', async (t) => {
  const [host] = forwarded;
  await serve(t, slowService('batch', [host], { max: 30 }));
  const batch = {
    url: `http://${host.address}/`,
    host: 'batch.edge.test',
    clients: 100,
    requests: 100,
    perSecond: 1000,
  };
  for (let round = 0; round < 6; round++) {
    const output = await lab.client.output(process.execPath, harness('keep-alive-main.ts', batch));
    const totals = output.split('\n').map((line) => JSON.parse(line));
    assert.deepEqual(totals.at(-1).failures, []);
    t.diagnostic(`A batch took ${totals.at(-1).at - totals[0].at} ms.`);
    await sleep(2000);
  }
  const most = await mostOf('batch');
  assert.ok(most >= 3 && most <= 8, `${most} instances`);
  assert.match(
    (await orchestrator.command('status')).stdout,
    /Learned: an instance serves about \d+ requests a second/,
  );
});

test('a keep-alive client’s backlog gets instances on its own host', async (t) => {
  const [other, own] = forwarded;
  await serve(t, slowService('sticky', forwarded, { min: 2, max: 5 }), 2);
  keepAlive(t, { url: `http://${own.address}/`, host: 'sticky.edge.test', clients: 60, perSecond: 70 });
  const hosts = (await ready('sticky', 4)).map(({ host }) => host);
  assert.deepEqual(
    hosts.filter((host) => host === other.name),
    [other.name],
  );
  assert.ok((await decisions('sticky')).some(({ reason }) => reason.includes(`Requests queue on ${own.name}.`)));
});

test('a slow database behind a service does not take it to its maximum, and status says why', async (t) => {
  const [host] = forwarded;
  const database = follow(host.spawn(process.execPath, ['-e', ONE_AT_A_TIME.replace('listen(80)', 'listen(9000)')]));
  t.after(() => database.stop());
  const service = { ...slowService('shop', [host], { max: 10 }), responseTime: 0.3 };
  service.builds.main.command[2] = `
    process.on('SIGTERM', () => process.exit());
    const http = require('http');
    http.createServer((request, response) => {
      if (request.url === '/healthz') return response.end();
      http.get('http://${host.address}:9000/', (answer) => answer.pipe(response));
    }).listen(80);`;
  await serve(t, service);
  keepAlive(t, { url: `http://${host.address}/`, host: 'shop.edge.test', clients: 30, perSecond: 100 });
  await until('it stops growing', async () => (await status('shop')).learned.ceiling, 90_000, 250);
  assert.match((await orchestrator.command('status')).stdout, /answered no more requests/);
  assert.ok((await mostOf('shop')) < 10);
});
