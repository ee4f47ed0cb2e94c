import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { TableCopy } from '../../dns-lb/follow/following.ts';
import { MOST_PATCHES, readMessage, syncRequestSchema } from '../../dns-lb/follow/wire.ts';
import { AmendedTable, tableSchema } from '../../dns-lb/table.ts';
import { baselineFor, hidesDemand, missingLookupsOf } from '../../fleet/demand/missing-share.ts';
import { Feed } from '../../fleet/dns/followers/feed.ts';
import { attentionClock, MISSED_FOR_MS, Roster } from '../../fleet/dns/followers/roster.ts';
import { MOST_NAME_SERVERS, SILENT_AFTER_MS } from '../../lib/model/name-servers.ts';
import { tableOf } from '../dns-lb/client.ts';

const FEED = 'feed';
const request = (name, more = {}) => ({ format: 1, name, kind: 'dns', run: name, listeners: [], ...more });
const having = (position, round = 0) => ({ have: { feed: FEED, position, round } });

function handIn(roster, name, count, now, round = roster.round) {
  const tally = { round, counts: [['web', count]], whole: true };
  roster.hear(request(name, { ...having(0, round), tally }), FEED, now);
}

test('a tally counts once, in its own round; one that is late or lost leaves a missing share', async () => {
  const fate = fc.constantFrom('once', 'twice', 'late', 'lost');
  const round = fc.array(fc.record({ fate, count: fc.integer({ min: 1, max: 1000 }) }), { minLength: 3, maxLength: 3 });
  const property = fc.property(fc.array(round, { maxLength: 20 }), (rounds) => {
    const roster = new Roster([], 0);
    const names = ['a', 'b', 'c'];
    for (const name of names) roster.hear(request(name), FEED, 0);
    const isInTime = ({ fate }) => fate === 'once' || fate === 'twice';
    rounds.forEach((servers, at) => {
      const now = at * 1000;
      roster.endRound();
      servers.forEach(({ fate, count }, index) => {
        const before = rounds[at - 1]?.[index];
        if (before?.fate === 'late') handIn(roster, names[index], before.count, now, roster.round - 1);
        for (let sent = 0; sent < ({ once: 1, twice: 2 }[fate] ?? 0); sent++) handIn(roster, names[index], count, now);
      });
      const { lookups, missing } = roster.takeCounts(now);
      const expected = servers.filter(isInTime).reduce((sum, { count }) => sum + count, 0);
      assert.equal(lookups.get('web') ?? 0, expected);
      const { servers: missed } = missingLookupsOf(missing, ['web'], 'default');
      servers.forEach((server, index) => {
        const before = rounds[at - 1]?.[index];
        if (before && isInTime(before)) assert.equal(missed.includes(names[index]), !isInTime(server));
      });
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('only the live are waited for, and a silent one is missed for a time', () => {
  const roster = new Roster([], 0);
  for (const name of ['a', 'b']) roster.hear(request(name, having(3)), FEED, 0);
  roster.hear(request('a', having(4)), FEED, 4000);
  assert.equal(roster.hasConfirmed(4, SILENT_AFTER_MS - 1), false);
  assert.equal(roster.hasConfirmed(4, SILENT_AFTER_MS), true);
  roster.hear(request('a', { ...having(4), withheld: true }), FEED, SILENT_AFTER_MS);
  assert.equal(roster.hasConfirmed(4, SILENT_AFTER_MS), false);
  roster.hear(request('a', { goodbye: [['web', 7]], ...having(4) }), FEED, SILENT_AFTER_MS);
  const { lookups, missing } = roster.takeCounts(SILENT_AFTER_MS);
  assert.deepEqual([[...lookups], missing.map(({ server }) => server)], [[['web', 7]], ['b']]);
  assert.equal(roster.hasUnheard(MISSED_FOR_MS), true);
  assert.deepEqual(roster.takeCounts(SILENT_AFTER_MS + MISSED_FOR_MS), { lookups: new Map(), missing: [] });
  assert.equal(roster.hasUnheard(SILENT_AFTER_MS + MISSED_FOR_MS), false);
});

test('a new leader misses an unknown share of those that were live, and nothing of the others', () => {
  const known = ['live', 'silent', 'stopped'].map((state) => ({
    name: state,
    kind: 'orchestrator',
    listeners: [],
    state,
  }));
  const { missing } = new Roster(known, 0).takeCounts(1000);
  assert.deepEqual(missingLookupsOf(missing, ['web'], 'default'), { servers: ['live'], lookups: Infinity });
});

test('one that ends before it has listened leaves no trace', () => {
  const roster = new Roster([], 0);
  roster.hear(request('a'), FEED, 0);
  roster.hear(request('a', { goodbye: [] }), FEED, 1);
  assert.deepEqual(roster.list(1), []);
});

test('a name is one process’s, and the roster has a limit', () => {
  const roster = new Roster([], 0);
  for (let at = 0; at < MOST_NAME_SERVERS; at++) roster.hear(request(`n${at}`), FEED, 0);
  assert.throws(() => roster.hear(request('n0', { run: 'other' }), FEED, 1000), /Another name server is called n0/);
  roster.hear(request('n0', { run: 'other' }), FEED, 3000);
  assert.throws(() => roster.hear(request('more'), FEED, 3000), /edgetide dns forget/);
  assert.throws(() => roster.forget('more', 3000), { kind: 'not-found' });
});

test('a missing share hides demand only where it might pass for a fall', () => {
  const counted = { count: 30, uncounted: false, unheard: false };
  const cases = [
    ['lookups', 30, undefined, 30, 60, true],
    ['lookups', 30, undefined, 0, 60, false],
    ['lookups', 56, undefined, 30, 60, false],
    ['lookups', 101, undefined, Infinity, 500, false],
    ['lookups', 30, undefined, Infinity, undefined, true],
    ['connections', 10, counted, 30, 60, false],
    ['larger', 10, counted, 15, 60, false],
    ['larger', 10, counted, 30, 60, true],
    ['larger', 10, counted, Infinity, 60, false],
    ['larger', 10, { ...counted, uncounted: true }, Infinity, 60, true],
  ];
  for (const [counting, lookups, connections, missing, before, hides] of cases) {
    const evidence = { lookups, connections, capacity: 20, instances: 5 };
    assert.equal(hidesDemand(counting, evidence, missing, before), hides, JSON.stringify([counting, lookups, missing]));
  }
});

test('demand that grew while one share was missing does not cover the loss of another', () => {
  const next = (last, servers, latest) => baselineFor({ servers, lookups: 1 }, last, () => latest);
  const grown = next(next(undefined, ['a'], 20), ['a'], 100);
  assert.equal(grown.demand, 20);
  const { demand } = next(grown, ['a', 'b'], 100);
  assert.equal(hidesDemand('lookups', { lookups: 50, capacity: 20, instances: 5 }, 60, demand), true);
  assert.equal(next(grown, [], 100), undefined);
});

test('a copy equals the table after each sync, however many patches it has missed', async () => {
  const name = fc.constantFrom('a', 'b', 'c');
  const record = (whole) => ({ name: whole, type: 'TXT', ttl: 0, value: 'text' });
  const patch = fc.oneof(
    fc.tuple(name, fc.array(fc.ipV4(), { maxLength: 2 })).map(([own, addresses]) => tableOf({ [own]: addresses })),
    name.map((own) => ({ removed: [own] })),
    fc.tuple(name, fc.boolean()).map(([own, has]) => ({ statics: [{ name: own, records: has ? [record(own)] : [] }] })),
    fc.array(name).map((all) => ({ nameServers: all.map((hostname) => ({ zone: 'z', hostname, address: '::1' })) })),
  );
  const step = fc.record({
    patch,
    times: fc.constantFrom(1, 1, 1, MOST_PATCHES),
    isRead: fc.boolean(),
    syncs: fc.boolean(),
  });
  const sorted = (table) =>
    Object.entries(tableSchema.parse(table.whole())).map(([key, list]) => [
      key,
      Array.isArray(list) ? list.map((each) => JSON.stringify(each)).sort() : list,
    ]);
  const property = fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
    const [table, feed, copy, server] = [new AmendedTable(), new Feed(FEED), new TableCopy(), new AmendedTable()];
    let position = 0;
    for (const { patch, times, isRead, syncs } of steps) {
      for (let done = 0; done < times; done++) {
        const whole = { names: [], records: [], removed: [], ...patch, serial: feed.position };
        table.amend(whole);
        feed.add(whole, isRead);
      }
      if (!syncs) continue;
      const patches = feed.since(position);
      const whole = patches ? undefined : tableSchema.parse(table.whole());
      for (const change of copy.take({ table: whole, patches: patches ?? [], tentative: false })) server.amend(change);
      position = feed.position;
      for (const each of [copy, server]) assert.deepEqual(sorted(each), sorted(table));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a tentative table that would blank a name is kept back until it has the name', () => {
  const copy = new TableCopy(tableOf({ web: ['192.0.2.1'] }));
  assert.deepEqual(copy.take({ table: tableOf({ web: [] }), patches: [], tentative: true }), []);
  assert.equal(copy.whole().records[0].address, '192.0.2.1');
  copy.take({ patches: [{ ...tableOf({ web: ['192.0.2.2'] }), removed: [] }], tentative: true });
  assert.deepEqual([copy.isWithheld, copy.whole().records[0].address], [false, '192.0.2.2']);
});

test('a message of another format or shape is refused with a remedy', async () => {
  const read = (message) => () => readMessage(syncRequestSchema, message, 'It');
  const listener = { zone: 'edge.test', address: '::1', port: 53, ttl: 2 ** 32 };
  assert.throws(read(request('a', { listeners: [listener] })), /ttl/);
  assert.throws(read(request('a', { format: 2 })), /It speaks format 2, not 1/);
  await fc.assert(
    fc.property(fc.jsonValue(), (message) => assert.throws(read(message), { kind: 'invalid' })),
    { seed: 1 },
  );
});

test('the time in which the orchestrator was stalled is nobody’s silence', () => {
  const times = [0, 1000, 61_000, 61_200];
  const now = attentionClock(1500, () => times.shift());
  assert.deepEqual([now(), now(), now()], [1000, 2500, 2700]);
});
