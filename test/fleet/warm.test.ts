import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { instancesIn, startBench } from '../support/bench.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { containerService, virtualBench } from '../support/virtual-bench.ts';

const idsOf = (instances) => instances.map(({ id }) => id).sort();

/** Waits until the service has just these. */
function standing({ fleet, until: waitUntil = until }, ready, warm) {
  return waitUntil(`${ready} are ready and ${warm} warm`, () => {
    const found = { ready: instancesIn(fleet, 'ready'), warm: instancesIn(fleet, 'warm') };
    const isAll = fleet.instances.ofService('web').length === ready + warm;
    return isAll && found.ready.length === ready && found.warm.length === warm && found;
  });
}

function pidOf(bench, { host, id }) {
  const identity = readFileSync(join(bench.agents.get(host).options.dataDir, 'processes', id, 'identity'), 'utf8');
  return Number.parseInt(identity.split('\n')[1], 10);
}

const isStopped = (pid) => /^State:\s+T/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));

describe('a warm pool of real processes', { concurrency: true }, () => {
  test('is paused and out of DNS, is resumed first, and is refilled behind', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService({ replicas: { min: 1, max: 9, warm: 2 } }));
    const before = await standing(bench, 1, 2);
    for (const each of before.warm) await until('it has stopped', () => isStopped(pidOf(bench, each)));
    assert.deepEqual(await bench.lookUp(), [before.ready[0].address]);

    bench.scale(3);
    const after = await standing(bench, 3, 2);
    assert.deepEqual(idsOf(after.ready), idsOf([...before.ready, ...before.warm]));
    for (const { address } of after.ready) assert.equal((await fetch(`http://${address}:${GUEST_PORT}/`)).status, 200);
    assert.equal(bench.fleet.store.history.deploys({ service: 'web', site: 'default' }, 99).length, 5);
  });

  test('takes an instance only once its download has ended, and stays within the maximum', async (t) => {
    const bench = await startBench(t, { ttl: 0 });
    await bench.fleet.apply(guestService({ replicas: { min: 0, max: 1, warm: 3 } }));
    bench.scale(1);
    const [{ id, address }] = (await standing(bench, 1, 0)).ready;
    const download = await fetch(`http://${address}:${GUEST_PORT}/slow?seconds=4`);
    bench.scale(0);
    await until('it drains', () => instancesIn(bench.fleet, 'draining').length === 1);
    assert.equal((await download.text()).length, 4000);
    assert.equal((await standing(bench, 0, 1)).warm[0].id, id);
  });

  test('outlives its agent and the orchestrator, and replaces a member that is killed', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService({ replicas: { min: 1, warm: 1 } }));
    const [first] = (await standing(bench, 1, 1)).warm;
    await (await bench.stopAgent('a'))();
    await bench.restartFleet();
    await until('the host is back', () => bench.fleet.hosts.settled);
    assert.equal((await standing(bench, 1, 1)).warm[0].id, first.id);

    process.kill(pidOf(bench, first), 'SIGKILL');
    await until('it is noticed', () => !bench.fleet.instances.get(first.id));
    const [second] = (await standing(bench, 1, 1)).warm;
    process.kill(pidOf(bench, instancesIn(bench.fleet, 'ready')[0]), 'SIGKILL');
    await until('the warm one stands in', () => bench.fleet.instances.get(second.id).state === 'ready');
  });
});

describe('a warm pool', () => {
  test('is made afresh for a new release, and goes with its service', async (t) => {
    const { bench, a } = await virtualBench(t);
    const replicas = { min: 1, warm: 1 };
    await bench.fleet.apply(containerService({ replicas }));
    const { warm } = await standing(bench, 1, 1);
    await bench.fleet.apply(containerService({ replicas, env: { GREETING: 'new' } }));
    await bench.until('the old one is gone', () => !bench.fleet.instances.get(warm[0].id));
    const after = await standing(bench, 1, 1);
    assert.deepEqual([after.ready[0].revision, after.warm[0].revision], [2, 2]);
    await bench.fleet.deleteService('web');
    await bench.until('nothing is left', () => a.agent.instances.reports().length === 0);
  });
});
