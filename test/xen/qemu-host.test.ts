// What the QEMU driver makes of its host: its KVM, its log daemon and SELinux. The host has this machine's /dev/kvm, if any.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { untilLogged } from '../../agent/drivers/libvirt/console.ts';
import { brokenKvm, tryGuest } from '../../agent/guests/kvm.ts';
import { within } from '../../lib/support/clock.ts';
import { BIN } from '../support/command.ts';
import { multibootKernel } from '../support/kernels.ts';
import { guestSpec } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { startQemuHost } from './harness/qemu-host.ts';
import { remoteDrivers } from './remote-driver.ts';
import { PATIENCE, startSite } from './site.ts';

const USE_SSE = '0f20e0 80cc06 0f22e0 0f58c0';
const ENDINGS = { crash: '0f011d00002000 cc', halt: 'f4 ebfd' };
const isBroken = (await brokenKvm()) !== undefined;
const hasKvm = existsSync('/dev/kvm') && !isBroken;

let site;
before(async () => {
  site = await startSite('qemu', (lab) => startQemuHost(lab, { withKvm: true }));
});
after(() => site?.lab.close());

/** Pushes a guest that uses SSE, as real kernels do, and says `words`. Its headers alone say that it is for QEMU. */
async function pushGuest(name, words, ending) {
  const says = [...Buffer.from(`${words}\n`)].map((byte) => `b0${byte.toString(16).padStart(2, '0')}ee`).join('');
  const kernel = join(site.lab.dir, name);
  writeFileSync(kernel, multibootKernel(`${USE_SSE} 66baf803 ${says} ${ENDINGS[ending]}`));
  const push = ['image', 'push', `${site.registry.host}/${name}:1`, '--flavour', 'unikraft', '--kernel', kernel];
  const { reference, platforms } = JSON.parse(await site.edgetide([...push, '--json']));
  assert.deepEqual(platforms, ['qemu/amd64']);
  return reference;
}

/** Starts a guest that halts, through a driver to which libvirt's capabilities are changed by a `sed` script. */
async function startWith(t, id, script) {
  const { host, imageDir, access } = site;
  const bin = join(site.lab.dir, `${id}-bin`);
  mkdirSync(bin);
  const virsh = `#!/bin/sh\nPATH=\${PATH#*:}\n[ "$4" = capabilities ] || exec virsh "$@"\nvirsh "$@" | sed '${script}'\n`;
  writeFileSync(join(bin, 'virsh'), virsh, { mode: 0o755 });
  const spawn = (command, args) => host.spawn('env', [`PATH=${bin}:${process.env.PATH}`, command, ...args]);
  const settings = { qemuUri: 'qemu:///system', bridge: 'edgetide0', imageDir, imageCacheSize: 2 ** 30 };
  const drivers = await remoteDrivers({ spawn }, { hypervisor: 'qemu', settings, access }, PATIENCE);
  const driver = await drivers.open(id);
  t.after(() => driver.remove(id).finally(drivers.stop));
  const spec = guestSpec({ runtime: 'qemu', image: await pushGuest(id, 'hello', 'halt'), command: undefined, env: {} });
  await driver.pull(spec);
  await driver.start({ id, address: driver.subnet.addresses[0], spec });
  const [name] = await site.domains();
  return { driver, name };
}

test('doctor says whether KVM works, and whether Unikraft has what it needs', async (t) => {
  t.diagnostic(`This machine’s KVM ${isBroken ? 'is broken' : hasKvm ? 'works' : 'is missing'}.`);
  const { stdout } = await site.host.run(process.execPath, [BIN, 'doctor', '--runtime', 'qemu', '--json']);
  const detailOf = (name) => JSON.parse(stdout).findings.find(({ check }) => check === `qemu ${name}`).detail;
  assert.match(detailOf('libvirt'), hasKvm ? /on kvm$/ : /by emulation$/);
  assert.equal(/cannot run a guest.* QEMU emulates guests instead/.test(detailOf('hypervisor')), isBroken);

  const [, major, minor] = /version (\d+)\.(\d+)/.exec(await site.host.output('qemu-system-x86_64', ['--version']));
  const emulatesRandom = Number(major) + Number(minor) / 10 >= 8.1;
  assert.deepEqual(await tryGuest('tcg'), { hasRandom: emulatesRandom });
  if (!hasKvm) assert.equal(/Unikraft 0.17 and later cannot boot/.test(detailOf('hypervisor')), !emulatesRandom);
});

test('a guest runs whatever the state of KVM, and one that lacks RDSEED gets the remedy', async (t) => {
  const complaint = 'ERR:  [libukrandom] Could not initialize the HWRNG (-95)';
  await site.apply(t, { image: await pushGuest('random', complaint, 'crash') });
  const { reason } = await site.failedAndFreed();
  assert.match(reason, /since Unikraft needs .*RDSEED\. .*QEMU 8\.1 or later\. Last output: .*HWRNG \(-95\)$/);
  const { hosts } = await site.orchestrator.client.status();
  assert.equal(/cannot run a guest.* QEMU emulates/.test(JSON.stringify(hosts)), isBroken);
});

test('a guest that KVM gives up on has ended, though libvirt shows it as paused', async (t) => {
  // An emulator that passes the trial, so that a broken KVM is used.
  const passing = join(site.lab.dir, 'passing');
  writeFileSync(passing, '#!/bin/sh\necho 1\nexec sleep 5\n', { mode: 0o755 });
  const { driver, name } = await startWith(t, 'given-up', `s|<emulator>.*<|<emulator>${passing}<|`);
  const exited = driver.exited('given-up');
  if (!isBroken) {
    t.diagnostic('With no broken KVM here, the test pauses the guest and writes QEMU’s complaint itself.');
    await site.host.output('sh', [
      '-c',
      'echo "KVM internal error. Suberror: 1" >>"$0"',
      `/var/log/libvirt/qemu/${name}.log`,
    ]);
    await site.virsh('suspend', name);
  }
  assert.match(await exited, /^was stopped by KVM \(KVM internal error\)/);
  assert.match(await site.virsh('domstate', name), /paused/);
});

test('under SELinux the console is among libvirt’s logs, and goes with its guest; a warm guest has not ended', async (t) => {
  const { driver, name } = await startWith(t, 'confined', 's|<model>none</model>|<model>selinux</model>|');
  const logs = () => site.host.output('ls', ['/var/log/libvirt/qemu']);
  await until('it has spoken', async () => (await driver.logs('confined', 1)) === 'hello\n', PATIENCE);
  assert.ok((await logs()).includes(`${name}-console.log`));
  const exited = driver.exited('confined');
  await driver.pause('confined');
  assert.equal(await within(500, exited), undefined);
  await driver.remove('confined');
  await exited;
  assert.equal((await logs()).includes(name), false);
});

test('the final read of a console waits until virtlogd has finished with it', async (t) => {
  const { driver, name } = await startWith(t, 'lagging', '');
  await until('it has spoken', async () => (await driver.logs('lagging', 1, true)) === 'hello\n', PATIENCE);
  const logged = untilLogged(join(site.imageDir, 'lagging/qemu/lagging/console.log'), PATIENCE).then(() => 'closed');
  assert.equal(await within(500, logged), undefined);
  await site.virsh('destroy', name);
  assert.equal(await within(PATIENCE / 2, logged), 'closed');
  assert.equal(await driver.logs('lagging', 1, true), 'hello\n');
});
