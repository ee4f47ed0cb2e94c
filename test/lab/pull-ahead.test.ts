import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { killDaemon } from './harness/daemon.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';

// One story: each test begins where the one before it ended.
let lab;
let agents;
let orchestrator;
before(async () => {
  lab = await startLab({ hosts: 2 });
  [orchestrator, ...agents] = await Promise.all([
    startOrchestrator(lab.core, { interval: 86_400 }),
    ...lab.hosts.map((host) => startDockerAgent(host)),
  ]);
  const url = new URL(`api/v1/registries/${lab.registry}`, orchestrator.url);
  const headers = { 'content-type': 'application/json' };
  assert.ok((await fetch(url, { method: 'PUT', headers, body: JSON.stringify({ plainHttp: true }) })).ok);
  await orchestrator.addHost(agents[0].started);
});
after(() => lab.close());

function apply(name, image, changes = {}) {
  const builds = { main: { runtime: 'docker', image } };
  const service = { name, port: 80, capacity: 20, replicas: { min: 0 }, builds, ...changes };
  return orchestrator.client.apply(parseService(service));
}

const statusOf = async (name) => (await orchestrator.client.status()).services.find((each) => each.name === name);
const reaches = (name, counts) =>
  until(
    `${name} has ${JSON.stringify(counts)}`,
    async () => {
      const { pullAhead } = await statusOf(name);
      return Object.entries(counts).every(([key, count]) => pullAhead?.[key] === count) && pullAhead;
    },
    60_000,
    100,
  );
const holds = (host, image) => host.docker('image', 'inspect', image).then(Boolean, () => false);

let nginx;
test('a service that turns it off sends its image nowhere, while that of another arrives', async () => {
  const [host] = lab.hosts;
  const other = `${lab.registry}/other:1`;
  await host.output('tar', ['-cf', join(host.dir, 'other.tar'), '-C', host.dir, 'etc']);
  await host.docker('import', join(host.dir, 'other.tar'), other);
  await host.docker('push', other);
  await host.docker('rmi', other);

  // A list is pulled in the order of the services' names, so nginx would have come first.
  nginx = (await apply('web', lab.nginxImage, { pullAhead: false })).images.main.reference;
  const { images } = await apply('zoo', other);
  await reaches('zoo', { hosts: 1, held: 1 });
  assert.deepEqual([await holds(host, images.main.reference), await holds(host, nginx)], [true, false]);
  assert.equal((await statusOf('web')).pullAhead, undefined);
  await orchestrator.client.deleteService('zoo');
});

test('by default the image goes to a host that runs nothing', async () => {
  await apply('web', lab.nginxImage);
  await reaches('web', { hosts: 1, held: 1 });
  assert.ok(await holds(lab.hosts[0], nginx));
  assert.equal(await lab.hosts[0].containers('--all'), '');
});

test('a host that joins while the registry is down says why it has no image, and gets it later', async () => {
  const restart = await killDaemon(lab.core, 'registry');
  await orchestrator.addHost(agents[1].started);
  const { failures } = await reaches('web', { hosts: 2, held: 1, failed: 1 });
  assert.deepEqual(failures[0].hosts, ['host2']);
  const { stdout } = await orchestrator.command('status');
  assert.match(stdout, /Image on 1 of 2 hosts, 1 failing\n {2}Not on host2: Cannot pull .*connection refused/);
  await restart();
  assert.deepEqual((await reaches('web', { held: 2 })).failures, []);
});

test('an agent that restarts gets its list again, and pulls what was removed meanwhile', async () => {
  await agents[1].stop('SIGKILL');
  await reaches('web', { hosts: 1 });
  await lab.hosts[1].docker('rmi', nginx);
  agents[1] = await startDockerAgent(lab.hosts[1]);
  await reaches('web', { hosts: 2, held: 2 });
  assert.ok(await holds(lab.hosts[1], nginx));
});

test('the first deploy on each host is then local, and needs no registry', async () => {
  await killDaemon(lab.core, 'registry');
  await orchestrator.client.scale('web', 2);
  await readyInstances(orchestrator.client, 2);
  const { deploys } = await orchestrator.client.history('web', 9);
  assert.deepEqual(deploys.map(({ host, image }) => `${host} ${image}`).sort(), ['host1 local', 'host2 local']);
});
