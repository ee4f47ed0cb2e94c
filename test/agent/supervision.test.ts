import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Random } from '../simulation/random.ts';
import { World } from '../simulation/world.ts';
import { guestSpec, readyCommand } from '../support/samples.ts';

/** A real agent on virtual time, with one instance that it has been told to start. */
async function deploy(t, changes) {
  const world = new World(new Random(1), { room: [1] });
  t.after(() => world.close());
  const [host] = world.hosts;
  await host.start();
  host.agent.instances.command('a', readyCommand(guestSpec({ runtime: 'docker', image: 'web', ...changes })));
  const after = (seconds) => world.clock.run(seconds * 1000).then(() => host.agent.instances.reports()[0]);
  return { containers: host.runtime.containers, instances: host.agent.instances, after };
}

test('an instance that never passes a probe fails at its startTimeout, with the last fault', async (t) => {
  const { after } = await deploy(t, { env: { FLAW: 'never listens' }, startTimeout: 60 });
  assert.equal((await after(59)).state, 'starting');
  assert.match((await after(4)).reason, /no probe in 60 s: nothing listens on 10\.0\.0\.2:/);
});

test('an instance that stops answering leaves rotation, fails after restartAfter, and is cleaned up', async (t) => {
  const { containers, after } = await deploy(t, { restartAfter: 100 });
  assert.equal((await after(3)).state, 'ready');
  containers.get('a').hungSince = 0;
  assert.equal((await after(99)).state, 'unready');
  assert.match((await after(70)).reason, /failed every probe for 100 s: no answer/);
  assert.equal(containers.size, 0);
});

test('a resume is not reported at once, but one that takes long is', async (t) => {
  const { containers, instances, after } = await deploy(t, {});
  const command = readyCommand(guestSpec({ runtime: 'docker', image: 'web' }));
  instances.command('a', { ...command, goal: 'warm', drainTimeout: 0, version: 2 });
  assert.equal((await after(10)).state, 'warm');
  containers.get('a').hungSince = 0;
  const reports = [];
  instances.on('event', ({ instance }) => instance && reports.push(instance));
  instances.command('a', { ...command, version: 3 });
  assert.deepEqual(reports, []);
  const report = await after(0.9);
  assert.deepEqual([report.state, report.version], ['starting', 3]);
  assert.deepEqual(reports.at(-1), report);
});
