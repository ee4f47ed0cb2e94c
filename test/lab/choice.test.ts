import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { pathOf, requirePrograms } from './harness/requirements.ts';

requirePrograms('tc');
const LINK_BYTES_PER_SECOND = 10e6 / 8;

// One story: each test begins where the one before it ended.
let lab;
let orchestrator;
let client;
const builds = {};

async function publish(name, ballast) {
  const [host] = lab.hosts;
  const [image, root] = [`${lab.registry}/${name}:1`, join(host.dir, name)];
  mkdirSync(root);
  copyFileSync(pathOf('busybox'), join(root, 'busybox'));
  for (const library of (await host.run('ldd', [pathOf('busybox')])).stdout.match(/\/\S+/g) ?? []) {
    await host.output('cp', ['--parents', '--dereference', library, root]);
  }
  writeFileSync(join(root, 'ballast'), randomBytes(ballast));
  await host.output('tar', ['-cf', `${root}.tar`, '-C', root, '.']);
  await host.docker(
    'import',
    '--change=CMD ["/busybox", "sh", "-c", "trap exit TERM; /busybox httpd -f & wait"]',
    `${root}.tar`,
    image,
  );
  await host.docker('push', image);
  await host.docker('rmi', image);
  builds[name] = { runtime: 'docker', image };
}

before(async () => {
  lab = await startLab({ hosts: 2 });
  let agents;
  [orchestrator, ...agents] = await Promise.all([
    startOrchestrator(lab.core, { interval: 86_400 }),
    ...lab.hosts.map((host) => startDockerAgent(host)),
  ]);
  ({ client } = orchestrator);
  // The large one is first, so a service without a goal would run it.
  await publish('large', 7e6);
  await publish('small', 1.5e6);
  await client.putRegistry(lab.registry, { plainHttp: true });
  for (const [index, { started }] of agents.entries()) {
    const access = ['--token-file', started.tokenFile, '--fingerprint', started.fingerprint];
    const { code, stderr } = await orchestrator.command(
      'host',
      'add',
      started.url,
      ...access,
      '--label',
      `rack=${index + 1}`,
    );
    assert.equal(code, 0, stderr);
    const limit = ['root', 'tbf', 'rate', '10mbit', 'burst', '32kb', 'latency', '200ms'];
    await lab.core.output('tc', ['qdisc', 'add', 'dev', `to-host${index + 1}`, ...limit]);
  }
});
after(() => lab.close());

/** Starts one instance, and removes it again. */
async function startOne(name, fields) {
  const service = { name, port: 80, capacity: 20, replicas: { min: 0 }, pullAhead: false, builds, ...fields };
  const { images } = await client.apply(parseService(service));
  const { reason } = await client.scale(name, 1);
  const instances = async () => (await client.status()).services.find((each) => each.name === name).instances;
  const isReady = ({ state }) => state === 'ready';
  const { build, host, startup } = await until(
    `${name} is ready`,
    async () => (await instances()).find(isReady),
    90_000,
    100,
  );
  await client.scale(name, 0);
  await until(`${name} is gone`, async () => (await instances()).length === 0, 60_000, 100);
  return { outcome: `${build} on ${host}, ${startup.image}`, reason, images };
}

const evict = (host, { reference }) => client.evictImages(host, [{ runtime: 'docker', image: reference }]);
let images;

test('another service’s deploy teaches the large image’s profile, and the speed of the link', async () => {
  const trial = await startOne('trial', { use: 'large', hostLabels: { rack: '2' } });
  ({ images } = trial);
  assert.equal(trial.outcome, 'large on host2, pulled');
  const { hosts, profiles } = await client.profiles();
  // The link can only be slower than its limit.
  assert.ok(hosts[1].pullSpeed < 1.1 * LINK_BYTES_PER_SECOND, `${hosts[1].pullSpeed} bytes a second`);
  assert.ok(['pull', 'boot', 'removal'].every((measure) => profiles[0].figures[measure].samples === 1));
  await client.deleteService('trial');
});

test('fastest start picks the small image for a fresh host', async (t) => {
  const { outcome, reason } = await startOne('web', { goal: 'fastest-start', hostLabels: { rack: '1' } });
  t.diagnostic(reason);
  assert.equal(outcome, 'small on host1, pulled');
  assert.match(reason, /adds 1 of small on host1 .* Mbit\/s.*, against large on host1 .* Mbit\/s/);
});

test('it picks the large one where that is cached', async (t) => {
  await evict('host1', images.small);
  const { outcome, reason } = await startOne('shop', { goal: 'fastest-start' });
  t.diagnostic(reason);
  assert.equal(outcome, 'large on host2, local');
  assert.match(reason, /adds 1 of large on host2 .*\(no pull, .*, against small on host\d .*\(pull /);
});

test('a service of one build can be placed where its image is', async () => {
  const { outcome } = await startOne('zoo', { use: 'large', placement: 'image-present' });
  assert.equal(outcome, 'large on host2, local');
  await client.deleteService('zoo');
});

test('fastest start picks the small one again once the large one is evicted', async (t) => {
  await evict('host2', images.large);
  assert.match((await client.scale('shop', 1)).reason, /adds 1 of small on host/);
  const { stdout } = await orchestrator.command('profiles', 'shop');
  t.diagnostic(stdout);
  assert.match(stdout, /^shop\/large +docker +\w+, \d+ CPUs?, [\d.]+Gi +[\d.]+ s \(1\)/m);
  assert.match(stdout, /^Pull speeds: host1 [\d.]+ Mbit\/s, host2 [\d.]+ Mbit\/s$/m);
});
