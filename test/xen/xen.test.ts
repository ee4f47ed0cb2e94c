import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { macOf } from '../../agent/guests/boot-plan.ts';
import { followRollout } from '../../lib/client/follow-rollout.ts';
import { assertMeasured } from '../experiment/outputs.ts';
import { loadFrom, startDockerAgent } from '../lab/harness/deployment.ts';
import { runScenario } from '../lab/harness/experiment.ts';
import { failuresAmong } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { contractGuest, DISK_CONTENT } from './harness/contract-guest.ts';
import { startXenHost } from './harness/xen-host.ts';
import { bootContractGuest, gatewayOf, hypervisorSuite } from './hypervisor-suite.ts';
import { PATIENCE } from './site.ts';

const siteOf = hypervisorSuite('xen', startXenHost);

test('xen: the ClickOS contract guest gets its configuration byte for byte, and is found by ping', async (t) => {
  const site = siteOf();
  const { address, get } = await bootContractGuest(t, site, 'clickos', {}, { health: 'ping' });
  const values = { ADDRESS: address, PREFIX: '24', GATEWAY: gatewayOf(site), MAC: macOf(address) };
  const template = readFileSync((await contractGuest('clickos')).click, 'utf8');
  assert.equal(
    await get('/config'),
    template.replace(/\$\(EDGETIDE_(\w+)\)/g, (_, name) => values[name]),
  );
});

test('xen: the MiniCache contract guest gets its address and its disk, is in the host’s samples, and is evicted', async (t) => {
  const site = siteOf();
  const { client } = site.orchestrator;
  const { get } = await bootContractGuest(t, site, 'minicache', {}, { pullAhead: false });
  await client.hostSamples('xen', { everyMs: 100 });
  assert.equal(await get('/disk'), DISK_CONTENT);

  const [{ id, memory: given }] = await site.ready();
  const { version, hardware } = (await client.status()).hosts.find(({ name }) => name === 'xen').info.runtimes[0];
  assert.match(version, /^libvirt [\d.]+, Xen [\d.]+$/);
  const samples = async () => (await client.hostSamples('xen', { everyMs: 100 })).samples;
  const isAtWork = ({ instances }) => instances[id]?.cpu > 0;
  const sample = await until('its work shows', async () => (await samples()).find(isAtWork), PATIENCE, 500);
  t.diagnostic(JSON.stringify(sample));
  const { cpu, memory, instances } = sample;
  assert.ok(Math.abs(instances[id].memory - given) < 2 ** 22);
  assert.ok(cpu * hardware.cpus > instances[id].cpu && memory > given, 'dom0 is counted beside the guest');

  const { reference } = (await client.images()).used[0].resolved;
  const evict = () => client.evictImages('xen', [{ runtime: 'xen', image: reference }]);
  const cached = (kind) =>
    site.host.output('sh', ['-c', `find "$0"/*/cache/v1/${kind} -type f | wc -l`, site.imageDir]);
  await assert.rejects(evict(), /The instance .* uses/);
  await site.clear();
  const [images, blobs] = [await cached('images'), await cached('blobs')].map(Number);
  assert.deepEqual((await evict()).evicted, [reference]);
  assert.ok(Number(await cached('images')) === images - 1 && Number(await cached('blobs')) < blobs);
});

test('xen: the Rumprun contract guest gets its address on the command line', async (t) => {
  const { get } = await bootContractGuest(t, siteOf(), 'rumprun', {
    command: ['httpd', 'a b'],
    env: { A: '1', B: '2' },
  });
  assert.match(await get('/cmdline'), /^\{"cmdline":"httpd 'a b'",.*"env":"A=1","env":"B=2"\}$/m);
});

test('xen: the Rumprun contract guest gets a long configuration whole, through xenstore', async (t) => {
  const site = siteOf();
  const { image } = await site.push('rumprun');
  await assert.rejects(site.apply(t, { image, env: { LONG: 'x'.repeat(900) } }), /would hang on more than 1008/);
  const long = 'x'.repeat(830);
  const { get } = await bootContractGuest(t, site, 'rumprun', { env: { LONG: long } });
  assert.doesNotMatch(await get('/cmdline'), /LONG/);
  assert.equal(JSON.parse(await get('/config')).env, `LONG=${long}`);
});

// The MirageOS contract guest ignores a request to shut down, as an application does that does not listen for it.
const QUICK_STOP = { stopTimeout: 1 };

test('xen: the MirageOS contract guest gets its address, as a PVH domain', async (t) => {
  const site = siteOf();
  await bootContractGuest(t, site, 'mirageos', {}, QUICK_STOP);
  assert.match(await site.virsh('dumpxml', (await site.domains())[0]), /xenpvh/);
});

test('xen: the MirageOS contract guest gets its address and arguments without dashes, as a PV domain', async (t) => {
  const site = siteOf();
  const { image } = await site.push('mirageos', 'mirageos-pv', { mode: 'pv' });
  const build = { image, command: ['--port=$(EDGETIDE_PORT)'] };
  const { get } = await bootContractGuest(t, site, 'mirageos', build, QUICK_STOP);
  assert.match(await get('/cmdline'), / port=80$/m);
});

/** Adds the Docker host, and gives the name of nginx in the registry that has a login. */
async function addContainers({ lab, registry, orchestrator }) {
  const [docker] = lab.hosts;
  cpSync(dirname(registry.caFile), join(docker.dir, 'etc/certs.d', registry.host), { recursive: true });
  const container = `${registry.host}/nginx:1`;
  const login = [
    '--dest-creds',
    `${registry.username}:${registry.password}`,
    '--dest-cert-dir',
    dirname(registry.caFile),
  ];
  await lab.core.output('skopeo', [
    'copy',
    '--src-tls-verify=false',
    ...login,
    `docker://${lab.nginxImage}`,
    `docker://${container}`,
  ]);
  await orchestrator.addHost((await startDockerAgent(docker)).started);
  return container;
}

let containers;

test('one service runs as a Xen domain on one host and as a container on another, from a registry with a login', async (t) => {
  const site = siteOf();
  const { lab, registry, orchestrator } = site;
  const [docker] = lab.hosts;
  containers ??= addContainers(site);
  const container = await containers;

  const builds = {
    guest: { runtime: 'xen', image: (await site.push('linux')).image },
    nginx: { runtime: 'docker', image: container },
  };
  await site.apply(t, {}, { builds, use: ['guest', 'nginx'], replicas: { min: 2 }, pullAhead: false });
  const instances = await site.ready(2);
  assert.deepEqual(
    instances.map(({ host, build }) => [host, build]),
    [
      ['host1', 'nginx'],
      ['xen', 'guest'],
    ],
  );
  assert.deepEqual(await site.addresses(), instances.map(({ address }) => address).sort());
  assert.ok(await site.get(instances[0].address));
  assert.match(await site.get(instances[1].address), /linux contract guest/);
  assert.equal(instances[0].startup.image, 'pulled');
  assert.match(await docker.docker('ps', '--no-trunc', '--format', '{{.Image}}'), /nginx@sha256:/);
  assert.equal(
    (await docker.run('grep', ['-r', registry.password, join(docker.dir, 'agent')])).code,
    1,
    'the agent stores no password',
  );
  await site.clear();

  const served = { path: '/', health: { path: '/' } };
  const guest = { ...builds.guest, ...served, emulated: true };
  const scenario = { port: 80, sizes: 1, startTimeout: PATIENCE / 1000, sampleEvery: 2 };

  await t.test('the deployment scenario runs on Xen, and is labelled as emulated', async () => {
    const ran = await runScenario(lab.core, orchestrator, {
      ...scenario,
      kind: 'deployment',
      builds: { guest },
      images: 'pulled',
    });
    assertMeasured(ran, ['allocation', 'pull', 'removal', 'allocationCpuPeak'], 1, { timing: 'emulated' });
    assert.match(ran.report, /under emulation/i);
  });

  await t.test('the elasticity scenario runs with a container at the core and a domain at the edge', async () => {
    const ran = await runScenario(lab.core, orchestrator, {
      ...{ ...scenario, kind: 'elasticity', predictors: 'sarima', links: {} },
      ...{ builds: { nginx: { ...builds.nginx, ...served }, guest }, edges: 'guest' },
      ...{ pattern: [4, 4], capacity: 2, period: 10, rounds: 4 },
    });
    assert.deepEqual(new Set(ran.means('wanted', { timing: 'emulated' })), new Set([2]));
    assert.deepEqual(new Set(ran.means('errors')), new Set([0]));
    assert.ok(ran.means('hostCpu', { host: 'xen' }).some((cpu) => cpu > 0));
    t.diagnostic(`ready: ${ran.means('ready')}; first edge after ${ran.means('firstEdge')} s`);
  });
});

test('under steady load, a swap from an nginx container to a Xen domain and back fails no request', async (t) => {
  const site = siteOf();
  const { client, nameServer } = site.orchestrator;
  containers ??= addContainers(site);
  const builds = {
    nginx: { runtime: 'docker', image: await containers },
    guest: { runtime: 'xen', image: (await site.push('linux')).image },
  };
  await site.apply(t, {}, { builds, drainTimeout: 30, rollout: { steps: [50] } });
  await site.ready();
  const stopLoad = await loadFrom(site.lab.client, { nameServer, perSecond: 2 });
  for (const build of ['guest', 'nginx']) {
    const { state, reason } = await followRollout(client, 'web', (await client.swap('web', build)).rollout);
    assert.equal(state, 'done', reason);
    assert.equal((await site.ready())[0].build, build);
  }
  const visits = await stopLoad();
  const servers = visits.map(({ body }) => (/contract guest/.test(body) ? 'guest' : 'nginx'));
  t.diagnostic(`${visits.length} requests, ${servers.filter((name) => name === 'guest').length} to the domain`);
  assert.deepEqual(failuresAmong(visits), []);
  assert.match(servers.join(), /^nginx,.*guest.*,nginx$/);
});
