import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { place } from '../../lib/optimizer/placement.ts';
import { EMPTIEST_FIRST } from '../../lib/optimizer/ranking.ts';

const host = (name, own, { others = 0, room = Infinity } = {}) => ({
  name,
  own,
  total: own + others,
  room,
  limit: 'is full',
});

test('instances are spread first, and by the paper’s rule go to the host with the fewest of every service', () => {
  const hosts = [host('a', 0, { others: 3 }), host('b', 1), host('c', 0)];
  assert.deepEqual(place({ count: 4 }, hosts).add, ['c', 'a', 'b']);
  const byFewest = hosts.map((each) => ({ ...each, rank: EMPTIEST_FIRST }));
  assert.deepEqual(place({ count: 4 }, byFewest).add, ['c', 'b', 'c']);
});

test('an idle instance leaves before a busy one, but spreading keeps a host’s last', () => {
  const idle = (name, own) => ({ ...host(name, own), idle: 1 });
  assert.deepEqual(place({ count: 4 }, [host('a', 3), idle('b', 2)]).remove, ['b']);
  assert.deepEqual(place({ count: 2 }, [host('a', 2), idle('b', 1)]).remove, ['a']);
  const byFewest = [host('a', 1, { others: 2 }), idle('b', 1)].map((each) => ({ ...each, rank: EMPTIEST_FIRST }));
  assert.deepEqual(place({ count: 1 }, byFewest).remove, ['b']);
});

test('instances leave the host with the most', () => {
  assert.deepEqual(
    place({ count: 4 }, [host('a', 1), host('b', 4), host('c', 1), host('d', 0, { others: 9 })]).remove,
    ['b', 'b'],
  );
});

test('the core keeps its base, and the edges take and give up the rest', () => {
  const core = { host: 'core', count: 1 };
  assert.deepEqual(place({ count: 5, core }, [host('core', 0), host('a', 0), host('b', 0)]).add, [
    'core',
    'a',
    'b',
    'a',
    'b',
  ]);
  assert.deepEqual(place({ count: 1, core }, [host('core', 1, { others: 9 }), host('a', 1), host('b', 1)]).remove, [
    'b',
    'a',
  ]);
});

test('the core takes more when no edge can, and the edges stand in for a core that is missing', () => {
  const core = { host: 'core', count: 1 };
  assert.deepEqual(place({ count: 3, core }, [host('core', 1), host('a', 0, { room: 1 })]).add, ['a', 'core']);
  const { add, passedOver } = place({ count: 1, core }, [host('a', 0)]);
  assert.deepEqual({ add, passedOver }, { add: ['a'], passedOver: ['core is not in the fleet'] });
});

test('a placement reaches the count or fills every host, overfills none, and is final', async () => {
  const hosts = fc.array(fc.tuple(fc.nat(5), fc.nat(5), fc.nat(4)), { maxLength: 5 });
  const core = fc.option(fc.record({ host: fc.constantFrom('h0', 'h9'), count: fc.nat(4) }), { nil: undefined });
  const property = fc.property(hosts, fc.nat(25), core, (rows, count, core) => {
    const before = rows.map(([own, others, room], i) => host(`h${i}`, own, { others, room }));
    const { add, remove, short } = place({ count, core }, before);
    const after = before.map((h) => {
      const change = add.filter((name) => name === h.name).length - remove.filter((name) => name === h.name).length;
      return { ...h, own: h.own + change, total: h.total + change, room: h.room - change };
    });
    assert.ok(after.every(({ own, room }) => own >= 0 && room >= 0));
    assert.equal(
      after.reduce((sum, { own }) => sum + own, short),
      count,
    );
    assert.ok(short === 0 || after.every(({ room }) => room === 0));
    const again = place({ count, core }, after);
    assert.deepEqual([again.add, again.remove], [[], []]);
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
});
