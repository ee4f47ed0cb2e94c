import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { EdgetideError } from '../../lib/model/errors.ts';
import { formatSize } from '../../lib/model/units.ts';
import { parseChallenge } from '../../repository/authorizer.ts';
import { bytesOf, chooseEvictions } from '../../repository/cache-folder.ts';
import { nextLink } from '../../repository/list.ts';
import { parseManifest } from '../../repository/manifest.ts';

const RUNS = { seed: 32, numRuns: 1000 };

test('a challenge is read whatever its case, quoting and company', () => {
  assert.deepEqual(parseChallenge('Basic realm="Bearer realm=x"'), { scheme: 'basic' });
  assert.deepEqual(parseChallenge('Basic realm="a", bearer Realm="https://t.example/t",service=r, scope="a:b:c,d"'), {
    scheme: 'bearer',
    realm: 'https://t.example/t',
    service: 'r',
    scope: 'a:b:c,d',
  });
  for (const header of [undefined, '', 'Negotiate', 'Bearer']) assert.equal(parseChallenge(header), undefined);
});

test('any quoted value survives in a challenge', async () => {
  const quoted = (text) => `"${text.replace(/["\\]/g, '\\$&')}"`;
  const property = fc.property(fc.string({ minLength: 1 }), fc.string(), (realm, scope) => {
    const challenge = parseChallenge(`Bearer scope=${quoted(scope)},realm=${quoted(realm)}`);
    assert.deepEqual(challenge, { scheme: 'bearer', realm, scope, service: undefined });
  });
  await fc.assert(property, RUNS);
});

test('the next page is the link marked next', () => {
  assert.equal(nextLink('</a>; rel="prev", </v2/_catalog?last=a,b&n=2>; rel="next"'), '/v2/_catalog?last=a,b&n=2');
  assert.equal(nextLink('</a>; rel="prev"'), undefined);
  assert.equal(nextLink(undefined), undefined);
});

test('a manifest is refused unless each digest is only a digest and each size a size', async () => {
  const good = `sha256:${'0'.repeat(64)}`;
  const digest = fc.oneof(fc.constantFrom(good, `${good}\n`, `${good}/../x`, 'sha256:../x'), fc.jsonValue());
  const descriptor = fc.record({ mediaType: fc.string(), digest, size: fc.constantFrom(1, 2, -1, 0.5, 1e30, '1') });
  const property = fc.property(descriptor, (config) => {
    const parse = () => parseManifest(Buffer.from(JSON.stringify({ schemaVersion: 2, config })), 'web');
    if (config.digest === good && [1, 2].includes(config.size)) parse();
    else assert.throws(parse, EdgetideError);
  });
  await fc.assert(property, RUNS);
});

test('a document that is both a manifest and an index is refused', () => {
  const config = { mediaType: 'x', digest: `sha256:${'0'.repeat(64)}`, size: 1 };
  const both = Buffer.from(JSON.stringify({ schemaVersion: 2, config, manifests: [] }));
  assert.throws(() => parseManifest(both, 'web'), /not one image or one index/);
});

test('eviction frees enough, oldest first, and stops as soon as it has', async () => {
  const blobs = fc.array(
    fc.integer({ min: 1, max: 9 }).map((size) => ({ digest: String(size), size })),
    { maxLength: 3 },
  );
  const images = fc.array(fc.record({ blobs, usedAt: fc.nat(20) }), { maxLength: 8 });
  const property = fc.property(images, blobs, fc.nat(30), (list, kept, spare) => {
    const unused = list.map((image, key) => ({ ...image, key }));
    const limit = bytesOf(kept) + spare;
    const without = (keys) =>
      bytesOf([...kept, ...unused.flatMap(({ key, blobs }) => (keys.includes(key) ? [] : blobs))]);
    const evicted = chooseEvictions(unused, kept, limit);
    assert.ok(without(evicted) <= limit);
    if (evicted.length === 0) return;
    assert.ok(without(evicted.slice(0, -1)) > limit);
    for (const { key, blobs, usedAt } of unused) {
      const isOlder = usedAt < unused[evicted.at(-1)].usedAt;
      if (isOlder && bytesOf([...kept, ...blobs]) > bytesOf(kept)) assert.ok(evicted.includes(key));
    }
  });
  await fc.assert(property, RUNS);
});

test('sizes read well from bytes to gibibytes', () => {
  assert.deepEqual([0, 900, 1536, 5 * 2 ** 20, 10 * 2 ** 30].map(formatSize), ['0B', '900B', '1.5Ki', '5Mi', '10Gi']);
});
