import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { schedule } from '../../fleet/scheduler/schedule.ts';
import { GUEST_PORT } from '../support/samples.ts';
import { CONTAINER, CRASHING_CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

const mounting = (volumes, changes) => containerService({ drainTimeout: 0, volumes, ...changes });

async function fleetOf(t, hosts = ['a', 'b']) {
  const { bench, b } = await virtualBench(t, hosts, { ttl: 0 });
  const { fleet } = bench;
  /** The host of its sole instance, once that is of the stored revision. */
  const hostOf = async (name = 'web') => {
    const isStored = ({ revision }) => revision === fleet.service(name).revision;
    await bench.until('it is replaced', () => fleet.instances.ofService(name).every(isStored));
    return (await bench.settled(1, name))[0].host;
  };
  return Object.assign(bench, {
    b,
    async run(service) {
      await fleet.apply(service);
      return hostOf(service.name);
    },
    async move(host, name = 'web') {
      await fleet.volumes.moves.begin(name, { host, copy: false });
      await bench.until('it has moved', () => !bench.status(name).stateful.movingTo);
      return (await bench.settled(1, name))[0].host;
    },
    async remove(name = 'web') {
      await fleet.deleteService(name);
      await bench.until('it has stopped', () => fleet.instances.ofService(name).length === 0);
    },
    inUse: () => fleet.volumes.list().flatMap(({ source, host, inUse }) => (inUse ? `${source} ${host}` : [])),
  });
}

describe('a volume', () => {
  test('gains no writer while a release leads away from it', async (t) => {
    const { fleet, run, until, settled } = await fleetOf(t, ['a']);
    await run(mounting(['data:/d']));
    const writers = new Set();
    fleet.subscribe(({ instance }) => instance?.revision === 1 && writers.add(instance.id));
    await fleet.apply(mounting(['data:/d:scratch'], { replicas: { min: 3 } }));
    await until('all are new', () => fleet.instances.ofService('web').every(({ revision }) => revision === 2));
    await settled(3);
    assert.equal(writers.size, 1);
  });

  test('that is new has one writer, however many instances ran without it', async (t) => {
    const { fleet, run, status, settled } = await fleetOf(t);
    await fleet.apply(mounting(undefined, { replicas: { min: 3 } }));
    await settled(3);
    // A new port leaves no earlier release stored to say what they mount.
    const host = await run(mounting(['data:/d'], { port: GUEST_PORT + 1 }));
    assert.deepEqual(
      [status().stateful.hosts, status().stateful.notice, status().problem],
      [[host], undefined, undefined],
    );
  });

  test('that is new does not go to a drained host, though the service last ran there', async (t) => {
    const { fleet, run, remove } = await fleetOf(t);
    assert.equal(await run(mounting()), 'a');
    await remove();
    await fleet.links.setDraining('a', true);
    assert.equal(await run(mounting(['data:/d'])), 'b');
  });

  test('is refused to another service while a rollback runs on it, or while they share it', async (t) => {
    const { fleet, run, status, until } = await fleetOf(t, ['a']);
    await run(mounting(['data:/d']));
    await fleet.apply(mounting(['other:/d'], { builds: { main: CRASHING_CONTAINER }, rollout: { retries: 0 } }));
    await until('it is rolled back', () => status().rollout.state === 'rolled-back');
    await assert.rejects(fleet.apply(mounting(['data:/d'], { name: 'two' })), /web already writes the volume data/);

    for (const name of ['one', 'two']) await fleet.apply(mounting(['logs:/d:shared'], { name, replicas: { min: 0 } }));
    await assert.rejects(fleet.apply(mounting(['logs:/d'], { name: 'one' })), /two already writes the volume logs/);
  });

  test('is found again by a service that has run elsewhere without it, or holds it up if another is elsewhere', async (t) => {
    const { fleet, run, move, status, until } = await fleetOf(t);
    assert.equal(await run(mounting(['first:/d'])), 'a');
    await run(mounting(['second:/d'], { rollout: { stepTime: 0 } }));
    assert.equal(await move('b'), 'b');
    assert.equal(await run(mounting(['first:/d'])), 'a');

    await fleet.apply(mounting(['first:/d', 'second:/e']));
    await until('it says why', () => /Its volumes are on different hosts, a and b/.test(status().problem));
    assert.deepEqual(
      status().instances.map(({ revision, state }) => [revision, state]),
      [[3, 'ready']],
    );
  });

  test('is followed through renamings and moves', async (t) => {
    const { run, move, remove, inUse } = await fleetOf(t);
    assert.equal(await run(mounting(['data:/d'])), 'a');
    await remove();
    assert.equal(await run(mounting(['data:/d'], { name: 'two' })), 'a');
    await move('b', 'two');
    await remove('two');
    assert.equal(await run(mounting(['data:/d'])), 'b');
    assert.deepEqual(inUse(), ['data b']);
  });

  test('that is recorded on another host than its writer’s is not started on until the owner chooses', async (t) => {
    const bench = await fleetOf(t);
    const { fleet, status } = bench;
    await bench.run(mounting(['data:/d'], { builds: { main: { ...CONTAINER, hosts: ['b'] } } }));
    // As a backup from before a move has it.
    await fleet.store.catalogue.volumes.put('web', {
      writers: [{ host: 'a' }],
      volumes: [{ source: 'data', host: 'a' }],
    });
    fleet.reconciler.plan('web');
    await bench.until('it is stored', () => fleet.store.catalogue.volumes.get('web').rival === 'b');
    await bench.b.agent.instances.supervisors[0].dismiss();
    await bench.until('it has ended', () => fleet.instances.ofService('web').length === 0);
    assert.deepEqual(schedule({ snapshot: fleet.state, services: ['web'], leads: true }, 0)[0].operations, []);
    assert.match(status().problem, /found running on b, but its data is recorded on a/);
    assert.equal(await bench.move('b'), 'b');
    assert.equal(status().problem, undefined);
  });
});
