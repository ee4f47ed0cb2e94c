import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { HostSampler, MOST_INSTANCE_READINGS, MOST_SAMPLES, SampleBuffer } from '../../agent/controls/sampler.ts';
import { cgroupOf, readCgroup } from '../../agent/drivers/docker/counters.ts';
import { parseXentop } from '../../agent/drivers/libvirt/xen.ts';
import { watchOwnMachine } from '../../agent/system/procfs.ts';
import { SAMPLING_LEASE_MS } from '../../lib/model/host-controls.ts';
import { until } from '../support/until.ts';

const samplerOf = (watchMachine) => new HostSampler({ watchMachine, supervisors: () => [] });

test('when its lease runs out the sampler stops, and lets go of its samples', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  let stopped;
  const sampler = samplerOf(async function* (_everyMs, stop) {
    stopped = stop;
    yield { cpu: 0.5, memory: 1, instances: {} };
  });
  t.after(() => sampler.close());
  sampler.renew({ everyMs: 100 });
  await new Promise(setImmediate);
  t.mock.timers.tick(SAMPLING_LEASE_MS - 1);
  assert.equal(sampler.renew({ everyMs: 100 }).samples.length, 1);
  t.mock.timers.tick(SAMPLING_LEASE_MS - 1);
  assert.equal(stopped.aborted, false);
  t.mock.timers.tick(1);
  assert.equal(stopped.aborted, true);
  assert.deepEqual(sampler.renew({ everyMs: 100 }).samples, []);
});

test('callers with different paces each get their samples, up to a limit of paces', async (t) => {
  const watches = new Map();
  const watch = (everyMs, stop) => {
    watches.set(stop, everyMs);
    return watchOwnMachine(everyMs, stop);
  };
  const sampler = samplerOf(watch);
  t.after(() => sampler.close());
  const running = () => [...watches].flatMap(([stop, everyMs]) => (stop.aborted ? [] : everyMs));
  const counts = () => [100, 150].map((everyMs) => sampler.renew({ everyMs }).samples.length);
  await until('both have samples', () => Math.min(...counts()) > 1);
  assert.equal(watches.size, 2);
  for (const everyMs of [100, 200, 300, 400]) sampler.renew({ everyMs });
  assert.deepEqual(running(), [100, 200, 300, 400]);
  sampler.close();
  assert.deepEqual(running(), []);
});

test('a failure to sample is the answer to the next request, and the one after tries again', async (t) => {
  const sampler = samplerOf(() => assert.fail('no xentop'));
  t.after(() => sampler.close());
  sampler.renew({ everyMs: 100 });
  await new Promise(setImmediate);
  assert.throws(() => sampler.renew({ everyMs: 100 }), /no xentop/);
  assert.deepEqual(sampler.renew({ everyMs: 100 }).samples, []);
});

test('the buffer keeps the newest, and fewer of them when they hold many instances', () => {
  for (const [count, kept] of [
    [0, MOST_SAMPLES],
    [250, MOST_INSTANCE_READINGS / 250],
  ]) {
    const buffer = new SampleBuffer();
    const instances = Object.fromEntries(Array.from({ length: count }, (_, i) => [`web-${i}`, { cpu: 0, memory: 0 }]));
    for (let time = 1; time <= 1500; time++) buffer.add({ time, cpu: 0, memory: 0, instances });
    assert.deepEqual([buffer.after().length, buffer.after(1499).length], [kept, 1]);
  }
});

test('a container’s cgroup is found in both versions, and never taken for another’s', () => {
  assert.deepEqual(cgroupOf('5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/docker/abc\n', 'abc'), {
    version: 1,
    cpu: '/sys/fs/cgroup/cpu,cpuacct/docker/abc',
    memory: '/sys/fs/cgroup/memory/docker/abc',
  });
  const unified = cgroupOf('0::/system.slice/docker-abc.scope/init.scope\n', 'abc');
  const files = {
    'cpu.stat': 'usage_usec 2500000\nuser_usec 1\n',
    'memory.current': '9000\n',
    'memory.stat': 'active_file 7\ninactive_file 1000\n',
  };
  const read = (path) => files[path.replace('/sys/fs/cgroup/system.slice/docker-abc.scope/', '')] ?? '';
  assert.deepEqual(readCgroup(unified, read), { cpuSeconds: 2.5, memory: 8000 });
  assert.equal(
    readCgroup(unified, () => ''),
    undefined,
  );
  assert.equal(cgroupOf('0::/user.slice\n', 'abc'), undefined);
});

test('xentop’s rows are read whatever the domains are called', async () => {
  const domain = fc.record({
    name: fc.stringMatching(/^[A-Za-z0-9]([\w .-]{0,60}\w)?$/),
    tenths: fc.nat(64_000),
    kibibytes: fc.nat(2 ** 30),
    state: fc.constantFrom('-----r', '--b---', '----p-', '------'),
  });
  const row = ({ name, state, tenths, kibibytes }) =>
    `${name.padStart(10)} ${state}         12 ${(tenths / 10).toFixed(1).padStart(6)} ${kibibytes}   25.0   no limit       n/a     2\n`;
  const isRead = (domains) =>
    assert.deepEqual(
      parseXentop(`      NAME  STATE   CPU(sec) CPU(%)     MEM(k) MEM(%)\n${domains.map(row).join('')}`),
      domains.map(({ name, tenths, kibibytes }) => ({ name, cpu: tenths / 10 / 100, memory: kibibytes * 1024 })),
    );
  await fc.assert(fc.property(fc.array(domain), isRead), { seed: 8 });
});
