import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { digestOf, hexOf } from '../../repository/digest.ts';
import { listImages } from '../../repository/list.ts';
import { filesIn, NEVER, newCache, resolveImage, XEN } from '../repository/fake-registry.ts';
import { realRegistry } from '../repository/real-registry.ts';
import { scratchDir } from '../support/scratch.ts';
import { outputOf } from './harness/command.ts';
import { requirePrograms } from './harness/requirements.ts';

requirePrograms('skopeo', 'mount', 'unshare');
const { host, access, push, ...registry } = await realRegistry();
const MB = 1_000_000;
const QEMU = { hypervisor: 'qemu', architecture: 'arm64' };

async function kernelOf(image, { cache } = newCache(), platform = XEN) {
  await cache.fetch(image, platform, access, NEVER);
  return readFileSync(cache.get(image, platform).files.kernel);
}

/** Passes connections on to the registry, and cuts one when `cuts`, given its bytes so far, says so. */
async function startProxy(t, cuts = (_bytes) => false) {
  const [address, port] = host.split(':');
  const proxy = { bytes: 0, via: (image) => image.replace(host, `${address}:${server.address().port}`) };
  const server = createServer((client) => {
    const upstream = connect(port, address);
    client.on('error', () => {}).on('close', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
    client.pipe(upstream).pipe(client);
    upstream.on('data', ({ length }) => {
      proxy.bytes += length;
      if (!cuts(upstream.bytesRead)) return;
      upstream.destroy();
      client.end();
    });
  });
  await once(server.listen(0, address), 'listening');
  t.after(() => server.close());
  return proxy;
}

/** A tmpfs that exists only in another process's mount namespace, and ends with it. */
async function smallDisk(t, bytes) {
  const dir = scratchDir();
  const script = `mount -t tmpfs -o size=${bytes} tmpfs "$0" && echo mounted && exec cat`;
  const holder = spawn('unshare', ['--mount', 'sh', '-c', script, dir], { stdio: ['pipe', 'pipe', 'inherit'] });
  t.after(() => holder.stdin.end());
  await once(holder.stdout, 'readable');
  assert.match(String(holder.stdout.read()), /mounted/);
  return `/proc/${holder.pid}/root${dir}`;
}

test('skopeo reads and copies what was pushed, and the copies pull', async () => {
  const [certs, login] = [dirname(registry.caFile), `${access.username}:${access.password}`];
  const side = (prefix) => [`--${prefix}cert-dir=${certs}`, `--${prefix}creds=${login}`];
  const copy = (...args) => outputOf('skopeo', ['copy', '--all', ...side('src-'), ...side('dest-'), ...args]);
  const single = await push('single:1');
  await push('multi:1', { platform: QEMU });
  const multi = await push('multi:1', { add: true });

  for (const [name, { reference, kernel }] of Object.entries({ single, multi })) {
    const source = `docker://${host}/${name}:1`;
    const raw = await outputOf('skopeo', ['inspect', '--raw', ...side(''), source]);
    assert.equal(`${host}/${name}@${digestOf(raw)}`, reference);
    const layout = `oci:${scratchDir()}:1`;
    await copy(source, `docker://${host}/copy:${name}`);
    await copy(source, layout);
    await copy(layout, `docker://${host}/carried:${name}`);
    for (const repository of ['copy', 'carried']) {
      const resolved = await resolveImage(`${host}/${repository}:${name}`, access);
      assert.equal(resolved.reference, `${host}/${repository}@${digestOf(raw)}`);
      assert.deepEqual(await kernelOf(resolved.reference), kernel);
    }
  }
});

test('each host takes its own platform from an index, and a push replaces only its own', async () => {
  await push('both:1', { add: true });
  const qemu = await push('both:1', { platform: QEMU, add: true });
  const xen = await push('both:1', { add: true });
  assert.deepEqual(xen.platforms, ['qemu/arm64', 'xen/amd64']);
  const shared = newCache();
  assert.deepEqual(await kernelOf(xen.reference, shared), xen.kernel);
  assert.equal(shared.cache.get(xen.reference, QEMU), undefined);
  assert.deepEqual(await kernelOf(xen.reference, shared, QEMU), qemu.kernel);
  await assert.rejects(kernelOf(xen.reference, shared, { ...XEN, hypervisor: 'qemu' }), /not for qemu\/amd64/);
});

test('a wrong or missing password is told apart from a missing image', async () => {
  const image = `${host}/absent:1`;
  await assert.rejects(resolveImage(image, access), { kind: 'not-found' });
  await assert.rejects(resolveImage(image, { ca: access.ca }), { kind: 'unauthorized', message: /needs a login/ });
  await assert.rejects(resolveImage(image, { ...access, password: 'x' }), { kind: 'unauthorized' });
  await assert.rejects(resolveImage(image, { plainHttp: true }), { kind: 'unavailable', message: /speaks only TLS/ });
});

test('a blob that was damaged in the registry is refused, and leaves no file', async () => {
  const { reference, kernel } = await push('damaged:1');
  const hex = hexOf(digestOf(kernel));
  writeFileSync(
    join(registry.storage, 'docker/registry/v2/blobs/sha256', hex.slice(0, 2), hex, 'data'),
    kernel.reverse(),
  );
  const own = newCache();
  await assert.rejects(kernelOf(reference, own), /kernel of .* has the wrong digest/);
  assert.deepEqual(filesIn(own.dir), []);
});

test('a download that is cut again and again goes on from where it was', async (t) => {
  const { reference, kernel } = await push('cut:1', { size: 12 * MB });
  const proxy = await startProxy(t, (bytes) => bytes > 3 * MB);
  assert.ok((await kernelOf(proxy.via(reference))).equals(kernel));
});

test('a download that is cut for good gives the cause, and leaves no file', async (t) => {
  const { reference } = await push('cut:2', { size: 4 * MB });
  const proxy = await startProxy(t, () => proxy.bytes > MB);
  const own = newCache();
  await assert.rejects(kernelOf(proxy.via(reference), own), { kind: 'unavailable', message: /download .* broke off/ });
  assert.deepEqual(filesIn(own.dir), []);
});

test('many deploys share one pull', async (t) => {
  const { reference } = await push('many:1', { size: 4 * MB });
  const proxy = await startProxy(t);
  const { cache } = newCache();
  const pulls = Array.from({ length: 20 }, () => cache.fetch(proxy.via(reference), XEN, access, NEVER));
  assert.deepEqual(await Promise.all(pulls), Array(20).fill('pulled'));
  assert.ok(proxy.bytes < 5 * MB, `${proxy.bytes} bytes`);
});

test('a disk that is full, or fills during the pull, is named, and no file is left', async (t) => {
  const dir = await smallDisk(t, 4 * MB);
  const own = newCache({ dir });
  const full = { kind: 'unavailable', message: /disk that holds .* is full/ };
  await assert.rejects(kernelOf((await push('full:1', { size: 5 * MB })).reference, own), full);

  const { reference } = await push('full:2', { size: 3 * MB });
  const filler = join(dir, 'filler');
  let filled = false;
  const proxy = await startProxy(t, (bytes) => {
    if (filled || bytes < 100_000) return;
    filled = true;
    writeFileSync(filler, Buffer.alloc(2 * MB));
  });
  await assert.rejects(kernelOf(proxy.via(reference), own), full);
  assert.deepEqual(filesIn(dir), [filler]);
  rmSync(filler);
  await kernelOf(reference, own);
});

test('unused images make way, whether the limit or the disk is the smaller', async (t) => {
  const [first, second] = [await push('old:1', { size: 3 * MB }), await push('new:1', { size: 3 * MB })];
  for (const own of [newCache({ limitBytes: 4 * MB }), newCache({ dir: await smallDisk(t, 4 * MB) })]) {
    await kernelOf(first.reference, own);
    await kernelOf(second.reference, own);
    assert.deepEqual([own.has(first.reference), own.has(second.reference)], [false, true]);
  }
});

test('a catalogue longer than one page is listed whole', async () => {
  await push('page/0:1');
  // Much quicker than a hundred pushes.
  const pages = join(registry.storage, 'docker/registry/v2/repositories/page');
  for (let number = 1; number < 105; number++) cpSync(`${pages}/0`, `${pages}/${number}`, { recursive: true });
  const images = await listImages(host, undefined, access);
  assert.equal(images.filter(({ name }) => name.includes('/page/')).length, 105);
});

test('a cached image needs no registry, also after a restart', async (t) => {
  const [cached, other] = [await push('down:1'), await push('down:2')];
  const { dir, ...before } = newCache();
  await kernelOf(cached.reference, before);
  await registry.stop();
  t.after(() => registry.start());
  const restarted = newCache({ dir });
  assert.equal(await restarted.cache.fetch(cached.reference, XEN, undefined, NEVER), 'local');
  await assert.rejects(kernelOf(other.reference, restarted), { kind: 'unavailable', message: /ECONNREFUSED/ });
});
