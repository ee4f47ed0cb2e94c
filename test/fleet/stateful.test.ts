import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { schedule } from '../../fleet/scheduler/schedule.ts';
import { dataNotice, dataProblem } from '../../fleet/scheduler/stateful.ts';
import { Failures } from '../../fleet/state/failures.ts';
import { SiteMap } from '../../fleet/state/site-map.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { withLimitsInForce, writersOf } from '../../fleet/state/volumes.ts';
import { isActive, labelsOf } from '../../lib/model/instance.ts';
import { parseService, withinLimits } from '../../lib/model/service.ts';
import { dataSourcesOf } from '../../lib/model/volume.ts';
import { hostNamed } from '../support/samples.ts';

const DOCKER = { name: 'docker', architecture: 'amd64', subnet: '10.0.0.0/24', addresses: 250 };
const serviceWith = (changes) =>
  parseService({
    name: 'db',
    port: 5432,
    capacity: 20,
    builds: { main: { runtime: 'docker', image: 'db' } },
    ...changes,
  });
const STATEFUL = { volumes: ['data:/data'] };

/** The real scheduler, over hosts on which nothing happens until the test says so. */
class World {
  instances = [];
  wanted = 1;
  hosts = new Map(['a', 'b', 'c'].map((name) => [name, hostNamed(name, { runtimes: [DOCKER] })]));
  #serial = 0;

  constructor(fields, writers = ['a']) {
    const record = {
      writers: writers.map((host) => ({ host })),
      volumes: writers.map((host) => ({ source: 'data', host })),
    };
    const catalogue = {
      services: new Map(),
      hosts: this.hosts,
      volumes: new Map([['db', record]]),
      sites: new SiteMap([]),
    };
    Object.assign(this, { catalogue, fields });
    this.release(0);
    const limited = (service) => withLimitsInForce(catalogue, service);
    const target = (service) => ({ count: withinLimits(this.wanted, limited(service)) });
    const onHost = (name) => this.instances.filter(({ host }) => host === name);
    this.snapshot = {
      catalogue,
      interval: 1,
      moves: new Map(),
      backlogs: new Map(),
      connections: { of: () => undefined },
      queueHosts: { of: () => [], waitingAt: () => [], sleepersAt: () => 0 },
      hosts: { get: (name) => this.hosts.get(name), settled: true },
      targets: { limited, of: target, at: target },
      instances: {
        ofService: () => [...this.instances],
        onHost,
        loadOf: (name) => onHost(name).filter(isActive).length,
      },
      failures: { of: () => new Failures([]) },
    };
  }

  get data() {
    const writers = writersOf(this.catalogue, 'db');
    return writers && { service: 'db', writers, writes: () => true };
  }

  get spec() {
    return specsOf(this.catalogue.services.get('db'))[0];
  }

  get standing() {
    return { specs: [this.spec], instances: this.instances, hostNamed: (name) => this.hosts.get(name) };
  }

  release(number, changes) {
    this.catalogue.services.set('db', {
      service: serviceWith({ ...this.fields, env: { N: number }, ...changes }),
      revision: 1,
    });
  }

  change(name, changes) {
    this.hosts.set(name, { ...this.hosts.get(name), ...changes });
  }

  start(host, state = 'starting') {
    this.instances.push({ ...labelsOf(this.spec), id: `db-${++this.#serial}`, host, state, createdAt: this.#serial });
  }

  plan() {
    const [{ operations }] = schedule({ snapshot: this.snapshot, services: ['db'], leads: true }, 0);
    for (const { goal, host, instance } of operations) {
      assert.notEqual(goal, 'warm');
      if (!instance) this.start(host);
      else if (goal === 'ready') instance.state = 'starting';
      else
        Object.assign(
          instance,
          instance.state === 'ready' ? { state: 'draining' } : { state: 'draining', phase: 'stopping' },
        );
    }
  }

  /** One step in the life of an instance whose host is in touch. */
  advance(at, fails) {
    const instance = this.instances[at % this.instances.length];
    if (!instance || this.hosts.get(instance.host).state !== 'up') return;
    if (instance.phase === 'stopping') this.instances = this.instances.filter((each) => each !== instance);
    else if (instance.state === 'draining') instance.phase = 'stopping';
    else if (instance.state !== 'failed') instance.state = fails ? 'failed' : 'ready';
  }

  settle(afterEach = () => undefined) {
    for (let round = 0; round < 60; round++) {
      this.plan();
      afterEach();
      for (let at = this.instances.length - 1; at >= 0; at--) this.advance(at, false);
    }
    return this.instances
      .map(({ host, state, release }) => `${host} ${state}${release === this.spec.release ? '' : ' old'}`)
      .sort();
  }
}

const anyHost = fc.constantFrom('a', 'a', 'b', 'c');
const anyEvents = fc.array(
  fc.oneof(
    {
      weight: 6,
      arbitrary: fc.tuple(fc.nat(5), fc.nat(4)).map(
        ([at, luck]) =>
          (world) =>
            world.advance(at, luck === 0),
      ),
    },
    fc.nat(2).map((number) => (world) => world.release(number)),
    fc.nat(6).map((count) => (world) => Object.assign(world, { wanted: count })),
    fc.tuple(anyHost, fc.constantFrom('up', 'up', 'connecting', 'unreachable')).map(
      ([host, state]) =>
        (world) =>
          world.change(host, { state }),
    ),
    fc.tuple(anyHost, fc.boolean()).map(
      ([host, draining]) =>
        (world) =>
          world.change(host, { draining }),
    ),
  ),
  { maxLength: 60, size: 'max' },
);

function heal(world) {
  for (const name of world.hosts.keys()) world.change(name, { state: 'up', draining: false });
}

test('whatever happens, a stateful service has at most one instance, on its own host, and comes back', async () => {
  const property = fc.property(anyEvents, (events) => {
    const world = new World(STATEFUL);
    const check = () => assert.match(world.instances.map(({ host }) => host).join(), /^a?$/);
    for (const event of events) {
      event(world);
      world.plan();
      check();
    }
    heal(world);
    assert.deepEqual(world.settle(check), ['a ready']);
  });
  await fc.assert(property, { seed: 15, numRuns: 300 });
});

test('whatever happens, writers that were there before keep their hosts, and gain no other', async () => {
  const property = fc.property(anyEvents, (events) => {
    const world = new World(STATEFUL, ['a', 'a', 'b']);
    const check = () =>
      assert.match(
        world.instances
          .map(({ host }) => host)
          .sort()
          .join(''),
        /^a{0,2}b?$/,
      );
    for (const event of events) {
      event(world);
      world.plan();
      check();
    }
    heal(world);
    assert.deepEqual(world.settle(check), ['a ready', 'a ready', 'b ready']);
    assert.match(
      dataNotice(world.standing, world.data),
      /^3 instances write its volumes, on a and b, and stay until you choose/,
    );
  });
  await fc.assert(property, { seed: 16, numRuns: 200 });
});

test('whatever happens, a service that stops first starts nothing beyond its count, and reaches that', async () => {
  const property = fc.property(anyEvents, (events) => {
    const world = new World({ rollout: { order: 'stop-first' } });
    const inTouch = () => world.instances.filter(({ host }) => world.hosts.get(host).state !== 'unreachable').length;
    for (const event of events) {
      event(world);
      const before = inTouch();
      world.plan();
      assert.ok(inTouch() <= Math.max(before, world.wanted, 1));
    }
    heal(world);
    assert.deepEqual(
      world.settle().map((each) => each.slice(2)),
      Array(Math.max(world.wanted, 1)).fill('ready'),
    );
  });
  await fc.assert(property, { seed: 17, numRuns: 200 });
});

test('a service that stops first replaces one instance at a time, even on full hosts', () => {
  const world = new World({ rollout: { order: 'stop-first' }, replicas: { min: 3 } });
  for (const name of world.hosts.keys())
    world.hosts.set(name, hostNamed(name, { runtimes: [DOCKER], maxInstances: 1 }));
  world.settle();
  world.release(1);
  const twoServe = () => assert.ok(world.instances.filter(({ state }) => state === 'ready').length >= 2);
  assert.deepEqual(world.settle(twoServe), ['a ready', 'b ready', 'c ready']);
});

test('an instance is not stopped for a release that its host cannot run', () => {
  const world = new World(STATEFUL);
  world.settle();
  world.release(1, { resources: { memory: '64Gi' } });
  assert.deepEqual(world.settle(), ['a ready old']);
});

test('a writer on another host than the recorded one is left running, and alone, until its owner chooses', () => {
  const world = new World(STATEFUL);
  world.start('b', 'ready');
  assert.deepEqual(world.settle(), ['b ready']);
  assert.match(dataProblem(world.standing, world.data), /running on b, but its data is recorded on a/);
});

test('another machine under the name of its host does not get a stateful service', () => {
  const world = new World(STATEFUL);
  world.catalogue.volumes.get('db').writers[0].agentId = 'the-first-machine';
  assert.deepEqual(world.settle(), []);
  assert.match(dataProblem(world.standing, world.data), /another agent has taken that name/);
});

test('volumes that are shared, read-only or scratch space leave a service free to scale', () => {
  for (const option of ['shared', 'ro', 'scratch']) {
    const world = Object.assign(new World({ volumes: [`data:/data:${option}`] }), { wanted: 3 });
    world.settle();
    assert.equal(world.instances.filter(isActive).length, 3);
  }
  const releaseOf = (volume) => specsOf({ service: serviceWith({ volumes: [volume] }), revision: 1 })[0].release;
  assert.equal(releaseOf('data:/data:shared'), releaseOf('data:/data'), 'choosing to share restarts nothing');
});

test('a file that asks a writable volume for more than one instance is refused, with the choices', () => {
  const misfits = [
    { replicas: { min: 2 } },
    { replicas: { warm: 1 } },
    { rollout: { order: 'start-first' } },
    { goal: 'least-cpu' },
  ];
  for (const more of misfits) {
    assert.throws(
      () => serviceWith({ ...STATEFUL, ...more }),
      /one instance alone writes the volume data; put :shared/,
    );
    assert.deepEqual(dataSourcesOf(serviceWith({ volumes: ['data:/data:shared'], ...more })), []);
  }
  assert.deepEqual(dataSourcesOf(serviceWith({ volumes: ['/srv/data:/data:rw'] })), ['/srv/data']);
  assert.throws(() => serviceWith({ volumes: ['/srv/data:/data:scratch'] }), /must have a name, not a host’s path/);
  assert.throws(
    () => serviceWith({ rollout: { order: 'stop-first' }, replicas: { warm: 1 } }),
    /replicas\.warm must be 0/,
  );
});
