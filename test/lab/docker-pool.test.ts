import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { HOLDER_IMAGE } from '../../agent/drivers/docker/holder-image.ts';
import { parseService } from '../../lib/model/service.ts';
import { until } from '../support/until.ts';
import { killDaemon } from './harness/daemon.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';

let lab;
let host;
let agent;
let client;

const useResolver = (address) => writeFileSync(join(lab.dir, 'resolv.conf'), `nameserver ${address}\n`);
const poll = (what, check) => until(what, check, 60_000, 150);

async function restartAgent(...flags) {
  await agent?.stop('SIGKILL');
  agent = await startDockerAgent(host, '--network-pool=2', '--resolv-conf', join(lab.dir, 'resolv.conf'), ...flags);
}

before(async () => {
  lab = await startLab({ hosts: 1 });
  [host] = lab.hosts;
  useResolver(lab.client.address);
  const [orchestrator] = await Promise.all([startOrchestrator(lab.core, { interval: 86_400 }), restartAgent()]);
  ({ client } = orchestrator);
  await orchestrator.addHost(agent.started);
});
after(() => lab.close());

const inspect = async (id) => JSON.parse(await host.docker('inspect', id))[0];
const containerOf = ({ id }) => host.docker('ps', '-qf', `label=io.edgetide.instance=${id}`);
const holderOf = async (instance) =>
  /^container:(.*)/.exec((await inspect(await containerOf(instance))).HostConfig.NetworkMode)?.[1];
const serves = async ({ address }) =>
  (await lab.client.run('busybox', ['timeout', '20', 'busybox', 'wget', '-qO-', `http://${address}/`])).code === 0;

/** Waits until there are just so many holders, all running and none of them in `gone`. */
const holders = (count, gone = []) =>
  poll(`there are ${count} holders`, async () => {
    const format = '--format={{.ID}} {{.State}} {{.Label "io.edgetide.address"}}';
    const listed = await host.docker('ps', '-a', '--no-trunc', '--filter=label=io.edgetide.holder', format);
    const rows = (listed.match(/.+/g) ?? []).sort().map((line) => line.split(' '));
    const isWell = rows.length === count && rows.every(([id, state]) => state === 'running' && !gone.includes(id));
    return isWell && rows.map(([id, , address]) => ({ id, address }));
  });
const idsOf = (list) => list.map(({ id }) => id);

const ready = (count, gone = []) =>
  poll(`just ${count} are ready`, async () => {
    const { instances } = (await client.status()).services[0];
    const serving = instances.filter(({ id, state }) => state === 'ready' && !gone.includes(id));
    return serving.length === count && instances.every(({ state }) => /ready|failed/.test(state)) && serving;
  });

async function run(count, build = {}) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage, ...build } };
  const replicas = { min: count, max: count };
  // A pull ahead would bring back an image that a test removes.
  const service = { name: 'web', port: 80, capacity: 20, drainTimeout: 0, pullAhead: false };
  await client.apply(parseService({ ...service, replicas, builds }));
  return ready(count);
}

async function removeService() {
  await client.deleteService('web');
  await poll('its containers are gone', async () => (await host.containers('--all')) === '');
}

test('a holder has no privileges and ends on SIGTERM, and spares return after a prune', async () => {
  const spares = idsOf(await holders(2));
  const { Config, HostConfig } = await inspect(spares[0]);
  assert.deepEqual([Config.User, HostConfig.ReadonlyRootfs, HostConfig.CapDrop], ['65534:65534', true, ['ALL']]);
  await agent.stop();
  await host.docker('pause', ...spares);
  await host.docker('unpause', ...spares);
  assert.deepEqual(idsOf(await holders(2)), spares);
  await host.docker('stop', ...spares);
  assert.equal((await inspect(spares[0])).State.ExitCode, 0);
  await host.docker('system', 'prune', '--all', '--force');
  await assert.rejects(inspect(HOLDER_IMAGE));
  await restartAgent();
  await holders(2, spares);
});

test('instances join the spares, one more makes its own network, and all survive the agent', async () => {
  await host.docker('pull', lab.nginxImage);
  const spares = await holders(2);
  const instances = await run(3);
  assert.deepEqual((await Promise.all(instances.map(holderOf))).sort(), [...idsOf(spares), undefined]);
  for (const instance of instances) assert.ok(await serves(instance));
  const all = await holders(4);
  await restartAgent();
  assert.deepEqual(idsOf(await ready(3)), idsOf(instances));

  const joined = instances.find(({ address }) => address === spares[0].address);
  const traffic = await host.docker('stats', '--no-stream', '--format={{.NetIO}}', await containerOf(joined));
  assert.doesNotMatch(traffic, /\b0B/);
  assert.deepEqual(await holders(4), all);

  await removeService();
  const used = instances.map(({ address }) => address);
  assert.ok((await holders(2, idsOf(spares))).every(({ address }) => !used.includes(address)));
});

test('an instance whose holder dies is replaced, also after Docker’s restart', async () => {
  const [first] = await run(1);
  const holder = await holderOf(first);
  await host.docker('kill', holder);
  const [second] = await ready(1, [first.id]);
  assert.ok(await serves(second));

  const before = idsOf(await holders(3, [holder]));
  await (await killDaemon(host, 'dockerd'))();
  const [third] = await ready(1, [first.id, second.id]);
  assert.ok(await serves(third));
  await holders((await holderOf(third)) ? 3 : 2, before);
  await removeService();
});

test('an image that has lost its name under a running instance is pulled again', async () => {
  const [first] = await run(1);
  const { Image } = (await inspect(await containerOf(first))).Config;
  await host.docker('rmi', '--force', Image);
  await assert.rejects(inspect(Image));
  await run(2);
  assert.equal((await client.status()).services[0].instances.length, 2, 'no start has failed');
  await removeService();
});

test('spares follow the host’s resolvers, and give way to a build with its own runtime', async () => {
  const stale = idsOf(await holders(2));
  useResolver(lab.core.address);
  await restartAgent();
  const spares = await holders(2, stale);
  assert.equal((await inspect(spares[0].id)).HostConfig.Dns[1], lab.core.address);
  const [instance] = await run(1, { ociRuntime: 'alternate' });
  assert.ok(spares.some(({ address }) => address === instance.address));
  assert.ok((await holderOf(instance)) === undefined && (await serves(instance)));
  await removeService();
});

test('spares move to a new subnet, never fill it, and go with an ephemeral agent', async () => {
  const old = idsOf(await holders(2));
  await restartAgent('--subnet', host.subnet.replace('.0/24', '.252/30'), '--ephemeral');
  const [spare] = await holders(1, old);
  const [instance] = await run(1);
  assert.equal(await holderOf(instance), spare.id);
  await agent.stop();
  assert.equal(await host.docker('ps', '-aq'), '');
  await assert.rejects(inspect(HOLDER_IMAGE));
});
