import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { driverContract } from '../agent/driver-contract.ts';
import { BIN } from '../support/command.ts';
import { guestSpec } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { contractGuest } from './harness/contract-guest.ts';
import { remoteDrivers } from './remote-driver.ts';
import { PATIENCE, startSite } from './site.ts';

export const gatewayOf = ({ host }) => host.subnet.replace('.0/24', '.1');

/** Boots a flavour's contract guest through the whole system, and checks that it took its address. */
export async function bootContractGuest(t, site, flavour, build = {}, changes = {}) {
  await site.apply(t, { image: build.image ?? (await site.push(flavour)).image, ...build }, changes);
  const [{ address }] = await site.ready();
  const page = await until('it serves', () => site.get(address), PATIENCE);
  assert.equal(page, `${flavour} contract guest ${address}/24 via ${gatewayOf(site)}\n`);
  return { address, get: (path) => site.get(address, path) };
}

/** What Xen and QEMU must both do. Returns the function that gives the site, for tests that follow. */
export function hypervisorSuite(hypervisor, startHost) {
  let started;
  let drivers;
  let linux;
  const siteOf = () => started;
  before(async () => {
    started = await startSite(hypervisor, startHost);
    linux = await started.push('linux');
    const { host, imageDir, access } = started;
    const uris = { xenUri: 'xen:///system', qemuUri: 'qemu:///system' };
    const settings = { ...uris, bridge: 'edgetide0', imageDir, imageCacheSize: 2 ** 30 };
    drivers = await remoteDrivers(host, { hypervisor, settings, access }, PATIENCE);
  });
  after(() => started?.lab.close());

  driverContract(hypervisor, () => {
    const site = siteOf();
    const spec = (env) => guestSpec({ runtime: hypervisor, image: linux.reference, command: undefined, port: 80, env });
    return {
      open: drivers.open,
      serving: spec({}),
      crashing: spec({ CRASH: '1' }),
      crashWords: /crashed|shut down/,
      greeting: 'a b $(id) ;<d>&amp;',
      patience: PATIENCE,
      answers: ({ address }) => site.serves(address),
      connect: async ({ address }) => void (await site.get(address)),
      // This dom0 has no nft, which shows that an agent does without.
      uncounted: hypervisor === 'xen',
      kill: async () => site.virsh('destroy', (await site.domains())[0]),
    };
  });

  test(`${hypervisor}: doctor finds the host fit, and names the remedy for a missing bridge`, async () => {
    const doctor = async (...flags) => {
      const { code, stdout } = await siteOf().host.run(process.execPath, [
        BIN,
        'doctor',
        '--runtime',
        hypervisor,
        '--json',
        ...flags,
      ]);
      return { code, ...JSON.parse(stdout) };
    };
    const { code, usable, findings } = await doctor();
    assert.deepEqual({ code, usable }, { code: 0, usable: [hypervisor] });
    const doubts = findings.filter(({ status }) => status !== 'ok').map(({ check }) => check);
    assert.deepEqual(
      doubts.filter(
        (check) => !['registry', 'qemu hypervisor', 'ping', hypervisor === 'xen' && 'connections'].includes(check),
      ),
      [],
    );
    const unfit = await doctor('--bridge', 'missing0');
    assert.equal(unfit.code, 1);
    assert.match(unfit.findings.find(({ status }) => status === 'fail').remedy, /ip link add missing0 type bridge/);
  });

  test(`${hypervisor}: a lookup has the image pulled and a domain booted; it drains, is kept warm, and is woken`, async (t) => {
    const site = siteOf();
    await site.joined();
    const { runtimes } = (await site.orchestrator.client.status()).hosts[0].info;
    assert.deepEqual(
      runtimes.map(({ name, architecture }) => [name, architecture]),
      [[hypervisor, 'amd64']],
    );
    const apply = (warm) =>
      site.apply(
        t,
        { image: linux.image },
        { replicas: { min: 0, max: 1, warm, idle: 3600 }, drainTimeout: 200, pullAhead: false },
      );
    assert.ok((await apply(0)).includes(`guest: ${linux.reference}`));
    assert.equal((await site.service()).desired, 0);

    await site.addresses();
    await site.ready();
    const [address] = await site.addresses();
    assert.equal(await site.get(address), `linux contract guest ${address}/24 via ${gatewayOf(site)}\n`);
    const [{ id, startup }] = (await site.service()).instances;
    assert.ok(
      startup.image === 'pulled' && startup.pull > 0 && startup.boot > 0 && startup.probe > 0,
      JSON.stringify(startup),
    );
    assert.ok(
      site.agent.lines.some(({ instance }) => instance?.progress?.done > 0),
      'the pull showed progress',
    );
    assert.match((await site.orchestrator.client.logs(id, 20)).log, /linux contract guest/);

    await apply(1);
    const download = site.get(address, '/slow', 200);
    await site.orchestrator.client.scale('web', 0);
    await until('it drains', async () => (await site.service()).instances[0]?.state === 'draining', PATIENCE, 300);
    assert.ok((await download)?.length > 0, 'the download completes');
    await until('it is warm', async () => (await site.service()).instances[0].state === 'warm', PATIENCE, 300);
    assert.equal(await site.get(address, '/', 3), undefined);

    await site.addresses();
    assert.equal((await site.ready())[0].id, id);
    assert.match(await site.get(address), /^linux contract guest/);
    assert.deepEqual(
      (await site.orchestrator.client.history('web', 9)).deploys.map((deploy) => [deploy.id, deploy.image]),
      [[id, 'pulled']],
    );
  });

  test(`${hypervisor}: a cached image deploys with the registry down, and its domain is adopted after the agent is killed`, async (t) => {
    const site = siteOf();
    await site.apply(t, { image: linux.image }, { replicas: { min: 0 } });
    await site.registry.stop();
    t.after(site.registry.start);
    await site.apply(t, { image: linux.image });
    const [{ id, address, startup }] = await site.ready();
    assert.equal(startup.image, 'local');

    const domains = await site.domains();
    await site.agent.stop('SIGKILL');
    await site.startAgent();
    const { usage } = await until(
      'it has figures',
      async () => (await site.ready()).find((instance) => instance.usage),
      PATIENCE,
      500,
    );
    assert.ok(
      usage.memory === (await contractGuest('linux')).memory && usage.sent > 0 && usage.received > 0,
      JSON.stringify(usage),
    );
    assert.deepEqual(
      [(await site.ready())[0].id, await site.domains(), await site.addresses()],
      [id, domains, [address]],
    );
  });

  test(`${hypervisor}: a kernel that is not one gives the cause, and leaves nothing`, async (t) => {
    const site = siteOf();
    const kernel = join(site.lab.dir, 'notes.txt');
    writeFileSync(kernel, 'These are not the bytes of a kernel.\n'.repeat(500));
    await site.apply(t, { image: (await site.push('linux', 'text', { kernel, initrd: undefined })).image });
    assert.match((await site.failed()).reason, /kernel file is not a kernel/);
    await site.clear();

    // An ordinary program passes for a kernel until the hypervisor looks closer.
    await site.apply(t, {
      image: (await site.push('linux', 'program', { kernel: '/bin/true', initrd: undefined })).image,
    });
    assert.match(
      (await site.failedAndFreed()).reason,
      hypervisor === 'xen' ? /failed to create new domain.*; .*Invalid kernel/ : /PVH ELF Note/,
    );
  });

  test(`${hypervisor}: a guest that crashes at once gives its console, and leaves nothing`, async (t) => {
    const site = siteOf();
    await site.apply(t, { image: linux.image, env: { CRASH: 1 } });
    const { id, reason } = await site.failedAndFreed();
    assert.match(reason, /^It (crashed|shut down).* Last output: /);
    assert.match((await site.orchestrator.client.logs(id, 200)).log, /boom/);
  });

  test(`${hypervisor}: the Unikraft contract guest gets its address, and is told to mount its initrd`, async (t) => {
    const { get } = await bootContractGuest(t, siteOf(), 'unikraft', {
      env: { A: 'b c]' },
      command: ['-p', '$(EDGETIDE_PORT)', 'x y'],
    });
    assert.match(await get('/cmdline'), / "env\.vars=A=b c\]" -- -p 80 "x y"/);
  });

  test(`${hypervisor}: the custom contract guest gets its address`, (t) => bootContractGuest(t, siteOf(), 'custom'));

  return siteOf;
}
