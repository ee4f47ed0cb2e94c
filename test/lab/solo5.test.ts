// The tender here is a stand-in, solo5/stand-in-tender.py, and the kernels are headers with no code.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { allFinished } from './harness/command.ts';
import { launchOn, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { buildNetwork } from './harness/network.ts';
import { startRegistry } from './harness/registry.ts';
import { requirePrograms } from './harness/requirements.ts';
import { startSandbox } from './harness/sandbox.ts';
import { equipSolo5Host } from './harness/solo5-host.ts';
import { solo5Kernel } from './solo5/kernel.ts';

let sandbox;
let network;
let hosts;
let orchestrator;
const images = {};

before(async () => {
  requirePrograms('docker-registry', 'curl', 'haproxy', 'ss');
  sandbox = await startSandbox();
  network = await buildNetwork(sandbox, 3);
  const tenders = { 'solo5-spt': join(import.meta.dirname, 'solo5/stand-in-tender.py') };
  const [alone, routed, forwarded] = await Promise.all(network.hosts.map((host) => equipSolo5Host(host, tenders)));
  hosts = { alone, routed, forwarded };
  const registry = await startRegistry(network.core);

  const push = async (name, target, devices, ...flags) => {
    const kernel = join(sandbox.dir, `${name}.${target}`);
    writeFileSync(kernel, solo5Kernel(target, devices));
    const args = [
      'image',
      'push',
      `${registry}/${name.toLowerCase()}:1`,
      '--kernel',
      kernel,
      '--plain-http',
      '--json',
      ...flags,
    ];
    const env = { HOME: sandbox.dir, XDG_CONFIG_HOME: sandbox.dir };
    const output = await network.core.output(process.execPath, [BIN, ...args], { env });
    images[name] = JSON.parse(output).reference;
  };
  const mirage = ['--flavour', 'mirageos'];
  const template = '--cmdline=--ipv4=$(EDGETIDE_ADDRESS)/$(EDGETIDE_PREFIX) GREETING=$(GREETING)';
  const disk = join(sandbox.dir, 'disk');
  writeFileSync(disk, 'as pushed');
  [orchestrator] = await allFinished([
    startOrchestrator(network.core, { interval: 86_400 }),
    push('mirage', 'spt', { service: 'net' }, ...mirage),
    push('custom', 'spt', { tap: 'net' }, '--flavour', 'custom', template),
    push('withDisk', 'spt', { storage: 'block', uplink: 'net' }, ...mirage, '--disk', disk),
    push('both', 'hvt', { service: 'net' }, ...mirage).then(() => {
      images.hvtOnly = images.both;
      return push('both', 'spt', { service: 'net' }, ...mirage, '--add');
    }),
  ]);
  await orchestrator.client.putRegistry(registry, { plainHttp: true });
});
after(() => sandbox.close());

test('the solo5 driver passes the contract and its own tests, with a stand-in tender', async () => {
  const setting = { host: hosts.alone, client: network.client, images, access: { plainHttp: true } };
  const args = ['--test-reporter=spec', join(import.meta.dirname, 'solo5/driver-main.ts'), JSON.stringify(setting)];
  const { code, stdout, stderr } = await hosts.alone.run(process.execPath, args, {
    env: { NODE_TEST_CONTEXT: undefined },
  });
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /pass [1-9]/);
});

test('doctor finds a tender on the PATH, says how to get one if asked, and is otherwise silent about Solo5', async () => {
  const doctor = async (machine, ...flags) => {
    const args = [BIN, 'doctor', '--json', '--image-dir', hosts.alone.imageDir, '--docker-socket', '/none', ...flags];
    const { usable, findings } = JSON.parse((await machine.run(process.execPath, args)).stdout);
    return { usable, found: Object.fromEntries(findings.map((finding) => [finding.check, finding])) };
  };
  const [bare] = network.hosts;
  const [fit, unasked, asked] = await Promise.all([doctor(hosts.alone), doctor(bare), doctor(bare, '--runtime=solo5')]);
  assert.ok(fit.usable.includes('solo5'));
  assert.equal(fit.found['solo5 tenders'].detail, 'runs guests for spt');
  assert.doesNotMatch(JSON.stringify(unasked), /solo5/);
  assert.equal(asked.found['solo5 tenders'].status, 'fail');
  assert.match(asked.found['solo5 tenders'].remedy, /copy solo5-spt and solo5-hvt to \/usr\/local\/bin/);
});

for (const kind of ['routed', 'forwarded']) {
  test(`on a ${kind} host, guests of a stand-in tender are pulled, serve, are kept warm, and outlive their agent`, async () => {
    const { client, nameServer } = orchestrator;
    const host = hosts[kind];
    const own = ['--data-dir', join(host.dir, 'agent'), '--image-dir', host.imageDir, '--name', kind];
    // The forwarded host's agent must make its own bridge.
    if (kind === 'forwarded') await host.output('ip', ['link', 'delete', 'edgetide0']);
    const forwarded = ['--advertise', host.address, '--runtime', 'solo5'];
    const place = ['--address', host.address, ...(kind === 'forwarded' ? forwarded : [])];
    const startAgent = () => launchOn(host, ['agent', '--docker-socket', '/none', ...own, ...place]);
    let agent = await startAgent();
    await orchestrator.addHost(agent.started);
    const apply = (name, image, replicas) => {
      const builds = { main: { runtime: 'solo5', image, hosts: [kind] } };
      return client.apply(parseService({ name, port: 80, capacity: 100, health: { path: '/' }, replicas, builds }));
    };
    const status = async (name = 'web') => (await client.status()).services.find((each) => each.name === name);
    // The pool is filled again as soon as it is used, so the ready instances are not all that there are.
    const untilThereAre = (count, wanted) =>
      until(`${count} are ${wanted}`, async () => {
        const found = (await status()).instances.filter(({ state }) => state === wanted);
        return found.length === count && found;
      });
    const visit = async () => {
      const [{ data }] = (await dig(network.client, nameServer, 'web.edge.test A')).answers;
      assert.equal(data === host.address, kind === 'forwarded');
      return JSON.parse(await network.client.output('curl', ['-s', '--noproxy', '*', '-m', '10', `http://${data}/`]));
    };

    await apply('web', images.both, { min: 1, max: 3, warm: 1 });
    const [{ id, address }] = await untilThereAre(1, 'ready');
    const page = await visit();
    assert.deepEqual([page.tender, page.address], ['solo5-spt', address]);
    assert.ok((await client.logs(id, 10)).log.includes(`--ipv4=${address}/24`));
    const [warm] = await untilThereAre(1, 'warm');

    await agent.stop('SIGKILL');
    agent = await startAgent();
    await client.scale('web', 2);
    const ready = await untilThereAre(2, 'ready');
    assert.deepEqual(ready.map((each) => each.id).sort(), [id, warm.id].sort());
    const pages = new Map();
    await until('both have served', () => visit().then((each) => pages.set(each.address, each).size === 2));
    assert.equal(pages.get(address).pid, page.pid);

    const { warnings } = await apply('kvm', images.hvtOnly, { min: 1, max: 1 });
    assert.match(warnings.join(), /has the solo5 runtime for hvt\//);
    await until('status says why it waits', async () =>
      JSON.stringify(await status('kvm')).includes('has only spt, and the image is for hvt'),
    );

    for (const name of ['web', 'kvm']) await client.deleteService(name);
    await until('all are gone', async () => (await client.status()).hosts.every(({ instances }) => instances === 0));
    await agent.stop();
    assert.equal(await host.output('ip', ['link', 'show', 'type', 'tun']), '');
  });
}
