import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parseHoldRequest } from '../../lib/model/hold.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { containerService, virtualBench } from '../support/virtual-bench.ts';

async function withService(t, replicas) {
  const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
  const events = [];
  bench.fleet.subscribe((event) => events.push(event));
  await bench.fleet.apply(containerService({ capacity: 20, replicas }));
  return { bench, events };
}

function forecast({ fleet }, payload) {
  const situation = { ...fleet.scaling.input('web'), demand: 90 };
  return fleet.setTarget(decide(undefined, { payload }, situation, {}, fleet.clock.now()).decision);
}

describe('a held service of real processes', () => {
  test('is not woken at 0 until it is resumed', async (t) => {
    const bench = await startBench(t, { ttl: 0 });
    const events = [];
    bench.fleet.subscribe((event) => events.push(event));
    await bench.fleet.apply(guestService({ replicas: { min: 0, idle: 600 } }));
    await bench.fleet.scaling.hold('web', { kind: 'paused' });
    assert.deepEqual(await bench.lookUp(), []);
    assert.deepEqual([bench.status().desired, bench.status().asleep], [0, false]);
    assert.equal(events.filter(({ type }) => type === 'wake').length, 0);
    await bench.fleet.scaling.resume('web');
    assert.equal((await bench.lookUp()).length, 1);
  });
});

describe('a held service', () => {
  test('keeps its pin against the flow and through a restart, and still records forecasts', async (t) => {
    const { bench } = await withService(t, { min: 1, max: 10 });
    const { hold } = await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 2 });
    await bench.settled(2);
    const taken = await forecast(bench, 100);
    assert.deepEqual([taken.demand, taken.forecast, taken.before, taken.after], [90, 100, 2, 2]);
    assert.equal(taken.reason, 'Held: pinned at 2. Automatic scaling would choose 5. Forecast 100 needs 5 at 20 each.');

    await bench.restart();
    assert.deepEqual([bench.status().hold, bench.status().decision], [hold, taken]);
    assert.equal((await forecast(bench, 60)).after, 2);
    await assert.rejects(() => bench.fleet.scale('web', 4, 'Asked.'), /is pinned at 2/);

    assert.deepEqual(await bench.fleet.scaling.resume('web'), { service: 'web', desired: 2, hold: undefined });
    await bench.restart();
    assert.equal((await forecast(bench, 60)).after, 3);
    await bench.settled(3);
  });

  test('pauses at the count that it has, and a repeat records nothing', async (t) => {
    const { bench, events } = await withService(t, { min: 1, max: 10 });
    bench.propose(3);
    const { hold } = await bench.fleet.scaling.hold('web', { kind: 'paused' });
    assert.deepEqual((await bench.fleet.scaling.hold('web', { kind: 'paused' })).hold, hold);
    assert.equal(events.filter(({ type }) => type === 'decision').length, 2);
    assert.deepEqual([hold.kind, hold.count, (await forecast(bench, 0)).after], ['paused', 3, 3]);
  });

  test('stays within its limits, and is forgotten with the service', async (t) => {
    const { bench } = await withService(t, { min: 1, max: 3 });
    const { fleet } = bench;
    for (const count of [0, 4])
      await assert.rejects(() => fleet.scaling.hold('web', { kind: 'pinned', count }), /from 1 to 3/);
    assert.equal(bench.status().hold, undefined);
    await fleet.scaling.hold('web', { kind: 'pinned', count: 3 });
    await fleet.apply(containerService({ replicas: { min: 1, max: 2 } }));
    assert.deepEqual([(await forecast(bench, 0)).after, bench.status().hold.count], [2, 2]);
    await fleet.apply(containerService({ replicas: { min: 1, max: 5 } }));
    assert.equal(bench.status().desired, 3);
    await fleet.deleteService('web');
    await fleet.apply(containerService());
    assert.equal(bench.status().hold, undefined);
  });

  test('is not stopped when unused until it is resumed', async (t) => {
    const { bench } = await withService(t, { min: 0, idle: 1 });
    await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 1 });
    await bench.settled(1);
    for (const later of [60_000, 120_000]) bench.fleet.scaleToZero.check(bench.fleet.clock.monotonic() + later);
    assert.equal(bench.status().desired, 1);
    await bench.fleet.scaling.resume('web');
    await bench.until('it sleeps', () => bench.status().asleep);
  });
});

test('a hold that is not quite one is refused, not taken for a pause', () => {
  for (const body of [
    {},
    { count: 3 },
    { kind: 'pinned' },
    { kind: 'paused', count: 3 },
    { kind: 'pinned', count: -1 },
  ])
    assert.throws(() => parseHoldRequest(body), /The hold/);
});
