import assert from 'node:assert/strict';
import { test } from 'node:test';
import { localAgent, settled } from '../support/bench.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { runFlow, shipped } from './flow.ts';

test('a message to the operator swaps a service, and the monitor sends each step', async (t) => {
  const monitor = { id: 'watch', type: 'edgetide-monitor', wires: [[], ['events']] };
  const run = await runFlow(t, shipped('paper-ema', { extra: [monitor] }));
  const { url, token, close } = await localAgent();
  t.after(() => close({ removeInstances: true }));
  await run.fleet().links.add({ url, token });
  const guest = { runtime: 'process', command: GUEST };
  await run
    .fleet()
    .apply(guestService({ builds: { blue: guest, green: guest }, rollout: { steps: [30], stepTime: 0 } }));
  await settled(run.fleet(), 1);

  run.send('operator', { topic: 'web', swap: 'green' });
  const steps = () => run.events.filter(({ topic }) => topic === 'rollout').map(({ payload }) => payload);
  await until('it is done', () => steps().at(-1)?.state === 'done');
  assert.deepEqual(
    steps().map(({ service, to, share }) => `${service} ${to} ${share}`),
    ['web green 0', 'web green 0.3', 'web green 1', 'web green 1'],
  );
  assert.deepEqual([run.applied[0].payload, run.applied[0].rollout.from], [1, 'blue']);

  run.send('operator', { topic: 'web', swap: 7 });
  assert.match((await until('it is refused', () => run.errors[0])).error.message, /The swap .*build/s);
});
