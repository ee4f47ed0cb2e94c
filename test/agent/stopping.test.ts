import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { containerOptions } from '../../agent/drivers/docker/container.ts';
import { gracePeriodOf } from '../../agent/drivers/kubernetes/manifests.ts';
import { instancesIn, localAgent, settled, startBench } from '../support/bench.ts';
import { moods } from '../support/moods.ts';
import { goneCommand, guestService, guestSpec, readyCommand } from '../support/samples.ts';
import { pidOfInstance } from '../support/scratch.ts';
import { until } from '../support/until.ts';

let count = 0;

/** One that takes an hour to stop, and has been asked to. */
async function stopping(t, agent, command) {
  const guest = moods();
  const id = `stop-${process.pid}-${count++}`;
  guest.set('lingering');
  t.signal.addEventListener('abort', () => guest.clear('lingering'));
  agent.instances.command(id, readyCommand(guestSpec({ ...guest.run, stopTimeout: 3600 })));
  await until('it is ready', () => agent.instances.reports()[0].state === 'ready');
  agent.instances.command(id, goneCommand(command));
  await until('it is asked to stop', () => guest.has(`${id}.asked-to-stop`));
  return id;
}

describe('an instance that is slow to stop', { concurrency: true }, () => {
  test('is given time, and holds up neither DNS nor its replacement', async (t) => {
    const bench = await startBench(t);
    const guest = moods();
    await bench.fleet.apply(guestService({ builds: { main: guest.run }, restartAfter: 1 }));
    const [{ id }] = await settled(bench.fleet, 1);
    guest.set(`${id}.lingering`);
    guest.set(`${id}.sick`);
    await until('it is asked to stop', () => guest.has(`${id}.asked-to-stop`));
    const [next] = await Promise.all([
      until('it is replaced', () => instancesIn(bench.fleet, 'ready').find((other) => other.id !== id)),
      sleep(4000),
    ]);
    await until('DNS names it alone', async () => String(await bench.lookUp()) === next.address);
    guest.clear(`${id}.lingering`);
    await until('it has ended', () => !pidOfInstance(id));
    assert.ok(guest.has(`${id}.stopped`), 'it ended by itself');
  });

  test('is killed after the stopTimeout of the command that removes it', async (t) => {
    const agent = await localAgent();
    t.after(() => agent.close({ removeInstances: true }));
    const id = await stopping(t, agent, { stopTimeout: 1 });
    await until('it is gone', () => agent.instances.reports().length === 0);
    assert.equal(pidOfInstance(id), undefined);
  });

  test('does not hold up an agent that removes everything as it closes', { timeout: 60_000 }, async (t) => {
    const agent = await localAgent();
    const id = await stopping(t, agent, {});
    await agent.close({ removeInstances: true });
    assert.equal(pidOfInstance(id), undefined);
  });
});

test('a container or a Pod is given 30 s to stop, unless its service says otherwise', () => {
  const secondsFor = (stopTimeout) => {
    const launch = { id: 'web-1', address: '10.0.0.2', spec: guestSpec({ stopTimeout }) };
    return [containerOptions(launch, 'agent').StopTimeout, gracePeriodOf(stopTimeout)];
  };
  assert.deepEqual(secondsFor(undefined), [30, 30]);
  assert.deepEqual(secondsFor(90), [90, 90]);
});
