import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as fc from 'fast-check';
import { ErrorRates } from '../../fleet/control/rollout/error-rate.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { settled, startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { containerService, virtualBench } from '../support/virtual-bench.ts';

const QUICK = { stepTime: 0.1 };

async function serve(t, service, prepare = (_fleet) => undefined) {
  const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
  await prepare(bench.fleet);
  return serveOn(bench, service);
}

async function serveReal(t, service) {
  const bench = await startBench(t, { ttl: 0 });
  return serveOn(Object.assign(bench, { until, settled: (count) => settled(bench.fleet, count) }), service);
}

async function serveOn(bench, service) {
  bench.fleet.interval = 86_400;
  await bench.fleet.apply(service);
  await bench.settled(service.replicas.min);
  const reaches = (state) =>
    bench.until(`it is ${state}`, () => bench.status().rollout?.state === state && bench.status().rollout);
  return Object.assign(bench, { reaches });
}

describe('with real processes', () => {
  test('a service that stops first never has an instance too many, through a release and a rollback', async (t) => {
    const service = (changes) =>
      guestService({ replicas: { min: 2 }, rollout: { order: 'stop-first', ...QUICK }, ...changes });
    const { fleet, reaches } = await serveReal(t, service());
    const counts = new Set();
    const ready = new Set();
    fleet.subscribe(() => {
      counts.add(fleet.instances.ofService('web').length);
      ready.add(fleet.instances.ofService('web').filter(({ state }) => state === 'ready').length);
    });

    await fleet.apply(service({ env: { GREETING: 'new' } }));
    await reaches('done');
    assert.deepEqual(
      (await settled(fleet, 2)).map(({ revision }) => revision),
      [2, 2],
    );
    await fleet.apply(service({ builds: { main: { runtime: 'process', command: ['false'] } } }));
    await reaches('rolled-back');
    assert.deepEqual(
      (await settled(fleet, 2)).map(({ revision }) => revision),
      [2, 2],
    );
    assert.deepEqual([Math.max(...counts), Math.min(...ready)], [2, 1]);
  });
});

describe('on simulated hosts', () => {
  test('going back to the release before takes no steps, and going on to the bad one again does', async (t) => {
    const service = (greeting, rollout) => containerService({ env: { GREETING: greeting }, rollout });
    const bench = await serve(t, service('good'));
    const { fleet, reaches, status } = bench;
    await fleet.apply(service('bad', QUICK));
    await reaches('done');
    await bench.settled(1);

    await fleet.apply(service('good', { stepTime: 3600 }));
    assert.match((await reaches('done')).reason, /took no steps/);
    await bench.settled(1);
    await fleet.apply(service('bad', { stepTime: 3600 }));
    await bench.until('it stands at its first step', () => status().rollout.share === 0.1);
  });

  test('after a bad secret’s rollback, instances start with the value that worked, which is kept no longer than that', async (t) => {
    const service = containerService({ env: { FLAW: { secret: 'key' } }, rollout: QUICK });
    const set = (value) => bench.fleet.secrets.set('key', Buffer.from(value), 0);
    const bench = await serve(t, service, (fleet) => fleet.secrets.set('key', Buffer.from('good-value'), 0));
    await set('exits at once');
    await bench.reaches('rolled-back');
    await bench.restart();
    bench.propose(2);
    const ids = (await bench.settled(2)).map(({ id }) => id);

    await set('good-value');
    await bench.reaches('done');
    assert.deepEqual(
      (await bench.settled(2)).map(({ id }) => id),
      ids,
      'setting it back restarts nothing',
    );
    await set('better-value');
    await bench.reaches('done');
    await bench.until(
      'no other value is kept',
      () => bench.fleet.store.catalogue.secrets.get('key').earlier === undefined,
    );
  });

  test('an HTTP service that has the tcp probe keeps it until its next release', async (t) => {
    const service = (changes) => containerService({ protocol: 'http', health: undefined, ...changes });
    const { fleet } = await serve(t, service({ health: 'tcp' }));
    const probe = () => (specsOf(fleet.service('web'))[0].httpProbe ? 'http' : 'tcp');
    assert.deepEqual([(await fleet.apply(service())).changed, probe()], [false, 'tcp']);
    assert.deepEqual([(await fleet.apply(service({ capacity: 30 }))).changed, probe()], [true, 'tcp']);
    assert.equal(fleet.service('web').rollout, undefined);
    await fleet.apply(service({ env: { GREETING: 'new' } }));
    assert.equal(probe(), 'http');
    await fleet.apply(service());
    assert.equal(probe(), 'tcp', 'giving up on a release returns to the one that runs');
  });
});

/** Whether a minute of clients, looked at each second, would roll the release back. */
function rollsBack(random, { before, old, next, perSecond }) {
  const rates = new ErrorRates();
  const totals = { old: { requests: 0, errors: 0 }, next: { requests: 0, errors: 0 } };
  const send = (side, count, share) => {
    for (let sent = 0; sent < count; sent++) totals[side].errors += Number(random() < share);
    totals[side].requests += count;
    rates.observe(side, side === 'next', { ...totals[side] });
  };
  send('old', 100 * perSecond, before);
  return Array.from({ length: 60 }).some(() => {
    send('old', perSecond, old);
    send('next', perSecond, next);
    return rates.regression() !== undefined;
  });
}

test('a release is rolled back for clearly more errors, and rarely by chance', async () => {
  const draws = await fc.sample(fc.noBias(fc.nat(9999)), { seed: 5, numRuns: 100_003 });
  let at = 0;
  const random = () => draws[at++ % draws.length] / 10_000;
  const times = (shares) =>
    Array.from({ length: 100 }).filter(() => rollsBack(random, { perSecond: 5, ...shares })).length;

  assert.equal(times({ before: 0, old: 0, next: 1 }), 100);
  assert.equal(times({ before: 0.01, old: 0.01, next: 0.2 }), 100);
  for (const share of [0, 0.01, 0.1, 0.5])
    assert.ok(times({ before: share, old: share, next: share }) <= 2, `at ${share}`);
  assert.equal(times({ before: 0, old: 1, next: 1 }), 0, 'a fault that both sides meet is not the release’s');
});
