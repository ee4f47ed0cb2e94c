import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { fetchNode, isRecentNode, nodeBuildFor } from '../../cli/provision/node.ts';
import { listen } from '../../lib/support/listen.ts';
import { scratchDir } from '../support/scratch.ts';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const buildFor = (machine, bits = '64', musl = false) => nodeBuildFor({ machine, bits, musl });
const BUILDS = [buildFor('x86_64'), buildFor('aarch64'), buildFor('armv7l', '32')];

/** Each archive holds its own name, unless `content` says otherwise. */
async function startMirror(t, content = (name) => name) {
  const files = new Map();
  for (const { version, name } of BUILDS) {
    const list = `/${version}/SHASUMS256.txt`;
    files.set(list, `${files.get(list) ?? ''}${sha256('xz')}  ${name}.tar.xz\n${sha256(name)}  ${name}.tar.gz\n`);
    files.set(`/${version}/${name}.tar.gz`, content(name));
  }
  const server = createServer(({ url }, response) =>
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url)),
  );
  t.after(() => server.close().closeAllConnections());
  const port = await listen(server, { who: 'The mirror', address: '127.0.0.1', port: 0, setting: 'nothing' });
  return { files, nodeMirror: `http://127.0.0.1:${port}/` };
}

test('a Node.js is fit from 22.19', () => {
  const versions = ['', 'v20.19.0', 'v22.18.9', 'v22.19.0', 'v24.0.0'];
  assert.deepEqual(versions.filter(isRecentNode), ['v22.19.0', 'v24.0.0']);
});

test('each architecture gets its own archive, and 32-bit ARM gets Node.js 22 under either kernel', async (t) => {
  const mirror = await startMirror(t);
  for (const [machine, bits, expected] of [
    ['x86_64', '64', /^node-v24.*-linux-x64$/],
    ['aarch64', '64', /^node-v24.*-linux-arm64$/],
    ['aarch64', '32', /^node-v22.*-linux-armv7l$/],
    ['armv7l', '', /^node-v22.*-linux-armv7l$/],
  ]) {
    assert.match(String((await fetchNode(buildFor(machine, bits), mirror, scratchDir())).archive), expected);
  }
});

test('a host that has no official build is told to install its own', () => {
  assert.throws(() => buildFor('riscv64'), /no official build for riscv64\. Install one there/);
  assert.throws(() => buildFor('armv6l', '32'), /32-bit armv6l/);
  assert.throws(() => buildFor('x86_64', '64', true), /musl.*apk add nodejs/);
});

test('an archive with the wrong checksum is refused, and not kept', async (t) => {
  const cache = scratchDir();
  await assert.rejects(fetchNode(BUILDS[0], await startMirror(t, () => 'other'), cache), /should have.*not used/);
  const pinned = { ...(await startMirror(t)), nodeSha256: sha256('other') };
  await assert.rejects(fetchNode(BUILDS[0], pinned, cache), /should have/);
  assert.deepEqual(readdirSync(cache), []);
});

test('the cache serves without the mirror, and is checked each time', async (t) => {
  const [mirror, cache, [build]] = [await startMirror(t), scratchDir(), BUILDS];
  await fetchNode(build, mirror, cache);
  writeFileSync(join(cache, `${build.name}.tar.gz`), 'rotten');
  assert.equal(String((await fetchNode(build, mirror, cache)).archive), build.name);
  mirror.files.clear();
  assert.equal((await fetchNode(build, mirror, cache)).cached, true);
  await assert.rejects(fetchNode(BUILDS[1], mirror, cache), /SHASUMS256\.txt \(status 404\).*--node-mirror/);
});

test('a checksum is not taken from another machine over plain HTTP', async (t) => {
  const asked = t.mock.method(globalThis, 'fetch', () => Promise.reject(new Error('not to be called')));
  await assert.rejects(fetchNode(BUILDS[0], { nodeMirror: 'http://mirror.test' }, scratchDir()), /--node-sha256/);
  assert.equal(asked.mock.callCount(), 0);
});
