import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { inUnitOf } from '../../fleet/control/rollout/begin.ts';
import { CpuLog, WARM_UP_MS } from '../../fleet/demand/cpu.ts';
import { createEma } from '../../lib/forecast/ema.ts';
import { parseService } from '../../lib/model/service.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import { SeriesStore } from '../../nodes/common/predictor-node.ts';
import { openFleet } from '../support/fleet.ts';
import { scratchDir } from '../support/scratch.ts';

const WEB = { service: 'web', site: 'default' };
const serviceWith = (changes, build = {}) =>
  parseService({
    name: 'web',
    port: 8080,
    capacity: '0.6 cpu',
    builds: { main: { runtime: 'process', command: ['true'], ...build } },
    ...changes,
  });
const limited = (capacity) =>
  serviceWith({ capacity, builds: { main: { runtime: 'docker', image: 'web:1', resources: { cpus: 0.5 } } } });

/** One host, whose agent reports every 2 s. */
function hostOf(service, count, cpus = 64) {
  const instances = [];
  const log = new CpuLog({ service: () => service, instancesOn: () => instances });
  const add = () => instances.push({ id: String(instances.length), service: 'web', build: 'main', state: 'ready' });
  while (instances.length < count) add();
  let now = 0;
  return {
    instances,
    start() {
      add();
      log.instanceChanged({ ...instances.at(-1), state: 'starting' }, instances.at(-1), now);
    },
    /** Each report is the cores that each instance used. */
    interval(...reports) {
      for (const uses of reports) {
        now += 2000;
        const read = uses.flatMap((cpu, id) => (cpu === undefined ? [] : [[id, { cpu }]]));
        const host = { cpu: read.reduce((sum, [, { cpu }]) => sum + cpu, 0) };
        log.report('a', cpus, { host, instances: Object.fromEntries(read) }, now);
      }
      if (reports.length === 0) now += 4000;
      return log.take(now).get('web');
    },
  };
}

test('a capacity in CPU is refused beside a count, at the limit, or when it is nothing', () => {
  assert.throws(() => serviceWith({}, { capacity: '200/s' }), /main\.capacity must be in the unit of the service/);
  assert.throws(() => serviceWith({ capacity: 20 }, { capacity: '1 cpu' }), /a count or a rate/);
  assert.throws(() => limited('0.5 cpu'), /capacity must be below the 0.5 cpu/);
  for (const capacity of ['0 cpu', '0.0001 cpu', '-1 cpu', 'cpu', '60%'])
    assert.throws(() => serviceWith({ capacity }), /CPU such as 0.6 cpu/);
});

test('demand is the mean use of the ready instances, in millicores', () => {
  const host = hostOf(serviceWith({}), 3);
  host.instances[2].state = 'draining';
  assert.deepEqual(host.interval([0.2, 0.4, 1], [0.4, 0.6, 1]), { demand: 800, missed: false });
  assert.equal(host.interval([0.1, 0.1, 1]).demand, 800, 'one that drains keeps it up, but does not raise it');
});

test('a missing reading, or a host that has stopped sending them, makes it a lower bound', () => {
  const host = hostOf(serviceWith({}), 2);
  assert.deepEqual(host.interval([0.5, undefined]), { demand: 500, missed: true });
  host.interval([0.5, 0.5]);
  assert.deepEqual([host.interval(), host.interval().missed], [{ demand: 1000, missed: false }, true]);
});

test('instances at their limit, or that fill their host, ask for more', () => {
  assert.equal(instancesFor(hostOf(limited('0.49 cpu'), 4).interval([0.48, 0.48, 0.48, 0.48]).demand, 490), 5);
  assert.equal(instancesFor(hostOf(serviceWith({}), 4, 2).interval([0.5, 0.5, 0.5, 0.5]).demand, 600), 5);
});

test('whatever new instances burn as they start, a service grows no further than its load needs', async () => {
  const cores = (max) => fc.double({ min: 0.1, max, noNaN: true });
  const property = fc.asyncProperty(cores(5), cores(4), async (load, burn) => {
    const host = hostOf(serviceWith({}), 1);
    const ages = [WARM_UP_MS];
    for (let round = 0; round < 60; round++) {
      const uses = ages.map((age) => Math.min(load / ages.length, 1) + (age < WARM_UP_MS ? burn : 0));
      const needed = instancesFor(host.interval(uses).demand, 600);
      for (const at of ages.keys()) ages[at] += 2000;
      while (ages.length < needed && ages.push(0)) host.start();
    }
    assert.equal(ages.length, instancesFor(Math.round(load * 1000), 600));
  });
  await fc.assert(property, { seed: 10, numRuns: 100 });
});

test('the old side of a rollout takes the new side’s unit', () => {
  const base = { service: serviceWith({ capacity: 20 }, { capacity: 40 }), revision: 1 };
  const { service } = inUnitOf(serviceWith({}), { ...base, rollout: { base } }).rollout.base;
  assert.deepEqual([service.capacity, service.builds.main.capacity], ['0.6 cpu', undefined]);
});

test('history in another unit trains no predictor and is on no chart, until the unit changes back', async (t) => {
  const fleet = openFleet(scratchDir());
  t.after(() => fleet.close());
  const { history, cycles } = fleet.store;
  const changes = [];
  fleet.subscribe(({ type, change }) => type === 'service' && changes.push(change));
  const stored = new SeriesStore(fleet.store, 'node', createEma(3));
  // Within the retention.
  const start = Math.floor(Date.now() / 30_000) * 30_000 - 600_000;
  const restored = () => stored.restore('web', { value: 0, time: start + 90_000 });
  const charted = () => cycles.steps(WEB, { from: start, to: start + 90_000 }, 30_000).map(({ demand }) => demand);

  await fleet.apply(serviceWith({ capacity: 20 }));
  history.addSample({ ...WEB, time: start, interval: 30, demand: 9000 });
  stored.save('web', await restored());
  fleet.store.commit();
  await fleet.apply(serviceWith({}));
  assert.deepEqual([changes, (await restored()).started, charted()], [['applied', 'unit', 'applied'], false, []]);
  history.addSample({ ...WEB, time: start + 30_000, interval: 30, demand: 1340 });
  assert.deepEqual(charted(), [1340]);
  const { decision } = decide(undefined, { payload: 1339.2 }, fleet.scaling.input('web'), {}, 0);
  assert.match(decision.reason, /^Forecast 1340 millicores needs 3 at 600 each/);

  await fleet.apply(serviceWith({ capacity: 20 }));
  assert.deepEqual([(await restored()).lastTime, charted()], [start, [9000]]);
});

test('a seed of CPU is averaged over an interval, not added up', async (t) => {
  const fleet = openFleet(scratchDir());
  t.after(() => fleet.close());
  await fleet.apply(serviceWith({}));
  await fleet.seed('web', { interval: 10, demand: [300, 600, 900] });
  assert.deepEqual(
    fleet.store.history.samples(WEB, 9).flatMap(({ demand }) => demand ?? []),
    [600],
  );
});
