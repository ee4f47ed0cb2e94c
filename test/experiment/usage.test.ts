import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InstanceSweep } from '../../agent/controls/sampler.ts';
import { UsageMonitor } from '../../evaluation/experiment/run/usage.ts';
import { until } from '../support/until.ts';

const never = new AbortController().signal;

/** Makes the pauses between polls pass at once. */
function skipPauses(t) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const ticking = setInterval(() => t.mock.timers.runAll(), 1);
  t.after(() => clearInterval(ticking));
}

test('a sample never holds a part of a sweep', async () => {
  const sizes = new Set();
  const driver = {
    async consumption() {
      sizes.add(Object.keys(sweep.take()).length);
      return { cpuSeconds: 0, memory: 1 };
    },
  };
  const sweep = new InstanceSweep(() => [...'abc'].map((id) => ({ record: { id, stage: 'ready' }, driver })));
  const taken = await until('a sweep has figures', async () => {
    await sweep.runIfDue(never);
    return Object.keys(sweep.take()).join('');
  });
  assert.deepEqual([taken, [...sizes]], ['abc', [0]]);
});

test('the memory of many instances waits for a reading of them all', async (t) => {
  skipPauses(t);
  const one = { cpu: 0, memory: 5e6 };
  const coming = [{}, {}, { 'mine-1': one, other: one }, {}, { 'mine-1': one, 'mine-2': one }];
  const client = {
    async hostSamples() {
      const now = Date.now();
      return { now, samples: [{ time: now + 1, cpu: 0, memory: 0, instances: coming.shift() ?? {} }] };
    },
  };
  const reading = await new UsageMonitor(client, 'mine', ['a'], 1).ofAll(2, 0, never);
  assert.equal(reading.serviceMemory, 10);
});

/** The times at which an instance is read, on a clock that ticks every 100 ms. */
async function sweepTimes(costOf, untilMs) {
  let now = 0;
  const times = [];
  const driver = {
    async consumption() {
      now += costOf(times.push(now));
      return { cpuSeconds: 0, memory: 1 };
    },
  };
  const sweep = new InstanceSweep(
    () => [{ record: { id: 'a', stage: 'ready' }, driver }],
    () => now,
  );
  for (; now < untilMs; now += 100 - (now % 100)) await sweep.runIfDue(never);
  return times;
}

test('one slow sweep brings no long rest, and slow sweeps do', async () => {
  assert.deepEqual(await sweepTimes((nth) => (nth === 1 ? 250 : 1), 600), [0, 300, 400, 500]);
  assert.deepEqual(await sweepTimes((nth) => (nth === 3 ? 250 : 1), 700), [0, 100, 200, 500, 600]);
  assert.deepEqual(await sweepTimes(() => 50, 4000), [0, 100, 1600, 3100]);
});

/** The service's CPU over the first 4 s, from a host that gives these, one every 3 s, and then none. */
async function serviceCpuFrom(cpus) {
  const began = Date.now();
  let asked = 0;
  const client = {
    async hostSamples() {
      const cpu = cpus[asked - 1];
      const instances = cpu === undefined ? {} : { 'mine-1': { cpu, memory: 0 } };
      return { now: Date.now(), samples: [{ time: began + 3000 * asked++, cpu: 0, memory: 0, instances }] };
    },
  };
  const readings = await new UsageMonitor(client, 'mine', ['a'], 3).ofService(began, never, began + 4000);
  return readings.map(({ serviceCpu }) => serviceCpu);
}

test('the service’s CPU waits for the reading that covers the load’s end, unless none comes', async (t) => {
  skipPauses(t);
  assert.deepEqual(await serviceCpuFrom([0.1, 0.2, 0.3]), [10, 20]);
  assert.deepEqual(await serviceCpuFrom([0.1, undefined, undefined, 0.2, 0.3]), [10, 20]);
  assert.deepEqual(await serviceCpuFrom([undefined, undefined, undefined, 0.2]), [20]);
  assert.deepEqual(await serviceCpuFrom([]), []);
});
