import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { requirePrograms } from './harness/requirements.ts';

const BIG_BYTES = 5_000_000;

// One story: each test begins where the one before it ended.
let lab;
let host;
let agent;
let client;
let untouched;
let nginx;
before(async () => {
  requirePrograms('tc', 'haproxy');
  lab = await startLab({ hosts: 1 });
  [host] = lab.hosts;
  const starting = startOrchestrator(lab.core, { interval: 86_400 });
  agent = await startDockerAgent(host, '--allow-shaping');
  const orchestrator = await starting;
  ({ client } = orchestrator);
  await client.putRegistry(lab.registry, { plainHttp: true });
  await orchestrator.addHost(agent.started);
  // The owner's own, which must outlast everything here.
  await tc('qdisc add dev eth0 root handle 7: htb');
  untouched = await shaping();
  nginx = (await apply()).images.main;
});
after(() => lab.close());

function apply(changes = {}) {
  const builds = { main: { runtime: 'docker', image: lab.nginxImage } };
  const service = { name: 'web', port: 80, capacity: 20, replicas: { min: 0 }, pullAhead: false, builds };
  return client.apply(parseService({ ...service, health: { path: '/healthz' }, ...changes }));
}

const tc = (line) => host.output('tc', line.split(' '));
const shaping = async () =>
  (await tc('qdisc show')).replace(/^qdisc noqueue.*\n?| direct_packets_stat \d+/gm, '').trim();
const hostStatus = async () => (await client.status()).hosts[0];
const evict = () => client.evictImages('host1', [{ runtime: 'docker', image: nginx.reference }]);
const bothLinks = (mbits, seconds = 600) => ({
  repository: { mbits, registries: [lab.registry] },
  clients: { mbits },
  seconds,
});

async function run(count) {
  await client.hold('web', { kind: 'pinned', count });
  if (count > 0) return readyInstances(client, count);
  return until('none is left', async () => (await hostStatus()).instances === 0, 60_000, 100);
}

async function restartAgent(signal, ...flags) {
  await agent.stop(signal);
  const left = await shaping();
  agent = await startDockerAgent(host, ...flags);
  await until('it is back', () => client.hostSamples('host1', { everyMs: 10_000 }).catch(() => false));
  return left;
}

/** What the filters have sent to a limit. */
async function bytesThrough(hook) {
  const counts = (await tc(`-s filter show dev eth0 ${hook}`)).match(/(?<=Sent )\d+/g);
  return counts.reduce((sum, count) => sum + Number(count), 0);
}

/** A busy machine can only make it slower, so only that side is held. */
function assertNoFaster(t, bytes, milliseconds, mbits) {
  const rate = (bytes * 8) / milliseconds / 1000;
  t.diagnostic(`${rate.toFixed(1)} Mbit/s under a limit of ${mbits}`);
  assert.ok(rate < mbits * 1.05, `${rate} Mbit/s`);
}

async function downloadShaped(t, url, mbits) {
  const [before, began] = [await bytesThrough('egress'), performance.now()];
  await lab.client.output('busybox', ['wget', '-qO', '/dev/null', url]);
  assertNoFaster(t, BIG_BYTES, performance.now() - began, mbits);
  const passed = (await bytesThrough('egress')) - before;
  assert.ok(passed > BIG_BYTES && passed < 1.5 * BIG_BYTES, `${passed} bytes were limited`);
}

test('a host says its versions, and that it may be shaped', async () => {
  const { info } = await hostStatus();
  assert.equal(info.runtimes[0].version, await host.docker('version', '--format', '{{.Server.Version}}'));
  assert.deepEqual([/^\d+\.\d+\.\d+/.test(info.version), info.shaping], [true, true]);
});

test('a pull and a download are limited, and neither probes nor the orchestrator’s link are', async (t) => {
  await client.shapeLinks('host1', bothLinks(20));
  const [{ address, startup }] = await run(1);
  const { size } = nginx.platforms[0];
  assertNoFaster(t, size, startup.pull, 20);
  const received = await bytesThrough('ingress');
  assert.ok(received > size);
  assert.equal(await bytesThrough('egress'), 0);

  await client.shapeLinks('host1', bothLinks(40));
  await downloadShaped(t, `http://${address}/big`, 40);
  const since = (await bytesThrough('ingress')) - received;
  assert.ok(since >= 0 && since < 1000, 'the filters have stayed, and the orchestrator’s requests pass them by');
  assert.deepEqual(await client.unshapeLinks('host1'), { until: null });
  assert.equal(await shaping(), untouched);
});

test('samples show a container’s work, in itself and in the host', async () => {
  const [{ id }] = await run(1);
  const { now } = await client.hostSamples('host1', { everyMs: 100 });
  const samplesAfter = async (after) => (await client.hostSamples('host1', { everyMs: 100, after })).samples;
  await until('it has been read', async () => (await samplesAfter(now)).some(({ instances }) => instances[id]));
  const container = await host.containers();
  await host.docker('exec', container, 'sh', '-c', 'i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done');
  const samples = await until('its work shows', async () => {
    const all = await samplesAfter(now);
    return all.some(({ instances, cpu }) => instances[id]?.cpu > 0.02 && cpu > 0) && all;
  });
  for (const [i, { time, cpu, memory, instances }] of samples.entries()) {
    assert.ok(time > (samples[i - 1]?.time ?? now) && cpu <= 1 && memory > 0 && memory < totalmem());
    assert.ok(!instances[id] || (instances[id].memory > 2 ** 18 && instances[id].memory < 2 ** 26));
  }
  assert.ok((await samplesAfter(samples.at(-1).time)).every(({ time }) => time > samples.at(-1).time));
});

test('an image is evicted only when nothing uses it, and says what other images keep of it', async () => {
  await assert.rejects(evict(), /host1: The instance web-\S+ uses .*nginx@sha256/);
  await run(0);
  assert.ok((await client.history('web', 1)).deploys[0].removal > 0);

  const stranger = await host.docker('create', '--name', 'stranger', nginx.reference);
  await assert.rejects(evict(), /The container stranger uses/);
  writeFileSync(join(host.dir, 'note'), 'more');
  await host.docker('cp', join(host.dir, 'note'), 'stranger:/');
  const size = Number(await host.docker('image', 'inspect', '--format', '{{.Size}}', nginx.reference));
  await host.docker('commit', stranger, 'derived');
  await host.docker('rm', stranger);
  assert.deepEqual(await evict(), { evicted: [nginx.reference], sharedBytes: size });
  await host.docker('rmi', 'derived');

  await host.docker('pull', lab.nginxImage);
  assert.deepEqual(await evict(), { evicted: [nginx.reference], sharedBytes: 0 });
  assert.equal(await host.docker('images', '--all', '--format={{.Repository}}'), 'edgetide.invalid/holder');
  assert.deepEqual(await evict(), { evicted: [], sharedBytes: 0 });
});

test('someone else’s qdisc or filter is left alone, and a refused request leaves nothing', async () => {
  await tc('qdisc add dev eth0 ingress');
  const theirs = await shaping();
  await assert.rejects(client.shapeLinks('host1', bothLinks(20)), /eth0 already has someone else’s ingress qdisc/);
  assert.equal(await shaping(), theirs);
  await tc('qdisc del dev eth0 ingress');

  await client.shapeLinks('host1', bothLinks(20));
  await tc('filter add dev eth0 egress protocol ip pref 5 u32 match ip dport 9 0xffff flowid 1:1');
  await client.unshapeLinks('host1');
  assert.deepEqual([...new Set((await tc('filter show dev eth0 egress')).match(/pref \d+/g))], ['pref 5']);
  await tc('qdisc del dev eth0 clsact');
  assert.equal(await shaping(), untouched);
});

test('limits end when their time runs out, when the agent stops, and when it starts after a kill', async () => {
  await client.shapeLinks('host1', bothLinks(20));
  await client.shapeLinks('host1', bothLinks(20, 1));
  await until('they have ended', async () => (await shaping()) === untouched);

  await client.shapeLinks('host1', bothLinks(20));
  assert.match(await restartAgent('SIGKILL', '--allow-shaping'), /tbf/);
  assert.equal(await shaping(), untouched);

  await client.shapeLinks('host1', bothLinks(20));
  assert.equal(await restartAgent('SIGTERM', '--allow-shaping', '--advertise', host.address), untouched);
});

test('a forwarded host limits a service that arrives later, and an evicted image is pulled again', async (t) => {
  await until('it is forwarded', async () => (await hostStatus()).info.advertise);
  await client.shapeLinks('host1', { clients: { mbits: 40 }, seconds: 600 });
  assert.equal((await run(1))[0].startup.image, 'pulled');
  await until('its port is limited', async () => /mirred/.test(await tc('filter show dev eth0 egress')));
  assert.equal(await bytesThrough('egress'), 0);
  await downloadShaped(t, `http://${host.address}/big`, 40);
});
