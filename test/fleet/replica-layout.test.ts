import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { MOST_OPERATIONS } from '../../fleet/ha/etcd/client.ts';
import { expired, fold, pagesOf, samplesIn } from '../../fleet/ha/replica/demand-pages.ts';
import { differences, EtcdKeyCodec, idOf, inBatches } from '../../fleet/ha/replica/key-codec.ts';
import { readMarker } from '../../fleet/ha/replica/layout.ts';
import { SealingKey } from '../../fleet/ha/replica/sealing-key.ts';
import { KINDS } from '../../fleet/state/store/shared-tables.ts';
import { MOST_RECORDS } from '../../lib/model/record.ts';
import { RANDOM_IDS, SYSTEM_CLOCK } from '../../lib/support/clock.ts';

const SEEDED = { seed: 11, numRuns: 200 };

const change = fc.record({
  kind: fc.constantFrom(...KINDS, 'records', 'records'),
  key: fc.oneof(fc.constantFrom('web', 'web@north', '__proto__', 'a/b', '@fleet'), fc.string({ unit: 'grapheme' })),
  value: fc.option(
    fc.record({ text: fc.constantFrom('', 'gzip:', 'é'.repeat(5000)), n: fc.nat(3) }, { noNullPrototype: true }),
    { nil: undefined },
  ),
});

function applyTo(entries, changes) {
  for (const each of changes) each.value === undefined ? entries.delete(idOf(each)) : entries.set(idOf(each), each);
}

test('after any writes, a reader that watched and one that comes late both have the writer’s entries', async () => {
  const property = fc.property(
    fc.array(fc.array(change)),
    fc.constantFrom({}, { key: new SealingKey() }),
    (writes, seal) => {
      const [writer, watcher] = [new EtcdKeyCodec(seal), new EtcdKeyCodec(seal)];
      const [etcd, written, watched] = [new Map(), new Map(), new Map()];
      for (const changes of writes) {
        const edits = writer.editsFor(changes);
        writer.remember(edits);
        applyTo(written, changes);
        const keys = writer
          .operationsFor(edits)
          .map((each) => ({ key: each.put ?? each.delete, value: each.value ?? '' }));
        for (const { key, value } of keys) value ? etcd.set(key, value) : etcd.delete(key);
        applyTo(watched, watcher.read(keys));
      }
      const late = new EtcdKeyCodec(seal).read([...etcd].map(([key, value]) => ({ key, value })));
      assert.deepEqual(differences(late, [...written.values()]), []);
      assert.deepEqual(differences([...watched.values()], [...written.values()]), []);
    },
  );
  await fc.assert(property, SEEDED);
});

test('the largest import of records is one transaction, and any number of targets goes in batches', () => {
  const many = (kind) => Array.from({ length: MOST_RECORDS }, (_, i) => ({ kind, key: `r${i}.edge.test`, value: [i] }));
  assert.ok(new EtcdKeyCodec().editsFor(many('records')).size < MOST_OPERATIONS);
  const sizes = [...inBatches(new EtcdKeyCodec().editsFor(many('targets')))].map(({ size }) => size);
  assert.ok(Math.max(...sizes) < MOST_OPERATIONS);
  assert.equal(
    sizes.reduce((sum, size) => sum + size),
    MOST_RECORDS,
  );
});

const sample = fc.record({
  service: fc.constantFrom('web', 'api'),
  site: fc.constantFrom('default', 'north'),
  cpu: fc.boolean(),
  interval: fc.constantFrom(0.3, 0.6),
  time: fc.nat(8).map((step) => step * 300),
  demand: fc.option(fc.double({ min: 0, max: 1e15, noNaN: true })),
});
const rowsOf = (samples) =>
  samples.map((each) => [each.service, each.site, each.cpu, each.interval, each.time, each.demand].join()).sort();

test('pages keep every sample exactly, folded or not', async () => {
  const property = fc.asyncProperty(fc.array(fc.array(sample)), async (ticks) => {
    const pages = ticks.flatMap((samples) => [...pagesOf('tick', samples, RANDOM_IDS)]);
    assert.deepEqual(rowsOf(pages.flatMap(samplesIn)), rowsOf(ticks.flat()));
    assert.deepEqual(
      rowsOf([...(await fold(pages, { clock: SYSTEM_CLOCK, ids: RANDOM_IDS }))].flatMap(samplesIn)),
      rowsOf(ticks.flat()),
    );
  });
  await fc.assert(property, SEEDED);
});

test('the pages that go are those past the retention, and the oldest of those past the size', () => {
  const at = (time) =>
    [...pagesOf('past', [{ service: 'web', site: 'default', interval: 1, time, demand: 1 }], RANDOM_IDS)][0];
  const [old, middle, young] = [1000, 2000, 3000].map(at);
  const keys = [middle.key, young.key, old.key];
  assert.deepEqual(expired(keys, 2000), [old.key]);
  assert.deepEqual(expired(keys, 0, young.value.length), [middle.key, old.key]);
});

test('a marker of a newer layout, or of another program, is refused', () => {
  assert.throws(() => readMarker('{"layout":3}'), /has layout 3.*Upgrade/);
  for (const text of ['', 'null', '{', '{"layout":1}', '{"layout":2,"fleet":"a"}'])
    assert.throws(() => readMarker(text), /not a fleet’s/);
});
