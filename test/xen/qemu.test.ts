import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startQemuHost } from './harness/qemu-host.ts';
import { bootContractGuest, hypervisorSuite } from './hypervisor-suite.ts';
import { publishedSuite } from './published-suite.ts';

const siteOf = hypervisorSuite('qemu', async (lab) => {
  const host = await startQemuHost(lab);
  // A file system of its own, which a test can fill.
  await host.output('mount', ['-t', 'tmpfs', '-o', 'size=600m,mode=711', 'tmpfs', host.imageDir]);
  return host;
});

test('qemu: the OSv contract guest gets its address from its own copy of the disk', async (t) => {
  await bootContractGuest(t, siteOf(), 'osv', { env: { A: 'b' }, command: ['/hello'] });
});

publishedSuite(siteOf);

/** An image that no cache has yet, and the file of its kernel in the registry. */
async function freshImage(site, name) {
  const kernel = join(site.lab.dir, name);
  // Larger than all that is cached, so that evicting cannot make room for it on a full disk.
  const cached = parseInt(await site.host.output('sh', ['-c', 'du -sbc "$0"/*/cache | tail -1', site.imageDir]), 10);
  writeFileSync(kernel, Buffer.concat([randomBytes(3_000_000), Buffer.alloc(name === 'homeless' ? cached : 0)]));
  const hex = createHash('sha256').update(readFileSync(kernel)).digest('hex');
  const { image } = await site.push('linux', name, { kernel, initrd: undefined });
  return { image, blob: join(site.registry.storage, 'docker/registry/v2/blobs/sha256', hex.slice(0, 2), hex, 'data') };
}

const cachedFiles = ({ host, imageDir }) =>
  host.output('sh', ['-c', 'find "$0" -type f ! -name filler | sort', imageDir]);

for (const [fault, name, spoil, cause] of [
  ['a wrong digest', 'altered', (_, blob) => writeFileSync(blob, readFileSync(blob).fill(7, 1000, 2000)), /digest/],
  [
    'a download that is cut',
    'halved',
    (_, blob) => writeFileSync(blob, readFileSync(blob).subarray(0, 1_500_000)),
    /1500000|cut|short|ended/,
  ],
  [
    'a full disk',
    'homeless',
    ({ host, imageDir }) => host.run('dd', ['if=/dev/zero', `of=${imageDir}/filler`, 'bs=1M', 'count=600']),
    /disk .* is full/,
  ],
]) {
  test(`qemu: ${fault} gives the cause, and leaves no domain, address or partial file`, async (t) => {
    const site = siteOf();
    await site.joined();
    const { image, blob } = await freshImage(site, name);
    const before = await cachedFiles(site);
    await spoil(site, blob);
    t.after(() => site.host.output('rm', ['-f', `${site.imageDir}/filler`]));
    await site.apply(t, { image });
    assert.match((await site.failedAndFreed()).reason, cause);
    await site.clear();
    assert.equal(await cachedFiles(site), before);
  });
}

test('apply refuses a build that its image cannot honour, and stores nothing', async (t) => {
  const site = siteOf();
  const { image } = await site.push('linux');
  for (const [build, cause] of [
    [{ image: image.replace(/:1$/, ':missing') }, /missing/],
    [{ image, runtime: 'docker' }, /is a unikernel image for qemu, and cannot run on docker/],
    [{ image, runtime: 'xen' }, /cannot run on xen\. Use `runtime: qemu`/],
    [{ image, env: { A: 'x" init=/bin/sh "' } }, /cannot be given env\.A/],
  ]) {
    await assert.rejects(site.apply(t, build), cause);
    assert.equal(await site.service(), undefined);
  }
});

test('a service keeps its digest when the tag moves, until it is applied again; it waits for a host of its architecture', async (t) => {
  const site = siteOf();
  const first = await site.push('linux', 'moving', { arch: 'arm64', kernel: '/etc/os-release' });
  assert.ok((await site.apply(t, { image: first.image })).includes(first.reference));
  assert.match((await site.service()).problem, /qemu is amd64, and the image is for arm64/);

  const second = await site.push('linux', 'moving');
  assert.deepEqual((await site.service()).instances, []);
  assert.ok((await site.apply(t, { image: first.image })).includes(second.reference));
  await site.ready();
});
