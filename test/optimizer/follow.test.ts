import assert from 'node:assert/strict';
import { test } from 'node:test';
import { learningScaler } from '../../evaluation/backtest/requests/learning.ts';
import { playRequests } from '../../evaluation/backtest/requests/simulation.ts';
import { seeded } from '../support/random.ts';

const MINUTE = 60_000;
const SEEDS = Array.from({ length: 5 }, (_, at) => 123_456_789 + at * 987_654);

/** `rate` gives arrivals a second, and `work` a request's mean milliseconds, at a time. Both are random around that. */
function arrivals(seed, until, rate, work) {
  const random = seeded(seed);
  const times = [];
  for (let time = 0; time < until; time += (-1000 * Math.log(random())) / rate(time)) times.push(time);
  return {
    times: Float64Array.from(times),
    work: Float64Array.from(times, (time) => -work(time) * Math.log(random())),
  };
}

function play(requests, until, { responseMs = undefined, ...host } = {}) {
  const conditions = { concurrency: 1, startMs: 200, stopMs: 500, max: 30, scoredFrom: MINUTE, until, ...host };
  const scaler = learningScaler({ ...conditions, responseMs }, {});
  const ceilings = new Set();
  const { waits, counts, starts } = playRequests(requests, conditions, {
    ...scaler,
    next(...seen) {
      ceilings.add(scaler.meter.learned.ceiling);
      return scaler.next(...seen);
    },
  });
  ceilings.delete(undefined);
  return {
    counts,
    starts,
    ceilings: [...ceilings],
    learned: scaler.meter.learned,
    peak: Math.max(...counts.flatMap(([time, count]) => (time < until ? count : []))),
    shareOver: (ms) => waits.filter((wait) => wait > ms).length / waits.length,
  };
}

function eachSeed(name, body) {
  test(name, () => {
    for (const seed of SEEDS) body(seed, (what) => `seed ${seed}: ${JSON.stringify(what)}`);
  });
}

eachSeed('a light load stays on one instance', (seed, say) => {
  const { counts } = play(
    arrivals(
      seed,
      10 * MINUTE,
      () => 20,
      () => 3,
    ),
    10 * MINUTE,
  );
  assert.deepEqual(counts, [[0, 1]], say(counts));
});

eachSeed(
  'a program that takes any number of slow requests at once is tried on a few instances, and then left on one',
  (seed, say) => {
    const until = 20 * MINUTE;
    const { counts, peak } = play(
      arrivals(
        seed,
        until,
        () => 20,
        () => 3000,
      ),
      until,
      { concurrency: Infinity },
    );
    assert.ok(
      peak <= 8 && counts.findLast(([time]) => time < 5 * MINUTE)[1] === 1 && counts.at(-1)[0] < 5 * MINUTE,
      say(counts),
    );
  },
);

eachSeed('the concurrency and the rate of an instance are learned', (seed, say) => {
  for (const [concurrency, workMs] of [
    [1, 2000],
    [4, 2000],
    [1, 50],
    [8, 100],
  ]) {
    const rate = (1000 * concurrency) / workMs;
    const until = (workMs > 1000 ? 60 : 5) * MINUTE;
    const requests = arrivals(
      seed,
      until,
      (time) => rate * (0.5 + (4 * time) / until),
      () => workMs,
    );
    const { learned, shareOver, peak } = play(requests, until, { concurrency, scoredFrom: until / 2 });
    const found = say({ concurrency, workMs, learned, late: shareOver(1000), peak });
    assert.ok(learned.rate > 0.65 * rate && learned.rate < 1.35 * rate, found);
    assert.ok(shareOver(1000) < 0.03 && peak <= 16, found);
  }
});

test('batches that five instances serve in a second get at most eight, and give them back', () => {
  for (const everyMs of [3300, 10_170, 30_450]) {
    for (const startMs of [100, 500, 1000, 3000]) {
      const times = Float64Array.from({ length: 1200 }, (_, at) => everyMs * Math.ceil((at + 1) / 100));
      const [requests, end] = [{ times, work: times.map(() => 50) }, 12 * everyMs];
      const { counts, peak, learned } = play(requests, end + 2 * MINUTE, { startMs });
      const found = JSON.stringify({ everyMs, startMs, counts, learned });
      assert.ok(peak >= (startMs > 1000 ? 2 : 4) && peak <= 8, found);
      assert.ok(Math.abs(learned.rate - 20) < 3, found);
      assert.equal(counts.findLast(([time]) => time < end + 1.5 * MINUTE)[1], 1, found);
    }
  }
});

eachSeed('a steady load changes the count at most once in five minutes', (seed, say) => {
  for (const [rate, workMs] of [
    [50, 50],
    [70, 50],
    [88, 50],
    [300, 10],
    [400, 20],
    [170, 5],
  ]) {
    const { counts } = play(
      arrivals(
        seed,
        12 * MINUTE,
        () => rate,
        () => workMs,
      ),
      12 * MINUTE,
    );
    assert.ok(counts.filter(([time]) => time > 2 * MINUTE).length <= 2, say({ rate, workMs, counts }));
  }
});

eachSeed('a database that cannot keep up does not take the service to its maximum', (seed, say) => {
  for (const concurrency of [1, Infinity]) {
    const requests = arrivals(
      seed,
      4 * MINUTE,
      () => 20,
      (time) => (time < MINUTE ? 20 : 80),
    );
    const { peak, counts, ceilings } = play(requests, 4 * MINUTE, { concurrency, shared: 1, max: 10 });
    assert.ok(peak < 10, say({ concurrency, counts }));
    if (concurrency === 1) assert.ok(ceilings.length > 0, say(counts));
  }
});

eachSeed(
  'a database that answers more slowly adds no instances where requests do not wait for each other',
  (seed, say) => {
    for (const slowMs of [300, 2000]) {
      const requests = arrivals(
        seed,
        10 * MINUTE,
        () => 40,
        (time) => (time < 2 * MINUTE ? 50 : slowMs),
      );
      const { peak, counts } = play(requests, 10 * MINUTE, { concurrency: Infinity, max: 10 });
      assert.ok(peak < 10 && counts.at(-1)[1] === 1, say({ slowMs, counts }));
    }
  },
);

eachSeed('a stated response time buys the head-room to keep it', (seed, say) => {
  const requests = arrivals(
    seed,
    10 * MINUTE,
    () => 40,
    () => 100,
  );
  const [free, kept] = [undefined, 200].map((responseMs) => play(requests, 10 * MINUTE, { responseMs }).shareOver(100));
  assert.ok(kept < 0.025 && kept < free / 4, say({ free, kept }));
});

eachSeed('a slow start gets head-room, and a quick one is held to six starts a minute', (seed, say) => {
  const until = 40 * MINUTE;
  const requests = arrivals(
    seed,
    until,
    () => 2,
    () => 4000,
  );
  const [quick, slow] = [200, 30_000].map((startMs) => play(requests, until, { startMs, scoredFrom: 10 * MINUTE }));
  assert.ok(quick.shareOver(1000) < 0.01 && quick.starts <= 6 * 30, say([quick.shareOver(1000), quick.starts]));
  assert.ok(slow.shareOver(1000) < 0.02 && slow.starts <= 30, say([slow.shareOver(1000), slow.starts]));
});
