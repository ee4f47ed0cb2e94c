import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { ImageCache } from '../../repository/cache.ts';
import { digestOf } from '../../repository/digest.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { fakeRegistry, filesIn, newCache, PLAIN, XEN } from './fake-registry.ts';

const kernel = randomBytes(1000);
const modeOf = (path) => statSync(path).mode & 0o7777;

/** An image whose kernel stops halfway until `release`. */
async function slowImage(t) {
  const registry = await fakeRegistry(t);
  const gate = Promise.withResolvers();
  registry.intercept = ({ url }, response) => {
    if (!url.endsWith(digestOf(kernel))) return false;
    response.write(kernel.subarray(0, 500));
    return gate.promise.then(() => response.end(kernel.subarray(500)));
  };
  const begun = () => until('the download begins', () => registry.asked(kernel).length > 0);
  return { registry, image: registry.name(registry.unikernel({ kernel })), begun, release: gate.resolve };
}

async function imagesOf(t, count) {
  const registry = await fakeRegistry(t);
  return Array.from({ length: count }, () => registry.name(registry.unikernel({ kernel: randomBytes(1000) })));
}

test('a pull goes on for those who stay when its starter leaves', async (t) => {
  const { registry, image, begun, release } = await slowImage(t);
  const { fetch } = newCache();
  const starter = new AbortController();
  const [left, stayed] = [fetch(image, starter.signal), fetch(image)];
  await begun();
  starter.abort();
  await assert.rejects(left, { name: 'EdgetideError', message: /cancelled/ });
  release();
  assert.equal(await stayed, 'pulled');
  assert.equal(registry.asked(kernel).length, 1);
});

test('a pull that all have left stops, leaves nothing, and does not spoil the next', async (t) => {
  const { image, begun, release } = await slowImage(t);
  const { fetch, dir } = newCache();
  const only = new AbortController();
  const left = fetch(image, only.signal);
  await begun();
  only.abort();
  await assert.rejects(left, /cancelled/);
  assert.deepEqual(filesIn(dir), []);
  release();
  assert.equal(await fetch(image), 'pulled');
});

test('images that share a file download and count it once, even at the same time', async (t) => {
  const { registry, image, begun, release } = await slowImage(t);
  const sibling = registry.name(registry.unikernel({ kernel, initrd: randomBytes(100) }));
  const { fetch, has } = newCache({ limitBytes: 1100 });
  const both = Promise.all([fetch(image), fetch(sibling)]);
  await begun();
  release();
  await both;
  assert.deepEqual([has(image), has(sibling), registry.asked(kernel).length], [true, true, 1]);
});

test('an evicted image loses its files, but for those that another shares', async (t) => {
  const registry = await fakeRegistry(t);
  const [image, sibling] = [100, 200].map((size) =>
    registry.name(registry.unikernel({ kernel, initrd: randomBytes(size) })),
  );
  const { cache, fetch, has } = newCache();
  for (const each of [image, sibling]) await fetch(each);
  assert.deepEqual(cache.evict([image], XEN), { evicted: [image], sharedBytes: kernel.length });
  assert.deepEqual([has(image), has(sibling)], [false, true]);
  assert.deepEqual(cache.evict([image, sibling], XEN), { evicted: [sibling], sharedBytes: 0 });
  assert.deepEqual([await fetch(image), registry.asked(kernel).length], ['pulled', 2]);
});

test('the cache tells which image it evicted to make room', async (t) => {
  const [a, b] = await imagesOf(t, 2);
  const evicted = [];
  const onEvicted = (digest) => evicted.push(digest);
  const cache = new ImageCache(scratchDir(), { limitBytes: 1500, inUse: () => [], onEvicted });
  for (const image of [a, b]) await cache.fetch(image, XEN, PLAIN, AbortSignal.timeout(60_000));
  assert.deepEqual(evicted, [a.split('@')[1]]);
});

test('an image on its way has its room already', async (t) => {
  const { image, begun, release } = await slowImage(t);
  const [other] = await imagesOf(t, 1);
  const { fetch } = newCache({ limitBytes: 1500 });
  const first = fetch(image);
  await begun();
  await assert.rejects(fetch(other), /being pulled take 1000B/);
  release();
  await first;
});

test('the least recently used image goes first, also after a restart', async (t) => {
  const [a, b, c, d] = await imagesOf(t, 4);
  const before = newCache({ limitBytes: 3000 });
  for (const image of [a, b, c, a]) await before.fetch(image);
  const { fetch, has, dir } = newCache({ limitBytes: 3000, dir: before.dir });
  await fetch(d);
  assert.deepEqual([a, b, c, d].map(has), [true, false, true, true]);
  assert.equal(filesIn(join(dir, 'v1/blobs')).length, 3);
});

test('an image in use stays, and nothing is evicted for one that cannot fit', async (t) => {
  const [a, b, c] = await imagesOf(t, 3);
  const { fetch, has, inUse } = newCache({ limitBytes: 2000 });
  inUse.push(a, 'not a reference');
  for (const image of [a, b, c]) await fetch(image);
  assert.deepEqual([a, b, c].map(has), [true, false, true]);

  const registry = await fakeRegistry(t);
  for (const [size, message] of [
    [1500, /being pulled take/],
    [3072, /needs 3Ki, and the image cache may hold 2Ki/],
  ]) {
    const big = randomBytes(size);
    await assert.rejects(fetch(registry.name(registry.unikernel({ kernel: big }))), message);
    assert.deepEqual([registry.asked(big).length, has(c)], [0, true]);
  }
});

test('a restart removes what a crash left, and an image that lost a file is pulled again', async (t) => {
  const [image] = await imagesOf(t, 1);
  const { fetch, cache, dir } = newCache();
  await fetch(image);
  const whole = filesIn(dir);
  for (const folder of ['partial', 'blobs', 'images']) writeFileSync(join(dir, 'v1', folder, 'f'.repeat(64)), '{');
  assert.equal(await newCache({ dir }).fetch(image), 'local');
  assert.deepEqual(filesIn(dir), whole);
  rmSync(cache.get(image, XEN).files.kernel);
  assert.equal(await fetch(image), 'pulled');
});

test('nothing in a manifest chooses a path', async (t) => {
  const registry = await fakeRegistry(t);
  const root = scratchDir();
  const { fetch, cache, dir } = newCache({ dir: join(root, 'a/b/images') });
  const imageWith = (fields) => registry.name(registry.unikernel({ kernel }, {}, (layer) => ({ ...layer, ...fields })));
  for (const fields of [
    { digest: 'sha256:../../../out' },
    { mediaType: 'application/vnd.edgetide.unikernel.../out.v1' },
  ]) {
    await assert.rejects(fetch(imageWith(fields)), { kind: 'invalid' });
  }
  const titled = imageWith({
    annotations: { 'org.opencontainers.image.title': '../../../out' },
    urls: [`http://${registry.host}/elsewhere`],
  });
  await fetch(titled);
  assert.deepEqual(readFileSync(cache.get(titled, XEN).files.kernel), kernel);
  for (const path of filesIn(root)) assert.match(path.replace(dir, ''), /^\/v1\/(blobs|images)\/[0-9a-f]{64}$/);
  assert.ok(registry.requests.every(({ url }) => url.startsWith('/v2/web/')));
});

test('a container, another platform, an image that cannot boot and a tag are each refused', async (t) => {
  const registry = await fakeRegistry(t);
  const { fetch, dir } = newCache();
  const platform = { os: 'linux', architecture: 'amd64' };
  const container = { ...registry.container(platform), platform };
  for (const [image, message] of [
    [registry.name(container), /is a container image/],
    [registry.name(registry.index([container])), /is a container image/],
    [registry.name(registry.unikernel({ kernel }, { architecture: 'arm64' })), /for xen\/arm64, not for xen\/amd64/],
    [registry.name(registry.unikernel({ initrd: kernel })), /needs a kernel file/],
    [`${registry.host}/web:1`, /not pinned to a digest/],
  ]) {
    await assert.rejects(fetch(image), { kind: 'invalid', message });
  }
  assert.deepEqual(filesIn(dir), []);
});

test('another user can read the files whatever the umask, and a given folder loses no permission', async (t) => {
  const [image] = await imagesOf(t, 1);
  const umask = process.umask(0o077);
  t.after(() => process.umask(umask));
  const { fetch, cache, dir } = newCache();
  await fetch(image);
  const file = cache.get(image, XEN).files.kernel;
  assert.deepEqual([file, dirname(file), join(dir, 'v1'), dir].map(modeOf), [0o644, 0o711, 0o711, 0o711]);
  chmodSync(dir, 0o1777);
  newCache({ dir });
  assert.equal(modeOf(dir), 0o1777);
});
