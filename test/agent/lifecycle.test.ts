import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import {
  afterCommand,
  afterHealth,
  afterResult,
  chooseAddress,
  createRecord,
  isPaused,
  mayHaveClients,
  pastUseOf,
  reportOf,
} from '../../agent/lifecycle.ts';
import { isInPool } from '../../fleet/scheduler/service-state.ts';
import { expectedOf } from '../../fleet/state/instances.ts';
import { isActive } from '../../lib/model/instance.ts';
import { goneCommand, guestSpec, readyCommand } from '../support/samples.ts';

const STAGES = [
  'pulling',
  'booting',
  'probing',
  'ready',
  'draining',
  'pausing',
  'warm',
  'resuming',
  'stopping',
  'cleaning',
];
const command = fc.record({
  goal: fc.constantFrom('ready', 'warm', 'gone'),
  version: fc.nat(12),
  stopTimeout: fc.constantFrom(undefined, 0, 90),
});
const happening = fc.oneof(command, fc.record({ probed: fc.constantFrom('well', 'unwell', 'unwell') }), {
  weight: 3,
  arbitrary: fc.record({
    done: fc.constantFrom(true, true, true, false),
    isServing: fc.boolean(),
    from: fc.option(fc.constantFrom(...STAGES), { freq: 2 }),
  }),
});

function after(record, { goal, version, stopTimeout, probed, done, from, isServing }) {
  if (probed) return afterHealth(record, probed === 'well' ? undefined : 'no answer');
  if (goal) return afterCommand(record, { ...readyCommand(), ...goneCommand({ version, stopTimeout }), goal });
  return afterResult(record, { from: from ?? record.stage, done, isServing, took: 1, reason: 'It broke.' }, 1);
}

test('in any order of commands, probes and results, an instance keeps the rules of its life', async () => {
  const property = fc.property(fc.array(happening, { maxLength: 40, size: 'max' }), (happenings) => {
    let record = { ...createRecord('web-1', readyCommand(), 0), address: '10.0.0.2' };
    for (const event of happenings) {
      const next = after(record, event);
      if (event.goal) assert.deepEqual(after(next, event), next, 'a command is idempotent');
      if (event.version <= record.version) assert.equal(next, record, 'an old command is ignored');
      if (record.stage === 'gone') assert.equal(next.stage, 'gone', 'an ID that is gone never returns');
      if (record.reason) assert.equal(reportOf(next).state, 'failed', 'a failure is final');
      const hasAnswered =
        event.done && (record.stage === 'probing' || (record.stage === 'resuming' && event.isServing));
      if (next.stage === 'ready') assert.ok(record.stage === 'ready' || hasAnswered, 'only a probe makes it ready');
      if (/stopping|pausing/.test(next.stage) && next.readyAt && !next.reason)
        assert.match(record.stage, /draining|stopping|pausing|warm|resuming/, 'it drains first');
      if (event.probed) {
        assert.deepEqual(
          [next.stage, mayHaveClients(next)],
          [record.stage, mayHaveClients(record)],
          'it keeps clients',
        );
        assert.equal(isActive(reportOf(next)), isActive(reportOf(record)), 'nothing is started in its place');
      }
      const wasUnready = reportOf(record).state === 'unready';
      const isUnready = next.stage === 'ready' && (event.probed ? event.probed === 'unwell' : wasUnready);
      assert.equal(reportOf(next).state === 'unready', isUnready, 'only probes take it out of rotation and back');
      if (isUnready) assert.match(reportOf(next).reason, /no answer/);
      if (event.goal === 'gone' && event.version > record.version)
        assert.equal(next.stopTimeout, event.stopTimeout ?? record.stopTimeout);
      if (isPaused(next)) assert.ok(next.startedAt, 'only what has passed a probe is paused');
      if (isPaused(record) && !hasAnswered)
        assert.doesNotMatch(next.stage, /ready|draining/, 'it is resumed before it serves');
      if (event.goal && event.version > record.version) {
        const { state, phase, standby } = expectedOf({ reported: reportOf(record), pending: event });
        const report = reportOf(next);
        assert.equal(isActive({ state, standby }), isActive(report), 'the fleet foresees what a command does');
        assert.equal(isInPool({ state, phase, standby }), isInPool(report));
      }
      assert.equal(
        next.address === undefined,
        next.stage === 'gone' || next.stage === 'failed' || record.address === undefined,
        'the address is held until clean-up',
      );
      record = next;
    }
    for (const goal of /stopping|gone/.test(record.stage) || record.reason ? [] : ['warm', 'ready']) {
      let aimed = after(record, { goal, version: 98 });
      for (let step = 0; step < 4; step++) aimed = after(aimed, { done: true });
      assert.equal(aimed.stage, goal, 'every goal can be reached');
    }
    record = after(record, { goal: 'gone', version: 99 });
    for (let step = 0; step < 2; step++) record = after(record, { done: true });
    assert.equal(record.stage, 'gone', 'a remove always gets through');
  });
  await fc.assert(property, { seed: 6, numRuns: 1000 });
});

const subnet = { cidr: '10.0.0.0/29', addresses: ['10.0.0.2', '10.0.0.3'] };

test('an address that a resolver keeps for three times its TTL is not given to another service', () => {
  const ttl = 30;
  const uses = new Map([['10.0.0.2', pastUseOf({ spec: guestSpec(), ttl, readyAt: 0 }, 0)]]);
  const choose = (service, seconds, taken = ['10.0.0.3']) =>
    chooseAddress(subnet, new Set(taken), uses, service, seconds * 1000);
  assert.throws(() => choose('shop', 3 * ttl), /held because resolvers may still name it/);
  assert.equal(choose('web', 1), '10.0.0.2');
  assert.equal(choose('shop', 4 * ttl), '10.0.0.2');
  assert.equal(choose('shop', 4 * ttl, []), '10.0.0.3');
});

test('a spare network is preferred, but never breaks a quarantine or makes a subnet run out', () => {
  const addresses = ['a', 'b', 'c', 'd', 'e'];
  const use = fc.record({ service: fc.constantFrom('web', 'shop'), heldUntil: fc.integer({ min: 1, max: 20 }) });
  const uses = fc.array(fc.tuple(fc.constantFrom(...addresses), use)).map((pairs) => new Map(pairs));
  const holds = (taken, spares, past) => {
    const choose = () => chooseAddress({ cidr: 'net', addresses }, new Set(taken), past, 'web', 10, spares);
    const isBarred = (address) => past.get(address)?.service === 'shop' && past.get(address).heldUntil > 10;
    const allowed = addresses.filter((address) => !taken.includes(address) && !isBarred(address));
    if (allowed.length === 0) return assert.throws(choose, /Every address/);
    const ready = allowed.filter((address) => spares.includes(address));
    const best = ready.length > 0 ? ready : allowed;
    const freedAt = (address) => past.get(address)?.heldUntil ?? 0;
    assert.ok(best.includes(choose()));
    assert.equal(freedAt(choose()), Math.min(...best.map(freedAt)));
  };
  fc.assert(fc.property(fc.subarray(addresses), fc.subarray(addresses), uses, holds), { seed: 20, numRuns: 500 });
});

test('an address that was never in DNS is free at once', () => {
  assert.equal(pastUseOf({ spec: guestSpec(), ttl: 30 }, 0), undefined);
});
