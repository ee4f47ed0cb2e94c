import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { sampleBuild } from '../../evaluation/experiment/samples/builds.ts';
import { contentReply, sampleContent } from '../../evaluation/experiment/samples/content.ts';
import { flaskBase, nginxBase, packLayer } from '../../evaluation/experiment/samples/layers.ts';
import { runCommand } from '../cli/in-process.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { assertServesSample } from './sample-contract.ts';

test('content has the exact size, never changes, and does not compress', () => {
  assert.deepEqual(
    [0.000_001, 0.07, 1.1].map((size) => sampleContent(size).length),
    [1, 70_000, 1_100_000],
  );
  const content = sampleContent(1);
  // AES-128 of a zero block under a zero key.
  assert.equal(content.toString('hex', 0, 16), '66e94bd4ef8a2c3b884cfa59ca342b2e');
  assert.ok(gzipSync(content).length >= content.length);
});

test('whatever the Range header, the reply’s headers describe its body', async () => {
  const content = sampleContent(0.0001);
  const bound = fc.oneof(fc.nat(120), fc.constantFrom('', '9'.repeat(400), 'x', '1,2'));
  const range = fc.tuple(bound, bound).map(([from, to]) => `bytes=${from}-${to}`);
  const holds = fc.property(fc.oneof(range, fc.string()), (header) => {
    const { status, headers, body } = contentReply(content, header);
    assert.equal(headers['content-length'], body.length);
    if (status === 416) return assert.equal(headers['content-range'], 'bytes */100');
    const [, from, to] = status === 200 ? [0, 0, 99] : /^bytes (\d+)-(\d+)\/100$/.exec(headers['content-range']);
    assert.ok(body.length > 0 && to < 100 && body.equals(content.subarray(Number(from), Number(to) + 1)));
  });
  await fc.assert(holds, { seed: 1, numRuns: 500 });
});

test('the process build serves its content beside its other routes', async (t) => {
  const { command, env } = sampleBuild('process', 0.25, undefined);
  const port = sparePort();
  const place = { EDGETIDE_ADDRESS: '127.0.0.1', EDGETIDE_PORT: port, EDGETIDE_BUILD: 'blue' };
  const child = spawn(command[0], command.slice(1), { env: { ...env, ...place } });
  t.after(() => child.kill());
  await once(child.stdout, 'data');
  const get = async (path, range) => {
    const reply = await fetch(`http://127.0.0.1:${port}${path}`, { headers: range ? { range } : {} });
    return { status: reply.status, body: Buffer.from(await reply.arrayBuffer()) };
  };
  await assertServesSample(get, 0.25);
  assert.match(String((await get('/')).body), /^blue/);
  assert.equal((await get('/download')).body.length, 256 * 1024);

  const badSize = { env: { ...place, CONTENT_MB: 'big' }, stdio: 'pipe' };
  assert.throws(() => execFileSync(command[0], command.slice(1), badSize), /CONTENT_MB must be a number/);
});

test('an image is named for its sample and size, under the registry’s path', () => {
  const image = (size, registry) => sampleBuild('flask', size, registry).image;
  assert.equal(image(5, 'registry.example:5000'), 'registry.example:5000/edgetide-flask:5mb');
  assert.equal(image(0.5, 'registry.example/lab/a/'), 'registry.example/lab/a/edgetide-flask:0.5mb');
  assert.throws(() => image(5, undefined), /no registry is given.*experiment images/);
  assert.throws(() => image(5, 'registry'), /user of Docker Hub/);
  assert.throws(() => image(5, 'registry.example/Lab:1'), /not a path in a registry/);
  for (const size of [0, 501, Number.NaN]) assert.throws(() => image(size, 'registry.example'), /cannot hold/);
});

test('a layer holds its files and their folders, and does not depend on their order', async () => {
  const long = `/a/${'n'.repeat(120)}`;
  const entries = [
    { path: '/b/c/run', bytes: Buffer.alloc(512), mode: 0o755 },
    { path: long, bytes: Buffer.from('long') },
  ];
  const layer = await packLayer(entries, { compress: true });
  assert.deepEqual(await packLayer(entries.toReversed(), { compress: true }), layer);
  const listing = execFileSync('tar', ['-tzvf', '-'], { input: layer.gzipped, encoding: 'utf8' }).trim().split('\n');
  assert.deepEqual(
    listing.map((line) => line.replace(/ .* /, ' ').replace(/\/$/, '')),
    ['drwxr-xr-x a', `-rw-r--r-- ${long.slice(1)}`, 'drwxr-xr-x b', 'drwxr-xr-x b/c', '-rwxr-xr-x b/c/run'],
  );
});

test('a missing program is named with its package', async () => {
  const [absent, bare] = [join(scratchDir(), 'absent'), join(scratchDir(), 'python3')];
  writeFileSync(bare, `#!/bin/sh\necho "ModuleNotFoundError: No module named 'flask'" >&2; exit 1`, { mode: 0o755 });
  await assert.rejects(nginxBase(absent), /apt-get install nginx-light/);
  await assert.rejects(flaskBase(absent), /apt-get install python3-flask/);
  await assert.rejects(flaskBase(bare), /Flask for .*apt-get install python3-flask/);
});

test('the images command refuses a bad size or sample in one line', async () => {
  for (const [flags, message] of [
    [['--size', 1, 'big'], /'big' is invalid.*must be a number/],
    [['--sample', 'process'], /nginx, flask/],
  ]) {
    const { code, stderr } = await runCommand(['experiment', 'images', `127.0.0.1:${sparePort()}`, ...flags]);
    assert.equal(code, 1);
    assert.match(stderr, message);
    assert.equal(stderr.trim().split('\n').length, 1);
  }
});
