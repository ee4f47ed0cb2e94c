import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { mayDial, waitAfterFailures } from '../../fleet/hosts/ssh-login.ts';

/** `ufw limit`: every connection is stamped, and the sixth stamp in 30 s is refused and stamped again. */
function firewall(stamps = []) {
  return (now) => {
    stamps.push(now);
    const isRefused = stamps.filter((time) => now - time <= 30_000).length >= 6;
    if (isRefused) stamps.push(now);
    return !isRefused;
  };
}

/** A link that wants a connection at every tick. `dial` says whether the login worked. */
function dialler(dial) {
  const dials = [];
  let failure = { count: 0, time: 0 };
  return (now, isByOwner = false) => {
    if (!isByOwner && now - failure.time < waitAfterFailures(failure.count)) return undefined;
    if (!mayDial(dials, isByOwner, now)) return undefined;
    dials.push({ time: now, isByOwner });
    const worked = dial(now, isByOwner);
    failure = { count: worked ? 0 : failure.count + 1, time: now };
    return worked;
  };
}

test('however logins fail or drop, no dial is refused, and the owner has two connections at any moment', () => {
  const property = fc.property(
    fc.array(fc.boolean(), { maxLength: 30 }),
    fc.integer({ min: 100, max: 3000 }),
    (works, tick) => {
      const stamps = [];
      const admits = firewall(stamps);
      const tryDial = dialler((now) => {
        assert.ok(admits(now));
        return works.pop() ?? false;
      });
      for (let now = 0; now < 200_000; now += tick) {
        tryDial(now);
        const owner = firewall([...stamps]);
        assert.ok(owner(now) && owner(now));
      }
    },
  );
  fc.assert(property, { seed: 15, numRuns: 50 });
});

test('a script that adds host after host behind one jump host is never refused', () => {
  const property = fc.property(fc.array(fc.integer({ min: 0, max: 20_000 }), { minLength: 8 }), (installs) => {
    const admits = firewall();
    const tryDial = dialler(admits);
    let now = 0;
    for (const install of installs) {
      assert.ok(admits(now), 'the user’s login');
      now += install;
      for (let worked = tryDial(now, true); worked !== true; worked = tryDial(now, true)) {
        assert.equal(worked, undefined, 'the orchestrator’s login');
        now += 2000;
      }
    }
  });
  fc.assert(property, { seed: 15 });
});

test('a lock-out ends within a minute, and for two orchestrators behind one address within three', () => {
  const property = fc.property(fc.integer({ min: 0, max: 60 }), fc.constantFrom(1, 2), (offset, count) => {
    const lockedUntil = 60_000;
    const admits = firewall();
    const waiting = new Set(
      Array.from({ length: count }, (_, i) => ({ from: i * offset * 1000, try: dialler(admits) })),
    );
    for (let now = 0; waiting.size > 0; now += 1000) {
      // Something else, such as an older orchestrator, keeps dialling at first.
      if (now < lockedUntil) for (let i = 0; i < 6; i++) admits(now);
      for (const each of waiting) if (now >= each.from && each.try(now)) waiting.delete(each);
      assert.ok(now < lockedUntil + (count === 1 ? 60_000 : 180_000));
    }
  });
  fc.assert(property, { seed: 15, numRuns: 30 });
});
