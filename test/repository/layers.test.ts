import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import { Header } from 'tar';
import { EdgetideError } from '../../lib/model/errors.ts';
import { findFile } from '../../repository/layers.ts';

/** Each entry is a path, and either a file's text or a header's fields. */
function tarOf(entries) {
  const blocks = entries.flatMap(([path, content]) => {
    const bytes = Buffer.from(typeof content === 'string' ? content : '');
    const header = new Header({ path, size: bytes.length, type: 'File', ...(typeof content === 'object' && content) });
    header.encode();
    return [header.block, bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

function layerOf(bytes, mediaType = 'tar') {
  const chunks = Array.from({ length: Math.ceil(bytes.length / 700) }, (_, i) =>
    bytes.subarray(700 * i, 700 * i + 700),
  );
  return { mediaType, open: async () => Readable.from(chunks) };
}

const SEARCH = { image: 'web', limitBytes: 2 ** 20, take: (content) => text(content) };
const find = (path, ...layers) =>
  findFile(
    layers.map((entries) => layerOf(tarOf(entries))),
    path,
    SEARCH,
  );
const link = (linkpath, type = 'SymbolicLink') => ({ type, linkpath });

test('links are followed inside the image, and never out of it', async () => {
  const store = [['nix/store/k', 'kernel']];
  assert.equal(await find('/boot/k', store, [['boot/k', link('../nix/store/k')]]), 'kernel');
  assert.equal(await find('/boot/k', [['boot', link('/nix/store')]], store), 'kernel');
  assert.equal(await find('/k', [...store, ['k', link('nix/store/k', 'Link')]], [['nix/store/k', 'later']]), 'kernel');
  assert.equal(await find('/k', [['k', link('/etc/passwd')]]), undefined);
  assert.equal(await find('/../../k', [['../../../k', 'kernel']]), 'kernel');
  assert.equal(await find('/a', [['a', link('b')]], [['b', link('a')]]), undefined);
  assert.equal(await find('/k', [['k', 'kernel']], [['k', { type: 'CharacterDevice' }]]), undefined);
});

test('a file is what a container of the layers would see', async () => {
  const paths = ['k', 'a/k', 'a/j', 'a/b/k'];
  const whiteouts = ['.wh.k', '.wh.a', 'a/.wh.k', 'a/.wh.b', 'a/.wh..wh..opq', '.wh..wh..opq'];
  const file = fc.tuple(fc.constantFrom(...paths), fc.string({ maxLength: 1500, size: 'max' }));
  const layer = fc.array(fc.oneof(file, fc.tuple(fc.constantFrom(...whiteouts), fc.constant(''))), { maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(layer, { maxLength: 4 }),
    fc.constantFrom(...paths),
    async (layers, path) => {
      const seen = new Map();
      for (const entries of layers) {
        for (const [name] of entries.filter(([name]) => name.includes('.wh.'))) {
          const hidden = name.endsWith('opq') ? name.replace('.wh..wh..opq', '') : `${name.replace('.wh.', '')}/`;
          for (const each of paths) if (`${each}/`.startsWith(hidden)) seen.delete(each);
        }
        for (const [name, content] of entries) seen.set(name, content);
      }
      assert.equal(await find(`/${path}`, ...layers), seen.get(path));
    },
  );
  await fc.assert(property, { seed: 19, numRuns: 300 });
});

test('gzip and zstd are unpacked as the media type says, and a layer below the file is not opened', async () => {
  const tar = tarOf([['k', 'kernel']]);
  const below = { mediaType: 'tar', open: () => assert.fail('opened') };
  for (const layer of [layerOf(gzipSync(tar), 'tar+gzip'), layerOf(zstdCompressSync(tar), 'tar+zstd')]) {
    assert.equal(await findFile([below, layer], '/k', SEARCH), 'kernel');
  }
});

test('a layer that is cut or changed gives the whole file, none, or a clear error, and never hangs', async () => {
  const content = 'x'.repeat(5000);
  const tar = tarOf([
    ['other', 'y'.repeat(900)],
    ['k', content],
    ['last', 'z'],
  ]);
  const property = fc.asyncProperty(fc.boolean(), fc.boolean(), fc.nat(), async (isGzipped, isCut, place) => {
    const bytes = Buffer.from(isGzipped ? gzipSync(tar) : tar);
    const at = place % bytes.length;
    if (!isCut) bytes[at] ^= 0x10;
    const layer = layerOf(isCut ? bytes.subarray(0, at) : bytes, isGzipped ? 'tar+gzip' : 'tar');
    const found = await findFile([layer], '/k', SEARCH).catch((error) => error);
    if (found instanceof Error) assert.ok(found instanceof EdgetideError, found);
    else if (found !== undefined) assert.equal(found.length, content.length);
  });
  await fc.assert(property, { seed: 19, numRuns: 300 });
});

test('a search that is cancelled or fails in the middle of a file ends with that cause', async () => {
  const layer = layerOf(tarOf([['k', 'x'.repeat(200_000)]]));
  const cancel = new AbortController();
  const cancelling = (content) => cancel.abort(new Error('cancelled')) ?? text(content);
  await assert.rejects(findFile([layer], '/k', { ...SEARCH, signal: cancel.signal, take: cancelling }), /cancelled/);
  const failing = () => Promise.reject(new Error('disk full'));
  await assert.rejects(findFile([layer], '/k', { ...SEARCH, take: failing }), /^Error: disk full/);
});
