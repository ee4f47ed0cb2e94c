import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { kraftkitPackage, uruncImage } from '../repository/published-layouts.ts';
import { contractGuest, IMAGE_PAGE } from './harness/contract-guest.ts';
import { gatewayOf } from './hypervisor-suite.ts';
import { wholeLoop } from './whole-loop.ts';

const PROGRAM = { cmd: ['/usr/bin/server', '--root', 'a b'], env: ['KEPT=image', 'CHANGED=image'] };
const NOT_A_KERNEL = Buffer.from('This file must be passed over.');

async function bytesOf(flavour) {
  const { kernel, initrd } = await contractGuest(flavour);
  return { kernel: readFileSync(kernel), initrd: readFileSync(initrd) };
}

/** Takes an image of the Unikraft contract guest through the loop. The build sets neither flavour nor memory. */
function unikraftLoop(t, site, build, pages) {
  return wholeLoop(t, site, {
    build: { env: { CHANGED: 'build' }, ...build },
    most: 2,
    answers: (address) => site.serves(address),
    async check({ address, memory }) {
      assert.equal(await site.get(address), `unikraft contract guest ${address}/24 via ${gatewayOf(site)}\n`);
      assert.ok(memory >= 256 * 2 ** 20, `${memory} bytes are reserved`);
      const cmdline = await site.get(address, '/cmdline');
      assert.match(cmdline, / -- \/usr\/bin\/server --root "a b"$/m);
      assert.deepEqual(cmdline.match(/(?<=env\.vars=)(KEPT|CHANGED)=\w+/g).sort(), ['CHANGED=build', 'KEPT=image']);
      for (const [path, text] of Object.entries(pages)) {
        assert.equal(await site.get(address, path), text);
        assert.ok(!cmdline.includes(text), 'hosts log the command line, so no file may be on it');
      }
    },
  });
}

/** Contract guests on QEMU, packed as other tools publish unikernels. */
export function publishedSuite(siteOf) {
  test('qemu: the Unikraft contract guest in kraftkit’s layout gets Cmd, Env, files and a secret, and scales', async (t) => {
    const site = siteOf();
    const packed = await kraftkitPackage(
      { os: 'fc', kernel: NOT_A_KERNEL },
      { architecture: 'arm64', kernel: NOT_A_KERNEL },
      { ...(await bytesOf('unikraft')), ...PROGRAM, debug: NOT_A_KERNEL },
    );
    const secret = randomBytes(16).toString('hex');
    await site.orchestrator.client.setSecret('key', Buffer.from(secret));
    const files = { '/www/page': 'the owner’s page', '/www/new/folder/key': { secret: 'key', mode: '0600' } };
    const image = await site.publish('kraftkit', packed);
    await unikraftLoop(t, site, { image, files }, { '/page': 'the owner’s page', '/new/folder/key': secret });
  });

  test('qemu: the Unikraft contract guest in urunc’s layout gets Cmd and Env, and scales', async (t) => {
    const site = siteOf();
    const { kernel, initrd } = await bytesOf('unikraft');
    const packed = await uruncImage({
      keys: { unikernelType: 'unikraft', hypervisor: 'qemu', binary: '/.boot/kernel', initrd: '/.boot/rootfs' },
      layers: [{ '/.boot/kernel': NOT_A_KERNEL, '/.boot/rootfs': initrd }, { '/.boot/kernel': kernel }],
      env: PROGRAM.env,
      // urunc takes the first word as the program's name, which is no argument.
      cmd: ['name', ...PROGRAM.cmd],
    });
    await unikraftLoop(t, site, { image: await site.publish('urunc', packed) }, { '/page': IMAGE_PAGE });
  });

  test('qemu: the MirageOS contract guest, known only by its /urunc.json, gets its address and arguments', async (t) => {
    const site = siteOf();
    const { kernel, initrd } = await bytesOf('mirageos');
    const packed = await uruncImage({
      keys: { unikernelType: 'mirage', hypervisor: 'qemu', binary: '/kernel', initrd: '/initrd', cmdline: '--port=80' },
      layers: [{ '/kernel': kernel, '/initrd': initrd }],
      places: ['file'],
    });
    await site.apply(t, { image: await site.publish('urunc-mirage', packed) }, { stopTimeout: 1 });
    const [{ address }] = await site.ready();
    assert.equal(await site.get(address), `mirageos contract guest ${address}/24 via ${gatewayOf(site)}\n`);
    assert.match(await site.get(address, '/cmdline'), / --port=80$/m);
  });
}
