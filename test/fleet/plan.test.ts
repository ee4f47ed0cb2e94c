import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { afterFailure, afterSuccess, NO_BACK_OFF, roomAfterFailures } from '../../fleet/back-off.ts';
import { candidateOf } from '../../fleet/candidates.ts';
import { specOn } from '../../fleet/instance-spec.ts';
import { plan } from '../../fleet/plan.ts';
import { guestSpec, hostNamed } from '../support/samples.ts';

const spec = guestSpec();
let serial = 0;
const instance = (host, state, changes) => ({
  ...spec,
  id: `web-${++serial}`,
  host,
  state,
  createdAt: serial,
  ...changes,
});

function planFor(target, instances, hosts = [hostNamed('a'), hostNamed('b')]) {
  const candidates = hosts.map((host) =>
    candidateOf(
      host,
      instances.filter((i) => i.host === host.name),
      spec,
      NO_BACK_OFF,
      0,
    ),
  );
  return plan({ target, specs: [spec], instances, hosts, candidates });
}

test('scale-up takes draining instances back before it boots any', () => {
  const draining = instance('a', 'draining');
  const { takeBack, deploy } = planFor({ count: 2 }, [draining, instance('a', 'draining', { phase: 'stopping' })]);
  assert.deepEqual({ takeBack, deploy }, { takeBack: [draining], deploy: ['b'] });
});

test('scale-down removes an instance that is still starting before one that serves', () => {
  const starting = instance('a', 'starting');
  assert.deepEqual(planFor({ count: 1 }, [starting, instance('a', 'ready')]).remove, [starting]);
});

test('an old release serves until its replacement is ready', () => {
  const old = instance('a', 'ready', { release: 'old' });
  assert.deepEqual(planFor({ count: 1 }, [old]), { deploy: ['b'], takeBack: [], remove: [], shortfall: undefined });
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'starting')]).remove, []);
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'ready')]).remove, [old]);
});

test('from any standing, plans reach the target and never take the ready count below it', async () => {
  const anyInstance = fc.tuple(
    fc.constantFrom('a', 'b', 'c'),
    fc.constantFrom('starting', 'ready', 'ready', 'draining', 'failed'),
    fc.constantFrom('one', 'one', 'old'),
  );
  const anyHost = fc.constantFrom({}, {}, { state: 'unreachable' }, { leaving: true });
  const anyTarget = fc.record({ count: fc.nat(8), core: fc.constantFrom(undefined, { host: 'b', count: 2 }) });
  const property = fc.property(
    fc.array(anyInstance, { maxLength: 10 }),
    anyHost,
    anyHost,
    anyTarget,
    (rows, b, c, target) => {
      const hosts = [hostNamed('a'), hostNamed('b', b), hostNamed('c', c)];
      const isReachable = ({ host }) => hosts.find(({ name }) => name === host).state === 'up';
      const readyIn = (all) => all.filter((i) => i.state === 'ready' && isReachable(i)).length;
      let instances = rows.map(([host, state, release]) => instance(host, state, { release }));
      for (let round = 0; round < 4; round++) {
        const { deploy, takeBack, remove } = planFor(target, instances, hosts);
        const kept = instances.filter((i) => !remove.includes(i));
        assert.ok(readyIn(kept) >= Math.min(readyIn(instances), target.count));
        instances = [...kept, ...deploy.map((host) => instance(host, 'starting'))]
          .filter((i) => i.state !== 'draining' || takeBack.includes(i))
          .map((i) => (i.state === 'failed' ? i : { ...i, state: 'ready' }));
      }
      const left = instances.filter(isReachable);
      assert.equal(left.length, target.count);
      assert.ok(
        left.every(
          (i) => i.state === 'ready' && i.release === 'one' && !hosts.find(({ name }) => name === i.host).leaving,
        ),
      );
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});

test('failed starts double the wait up to a minute, and then one instance is tried at a time', () => {
  let state = NO_BACK_OFF;
  const waits = Array.from({ length: 8 }, () => {
    const now = state.until;
    state = afterFailure(afterFailure(state, undefined, now), undefined, now);
    return (state.until - now) / 1000;
  });
  assert.deepEqual(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
  assert.deepEqual(
    [0, state.until].map((now) => roomAfterFailures(state, 0, now).room),
    [0, 1],
  );
  assert.equal(roomAfterFailures(afterSuccess(state), 0, 0).room, Infinity);
});

test('a lost instance costs no wait, unless many in a row die young', () => {
  const afterDeaths = (count, lived) =>
    Array.from({ length: count }).reduce((state) => afterFailure(state, lived, 0), NO_BACK_OFF);
  assert.deepEqual([afterDeaths(50, 60_000).until, afterDeaths(5, 100).until, afterDeaths(6, 100).until], [0, 0, 1000]);
});

test('with several builds in use, each host gets the first that it can run, if that fits', () => {
  const runtime = (name, architecture, changes) => ({ name, architecture, subnet: name, addresses: 9, ...changes });
  const domain = guestSpec({ build: 'domain', runtime: 'xen', architectures: ['amd64'], memory: 2 ** 30, cpus: 4 });
  const container = guestSpec({ build: 'container', runtime: 'docker', architectures: ['amd64', 'arm64'] });
  // Xen's domains draw on the whole machine, not on dom0's two CPUs and one gigabyte.
  const xen = runtime('xen', 'amd64', { hardware: { cpus: 8, memory: 3 * 2 ** 30 } });
  const outcome = (...runtimes) => {
    const host = hostNamed('a', { runtimes });
    const chosen = specOn(host, [domain, container]);
    const { room, limit } = candidateOf(host, [], chosen, NO_BACK_OFF, 0);
    return room > 0 ? [chosen.build, room] : limit;
  };
  assert.deepEqual(outcome(runtime('docker', 'amd64'), xen), ['domain', 3]);
  assert.deepEqual(outcome(runtime('docker', 'arm64'), runtime('xen', 'arm64')), ['container', 9]);
  assert.equal(outcome(runtime('xen', 'arm64')), 'is arm64, and the image is for amd64');
  assert.equal(outcome(runtime('xen', 'amd64')), 'has under 4 CPUs');
});
