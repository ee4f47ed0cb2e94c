import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BurstWatch } from '../../fleet/demand/burst-watch.ts';
import { poisson, seeded } from '../support/random.ts';

const SLICE_MS = 100;

/**
 * Plays `arrivals(ms)`, the count in each slice, through one watch, with an agent that reports as a real one does.
 * Returns each burst, and raises the target for it if `obey` is set.
 */
function play(arrivals, { seconds, connect = true, lookUp = true, obey = false, ...changes }) {
  const input = {
    counting: 'larger',
    interval: 30,
    capacity: 1800,
    instances: 1,
    max: 100,
    connections: 0,
    ...changes,
  };
  const watch = new BurstWatch();
  const bursts = [];
  const agent = { opened: 0, spanMs: 0, hurriedUntil: 0 };
  for (let now = SLICE_MS; now <= seconds * 1000; now += SLICE_MS) {
    const count = arrivals(now);
    let isNew = lookUp && count > 0;
    if (isNew) watch.addLookups(count, now - SLICE_MS, now);
    agent.opened += connect ? count : 0;
    agent.spanMs += SLICE_MS;
    if (now % 1000 === 900 || now < agent.hurriedUntil) {
      isNew = watch.addConnections({ host: 'a', uncounted: false, ...agent }, 1) || isNew;
      Object.assign(agent, { opened: 0, spanMs: 0 });
    }
    const { demand, reportNow } = isNew ? watch.judge(input, now) : {};
    if (reportNow) agent.hurriedUntil = now + 2000;
    if (demand) bursts.push({ now, needed: Math.ceil(demand / input.capacity) });
    if (demand && obey) input.instances = bursts.at(-1).needed;
    if (now % (input.interval * 1000) === 0) watch.tick();
  }
  return bursts;
}

for (const counting of ['larger', 'lookups']) {
  test(`counting ${counting}, Poisson load that just fills the instances raises a false burst in under 1% of intervals`, () => {
    const intervals = 1000;
    for (const [capacity, instances, interval] of [
      [20, 1, 30],
      [20, 5, 3],
      [300, 1, 30],
      [1500, 1, 30],
      [1500, 3, 10],
    ]) {
      const random = seeded(capacity + instances);
      const mean = (capacity * instances * SLICE_MS) / (interval * 1000);
      const setting = { counting, capacity, instances, interval, connections: capacity * instances };
      const bursts = play(() => poisson(mean, random), { ...setting, seconds: intervals * interval });
      const raised = new Set(bursts.map(({ now }) => Math.ceil(now / (interval * 1000)))).size;
      assert.ok(raised < intervals / 100, `${raised} of ${intervals} at ${instances} of ${capacity}`);
    }
  });

  test(`counting ${counting}, a fivefold step is seen within 950 ms 19 times in 20, wherever in the interval it comes`, () => {
    const random = seeded(9);
    const runs = Array.from({ length: 200 }, (_, run) => {
      const step = 30_000 + run * 147;
      const mean = (now) => 5 + 20 * Math.min(Math.max((now - step) / SLICE_MS, 0), 1);
      const bursts = play((now) => poisson(mean(now), random), {
        counting,
        seconds: 70,
        obey: true,
        connections: 1500,
      });
      // 250 a second need five instances of 60.
      return { took: bursts.find(({ needed }) => needed >= 5)?.now - step, most: bursts.at(-1).needed };
    });
    assert.ok(runs.filter(({ took }) => took <= 950).length >= 190, runs.map(({ took }) => took).join());
    assert.ok(runs.every(({ most }) => most <= 8));
  });
}

test('a batch that comes at once is taken for what it is, not for a rate', () => {
  const batch = (now) => (now === 15_000 || now === 15_100 ? 50 : 0);
  assert.deepEqual(play(batch, { seconds: 30, capacity: 20, instances: 5 }), []);
  assert.equal(play(batch, { seconds: 30, capacity: 20, obey: true }).at(-1).needed, 5);
});

test('a flood of lookups that no connections follow adds one instance at most', () => {
  const bursts = play(() => 1000, { seconds: 90, connect: false, obey: true, connections: 1500 });
  assert.deepEqual(
    bursts.map(({ needed }) => needed),
    [2],
  );
});

test('behind a cache, connections alone raise the burst', () => {
  const [first] = play((now) => (now > 40_000 ? 25 : 5), { seconds: 50, lookUp: false });
  assert.ok(first.needed === 5 && first.now < 44_000, JSON.stringify(first));
});

test('a burst is not announced at the maximum, and is repeated only now and then to a flow that ignores it', () => {
  assert.deepEqual(
    play(() => 100, { seconds: 10, max: 1 }),
    [],
  );
  assert.equal(play(() => 100, { seconds: 10, counting: 'lookups' }).length, 2);
});

test('reports that arrive in a bunch after a stall are no burst', () => {
  const watch = new BurstWatch();
  const input = { counting: 'larger', interval: 30, capacity: 1800, instances: 2, max: 9, connections: 3000 };
  for (const host of 'ababababaaaabbbb') {
    watch.addConnections({ host, opened: 50, uncounted: false, spanMs: 1000 }, 2);
    assert.equal(watch.judge(input, 5000).demand, undefined);
  }
});
