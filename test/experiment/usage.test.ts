import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InstanceSweep } from '../../agent/sampling/instance-sweep.ts';
import { UsageWatch } from '../../experiment/run/usage.ts';
import { until } from '../support/until.ts';

const never = new AbortController().signal;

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

test('the memory of many instances waits for a reading of them all', async () => {
  const one = { cpu: 0, memory: 5e6 };
  const coming = [{}, {}, { 'mine-1': one, other: one }, {}, { 'mine-1': one, 'mine-2': one }];
  const client = {
    async hostSamples() {
      const now = Date.now();
      return { now, samples: [{ time: now + 1, cpu: 0, memory: 0, instances: coming.shift() ?? {} }] };
    },
  };
  const reading = await new UsageWatch(client, 'mine', ['a'], 1).ofAll(2, 0, never);
  assert.equal(reading.serviceMemory, 10);
});
