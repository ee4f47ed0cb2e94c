import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { runFlow, shipped } from '../nodes/flow.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const BLOCK = `
  const [before, end] = [msg.answered(), Date.now() + 2000];
  while (Date.now() < end);
  return { payload: msg.answered() - before };`;
const flow = shipped('loop', { extra: [{ id: 'block', type: 'function', func: BLOCK, wires: [['figures']] }] });

/** Runs `disturb` under a steady stream of queries, and checks that each was answered and counted. */
async function assertNothingLost(t, disturb) {
  const run = await runFlow(t, flow);
  const { nameServers } = run.fleet();
  await run.fleet().apply(guestService());
  const port = await until('DNS listens', () => nameServers.status()[0]?.port);
  nameServers.takeCounts();

  const shared = new Int32Array(new SharedArrayBuffer(4));
  const answered = () => Atomics.load(shared, 0);
  const workerData = { port, answered: shared };
  const asker = new Worker(new URL('./steady-asker.ts', import.meta.url), { workerData, execArgv: [] });
  t.after(() => asker.terminate());
  await until('queries flow', () => answered() > 0);
  await disturb(run, answered);

  asker.postMessage('stop');
  const [sent] = await once(asker, 'message');
  await until(`all ${sent} queries are answered`, () => answered() === sent);
  assert.deepEqual(nameServers.takeCounts(), new Map([['web', sent]]));
}

test('a function node that blocks for two seconds loses no query and no count, and answers go on', (t) =>
  assertNothingLost(t, async (run, answered) => {
    run.send('block', { answered });
    const { payload } = await until('the function returns', () => run.figures[0]);
    assert.ok(payload > 0);
  }));

test('full redeploys lose no query and no count', (t) =>
  assertNothingLost(t, async (run, answered) => {
    for (let deploy = 0; deploy < 10; deploy++) {
      await run.redeploy();
      const before = answered();
      await until('another query is answered', () => answered() > before);
    }
  }));
