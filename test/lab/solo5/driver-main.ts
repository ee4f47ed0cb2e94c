// Tests of the solo5 driver. It makes taps and starts tenders where it runs, so solo5.test.ts runs this on a lab host.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Solo5Driver } from '../../../agent/drivers/solo5/driver.ts';
import solo5 from '../../../agent/drivers/solo5/index.ts';
import { findBridge } from '../../../agent/guests/bridge.ts';
import { openImageCache } from '../../../agent/guests/images.ts';
import { listInterfaces, PLAIN_ENV, runProgram } from '../../../agent/system/program.ts';
import { driverContract } from '../../agent/driver-contract.ts';
import { guestSpec } from '../../support/samples.ts';
import { until } from '../../support/until.ts';
import { run } from '../harness/command.ts';
import { machineAt } from '../harness/machine.ts';

const { host, client: clientPlace, images, access } = JSON.parse(process.argv[2]);
const client = machineAt(clientPlace);
const settings = { bridge: 'edgetide0', imageDir: host.imageDir, imageCacheSize: 2 ** 30 };
const openDriver = await solo5.detect(settings);

const contextOf = (agentId, changes = {}) => ({ agentId, imagesInUse: () => [], warn: assert.fail, ...changes });
const specOf = (image, changes) => guestSpec({ runtime: 'solo5', image, command: undefined, port: 80, ...changes });
const withLogin = (driver) =>
  Object.assign(driver, { pull: (spec, signal) => Solo5Driver.prototype.pull.call(driver, spec, signal, { access }) });
const open = async (agent, changes) => withLogin(await openDriver(contextOf(agent, changes)));

async function pageOf({ address }) {
  const { code, stdout } = await client.run('curl', ['-s', '--noproxy', '*', '-m', '0.5', `http://${address}/`]);
  return code === 0 ? JSON.parse(stdout) : undefined;
}
const untilPage = (launch) => until('it answers', () => pageOf(launch));

driverContract('solo5, with a stand-in tender', () => ({
  open,
  serving: specOf(images.custom, { env: { GREETING: 'none' } }),
  crashing: specOf(images.mirage, { command: ['crash'] }),
  greeting: '$(id);<d>&',
  answers: async (launch) => (await pageOf(launch)) !== undefined,
  async connect({ address }) {
    const script = `require('net').connect(80, '${address}', () => console.log('connected'))`;
    const child = client.spawn(process.execPath, ['-e', script]);
    await once(child.stdout, 'data');
    return () => child.kill();
  },
  kill: async (launch) => process.kill((await untilPage(launch)).pid, 'SIGKILL'),
}));

let launches = 0;
async function start(t, driver, spec, address = driver.subnet.addresses[100 + launches]) {
  const launch = { id: `guest-${launches++}`, address, spec };
  t.after(() => driver.remove(launch.id));
  await driver.pull(spec, t.signal);
  await driver.start(launch);
  return launch;
}

const taps = () => listInterfaces('master', 'edgetide0').then((links) => links.filter(({ ifname }) => ifname));
const pinned = async () =>
  JSON.parse(await runProgram('ip', ['-json', 'neighbour', 'show', 'nud', 'permanent'])).map(({ dst }) => dst);

test('each guest has a user, a tap and a disk of its own, and can change nothing else of the agent’s', async (t) => {
  const driver = await open('apart');
  const spec = specOf(images.withDisk, { memory: 20 * 2 ** 20 });
  const first = await start(t, driver, spec);
  const one = await untilPage(first);
  const other = await untilPage(await start(t, driver, spec));
  assert.notEqual(one.uid, other.uid);
  for (const { uid, gid, groups, disk, memory } of [one, other]) {
    assert.ok(uid > 65_535);
    assert.deepEqual({ gid, groups, disk, memory }, { gid: uid, groups: [], disk: 'as pushed', memory: 20 });
  }
  const owners = (await taps()).map(({ linkinfo }) => Number(linkinfo.info_data.user));
  assert.deepEqual(owners.sort(), [one.uid, other.uid]);

  const root = join(host.imageDir, 'apart');
  const disk = join(root, 'solo5', first.id, 'disk');
  assert.deepEqual([readFileSync(disk, 'utf8'), statSync(disk).mode & 0o777], ['as pushed and written to', 0o600]);
  const { stdout } = await run('find', [root, '(', '-uid', one.uid, '-o', '-perm', '/022', ')'].map(String));
  assert.equal(stdout.trim(), disk);
  const { received, sent } = await driver.consumption(first.id);
  assert.ok(received > 0 && sent > 0);
});

test('taps wait for the next addresses, so a start runs no `ip`; a restart mends them, and a close clears them', async (t) => {
  let next = (await findBridge({ runtime: 'auto', bridge: 'edgetide0' }, 'solo5')).pool.addresses.slice(200);
  const changes = { nextAddresses: () => next };
  const driver = await open('spares', changes);
  assert.deepEqual((await pinned()).sort(), next.slice(0, 8));

  const withoutIp = join(host.dir, 'without-ip');
  mkdirSync(withoutIp);
  writeFileSync(join(withoutIp, 'ip'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const { PATH } = PLAIN_ENV;
  PLAIN_ENV.PATH = withoutIp;
  const launch = await start(t, driver, specOf(images.mirage), next[0]).finally(() => {
    PLAIN_ENV.PATH = PATH;
  });
  next = next.slice(1);
  await untilPage(launch);
  await until('the spares are refilled', async () => (await pinned()).includes(next[7]));

  await runProgram('ip', ['link', 'set', (await taps()).at(-1).ifname, 'nomaster']);
  const restarted = await open('spares', changes);
  assert.equal((await taps()).length, 9);
  await restarted.close();
  assert.deepEqual([(await taps()).length, await pinned()], [1, [launch.address]]);
  await untilPage(launch);
  await driver.remove(launch.id);
  await driver.close();
  assert.deepEqual([await taps(), await pinned()], [[], []]);
});

test('a host with both tenders prefers hvt, whose guests get KVM’s group, and takes spt for an image with no more', async (t) => {
  const context = contextOf('both');
  const { root, cache } = openImageCache(context, host.imageDir, 2 ** 30);
  writeFileSync(join(root, 'solo5-hvt'), readFileSync(join(host.bin, 'solo5-spt')), { mode: 0o755 });
  const tenders = [
    { target: 'hvt', path: join(root, 'solo5-hvt'), gid: 4242 },
    { target: 'spt', path: join(host.bin, 'solo5-spt') },
  ];
  const { architecture } = (await open('both')).offer();
  const parts = {
    tenders,
    architecture,
    bridge: await findBridge({ runtime: 'auto', bridge: 'edgetide0' }, 'solo5'),
    cache,
    root: join(root, 'solo5'),
  };
  const driver = withLogin(await Solo5Driver.open(parts, context));
  const { tender, gid } = await untilPage(await start(t, driver, specOf(images.both)));
  assert.deepEqual([tender, gid], ['solo5-hvt', 4242]);
  assert.equal((await untilPage(await start(t, driver, specOf(images.mirage)))).tender, 'solo5-spt');
});
