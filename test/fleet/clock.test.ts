import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startTicking } from '../../fleet/demand/intervals.ts';
import { SYSTEM_CLOCK } from '../../lib/support/clock.ts';

function clockFrom(t, start, interval = 30) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const now = { wall: Date.parse(start), steady: 0 };
  const ticks = [];
  const clock = { ...SYSTEM_CLOCK, now: () => now.wall, monotonic: () => now.steady };
  t.after(startTicking(interval, clock, (tick) => ticks.push({ ...tick, at: now.steady / 1000 })));
  const pass = (seconds, stride = 1) => {
    for (let passed = 0; passed < seconds; passed += stride) {
      now.wall += stride * 1000;
      now.steady += stride * 1000;
      t.mock.timers.tick(stride * 1000);
    }
  };
  return { now, ticks, pass };
}

test('intervals start at multiples of their length, and the first, partial one is marked', (t) => {
  const { ticks, pass } = clockFrom(t, '2026-01-01T00:00:10Z');
  pass(50);
  assert.deepEqual(
    ticks.map(({ time, gapReason }) => [new Date(time).toISOString(), gapReason]),
    [
      ['2026-01-01T00:00:00.000Z', 'counting began part way through it'],
      ['2026-01-01T00:00:30.000Z', undefined],
    ],
  );
});

for (const [change, start] of [
  ['begins', '2026-03-29T00:00:00Z'],
  ['ends', '2026-10-25T00:00:00Z'],
]) {
  test(`ticks stay even, in UTC buckets, when daylight saving ${change}`, (t) => {
    process.env.TZ = 'Europe/Berlin';
    const { ticks, pass } = clockFrom(t, start, 600);
    pass(3 * 3600, 60);
    assert.notEqual(new Date(ticks[0].time).getTimezoneOffset(), new Date(ticks.at(-1).time).getTimezoneOffset());
    const expected = Array.from({ length: 18 }, (_, i) => ({
      time: Date.parse(start) + i * 600_000,
      interval: 600,
      at: (i + 1) * 600,
    }));
    assert.deepEqual(ticks, expected);
  });
}

for (const hours of [1, -1]) {
  test(`a clock step of ${hours} h costs one gap, with no burst of ticks and no pause`, (t) => {
    const { now, ticks, pass } = clockFrom(t, '2026-01-01T12:00:00Z');
    pass(40);
    now.wall += hours * 3_600_000;
    pass(80);
    assert.deepEqual(
      ticks.map(({ at, gapReason }) => [at, gapReason]),
      [
        [30, undefined],
        [60, 'the clock stepped'],
        [90, undefined],
        [120, undefined],
      ],
    );
    assert.equal(ticks.at(-1).time, Date.parse('2026-01-01T12:01:30Z') + hours * 3_600_000);
  });
}

test('a stall of ten intervals gives one tick, marked, rather than ten', (t) => {
  const { ticks, pass } = clockFrom(t, '2026-01-01T12:00:00Z');
  pass(300, 300);
  assert.deepEqual(
    ticks.map(({ gapReason }) => gapReason),
    ['the orchestrator was stalled at its end'],
  );
});
