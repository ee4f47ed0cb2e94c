import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LEADER } from '../../fleet/ha/etcd/election-state.ts';
import { errorFromEtcd, unreachable } from '../../fleet/ha/etcd/errors.ts';
import { OLD_VALUES_KEPT_MS } from '../../fleet/ha/replica/compaction.ts';
import { CATALOGUE, COMPACTION, DEMAND, STORE } from '../../fleet/ha/replica/layout.ts';
import { moveToEtcd } from '../../fleet/ha/replica/transfer.ts';
import { createEma } from '../../lib/forecast/ema.ts';
import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { predictorBehaviour } from '../../nodes/common/predictor-node.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import { localAgent, lookUp, settled } from '../support/bench.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { catalogueOf, fillCatalogue, inStep, joinFleet, keyringIn, readSnapshot } from './harness/replicas.ts';

const etcd = await startEtcd({ size: 3 });
after(() => etcd.stop());

const WEB = { service: 'web', site: 'default' };
const login = (password) => ({ username: 'me', password });
const stored = async ({ client }, kind) => (await readSnapshot(client)).entries.filter((each) => each.kind === kind);

async function pair(t, options = {}) {
  const one = await joinFleet(t, etcd, 'one', options);
  await one.becomes('leader');
  const two = await joinFleet(t, etcd, 'two', options);
  await two.becomes('standby');
  return [one, two];
}

test('a standby follows every change, and takes over with the same targets and instances', async (t) => {
  const [one, two] = await pair(t);
  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));
  await one.fleet.links.add({ url: agent.url, token: agent.token });
  await fillCatalogue(one.fleet, guestService());
  await one.fleet.scaling.resume('web');
  await one.fleet.store.inTurn(() => one.fleet.scale('web', 3, 'A test asks.', 'default'));
  assert.equal((await stored(one, 'targets')).find(({ key }) => key === 'web').value.count, 3);
  await inStep(one, two);
  const count = one.fleet.targets.of(guestService()).count;
  const ready = await settled(two.fleet, count);
  assert.equal(two.fleet.hosts.get('a').state, 'up');
  assert.equal(two.fleet.links.publicKey, one.fleet.links.publicKey);
  assert.equal(two.fleet.zone.records.list().length, 1000);
  assert.equal(two.fleet.store.catalogue.volumes.get('removed').writers[0].host, 'a');
  await until('its DNS answers', async () => (await lookUp(two.fleet.nameServers.status()[0].port)).length > 0);
  await assert.rejects(two.fleet.store.catalogue.registries.put('other.test', login('x')), /is a standby/);

  await one.fleet.zone.records.remove({ name: 'r7', type: 'TXT' });
  await one.stop();
  await two.becomes('leader');
  await until('it has heard the host afresh', () => two.fleet.hosts.settled);
  assert.deepEqual(two.fleet.zone.recordsAt('r7.edge.test'), []);
  await two.fleet.store.inTurn(() => two.fleet.scale('web', 4, 'A test asks.', 'default'));
  const now = (await settled(two.fleet, count + 1)).map(({ id }) => id);
  assert.ok(ready.every(({ id }) => now.includes(id)));
  await two.fleet.deleteService('web');
  assert.deepEqual(await stored(two, 'targets'), []);
  assert.equal((await two.fleet.apply(guestService())).revision, 3);
  assert.deepEqual([...one.faults, ...two.faults], []);
});

test('a standby that joined while a service slept takes over its queue, and a client with a cached address is served', async (t) => {
  requirePrograms('haproxy');
  const advertise = `127.252.${process.pid % 250}.1`;
  const agent = await localAgent({ advertise });
  t.after(() => agent.close({ removeInstances: true }));
  const one = await joinFleet(t, etcd, 'one');
  await one.becomes('leader');
  await one.fleet.links.add({ url: agent.url, token: agent.token });
  await one.fleet.apply(guestService({ replicas: { min: 0, max: 1 } }));
  for (const count of [1, 0]) {
    await one.fleet.scale('web', count, 'A test asks.');
    await settled(one.fleet, count);
  }
  await until('etcd has no instance', async () => (await stored(one, 'instances')).length === 0);

  const two = await joinFleet(t, etcd, 'two');
  await inStep(one, two);
  await one.stop();
  await two.becomes('leader');
  await until('it has heard the host', () => two.fleet.hosts.get('a').state === 'up');
  assert.deepEqual(two.fleet.state.queueHosts.of('web'), ['a']);
  assert.equal((await fetch(`http://${advertise}:${GUEST_PORT}/`)).status, 200);

  await two.fleet.scaling.hold('web', { kind: 'pinned', count: 0 });
  await until('etcd has no queue', async () => (await stored(two, 'settings')).every(({ key }) => !/^queue/.test(key)));
});

test('a standby plans a service again when its data moves', async (t) => {
  const [one, two] = await pair(t);
  await one.fleet.apply(guestService({ name: 'db' }));
  await inStep(one, two);
  const plan = t.mock.method(two.fleet.reconciler, 'plan');
  await one.fleet.store.catalogue.volumes.put('db', { writers: [{ host: 'b' }], volumes: [] });
  await until('it is planned', () => plan.mock.calls.some((call) => call.arguments.includes('db')));
});

test('commands that race are checked one after the other', async (t) => {
  const [one] = await pair(t);
  const applied = await Promise.all([1, 2, 3].map((capacity) => one.fleet.apply(guestService({ capacity }))));
  assert.deepEqual(applied.map(({ revision }) => revision).sort(), [1, 2, 3]);
  const rivals = ['north', 'south'].map((name) => one.fleet.sites.set(name, { networks: ['192.0.2.0/24'] }));
  assert.deepEqual(
    (await Promise.allSettled(rivals)).map(({ status }) => status),
    ['fulfilled', 'rejected'],
  );
});

test('a deposed leader that has yet to hear of it writes nothing', async (t) => {
  const [one, two] = await pair(t);
  await one.fleet.apply(guestService());
  const { range } = one.client;
  // Its election is deaf, as in a freeze.
  const thaw = Promise.withResolvers();
  one.client.range = (...args) => thaw.promise.then(() => range.apply(one.client, args));
  t.after(thaw.resolve);
  await two.client.transact({ operations: [{ delete: LEADER }] });
  await two.becomes('leader');
  const before = catalogueOf(two.fleet.store);
  assert.ok(one.fleet.leadership.leads);
  await assert.rejects(one.fleet.apply(guestService({ capacity: 7 })), /does not lead. Nothing was changed/);
  await assert.rejects(one.fleet.store.inTurn(() => one.fleet.scale('web', 9, 'It is too late.')));
  thaw.resolve();
  await one.becomes('standby');
  await inStep(two, one);
  assert.deepEqual(catalogueOf(one.fleet.store), before);
  assert.equal(one.fleet.targets.of(guestService()).count, 1);
});

test('keys that are deleted by hand empty no store, and a move puts them back', async (t) => {
  const [one, two] = await pair(t, { leaseSeconds: 4 });
  await one.fleet.apply(guestService());
  await inStep(one, two);
  await one.client.transact({ operations: [{ deletePrefix: STORE }] });
  await assert.rejects(one.fleet.apply(guestService({ capacity: 7 })), /Nothing was changed/);
  for (const { fleet } of [one, two]) {
    await until('it says why', () => /does not hold this fleet.*etcd move/.test(fleet.leadership.problem));
    assert.equal(fleet.service('web').revision, 1);
  }
  await two.stop();
  await one.election.close();
  await moveToEtcd(one.fleet.store, one.client, keyringIn());
  const three = await joinFleet(t, etcd, 'three');
  await three.becomes('leader');
  assert.equal(three.fleet.service('web').revision, 1);
});

test('a write whose answer is lost lands once, and one past etcd’s limit changes nothing', async (t) => {
  const [one, two] = await pair(t);
  const { catalogue } = one.fleet.store;
  const { transact } = one.client;
  one.client.transact = async (transaction, options) => {
    one.client.transact = transact;
    await transact.call(one.client, transaction, options);
    throw unreachable('a member', 'no answer in time', true);
  };
  await catalogue.registries.put('registry.test', login('first'));
  const { createRevision, modRevision } = await one.client.get(`${CATALOGUE}registries/registry.test`);
  assert.equal(modRevision, createRevision);
  const huge = login(randomBytes(2_000_000).toString('base64'));
  await assert.rejects(catalogue.registries.put('registry.test', huge), /etcd takes 1500000/);
  await catalogue.registries.put('other.test', login('second'));
  await inStep(one, two);
  assert.deepEqual(two.fleet.store.catalogue.registries.get('registry.test'), login('first'));
});

test('a standby whose watch is lost catches up across a compaction, deletions included', async (t) => {
  const one = await joinFleet(t, etcd, 'one');
  await one.becomes('leader');
  const { catalogue } = one.fleet.store;
  await catalogue.registries.put('old.test', login('old'));
  const two = await joinFleet(t, etcd, 'two');
  await inStep(one, two);
  const { watch } = two.client;
  const [asked, compacted] = [Promise.withResolvers(), Promise.withResolvers()];
  two.client.watch = async function* (prefix, ...rest) {
    if (prefix === 'store/') asked.resolve();
    await compacted.promise;
    yield* watch.call(two.client, prefix, ...rest);
  };
  for (const member of etcd.members) {
    await member.kill();
    await member.start();
    await etcd.healthy();
  }
  await asked.promise;
  await catalogue.registries.remove('old.test');
  await catalogue.registries.put('new.test', login('new'));
  const { revision } = await readSnapshot(one.client);
  await one.client.compact(revision);
  compacted.resolve();
  await inStep(one, two);
  assert.deepEqual([...two.fleet.store.catalogue.registries.keys()], ['new.test']);
});

function predictorsOn(fleet) {
  const sarima = createSarima(parseSarimaOrder('0,1,0', '0,1,0,10'));
  const nodes = [createEma(3), sarima].map((each) => predictorBehaviour({ id: 'p', fleet, show() {} }, each));
  return ({ demand: payload, time, interval }) =>
    Promise.all(nodes.map((node) => node.onInput({ topic: 'web', payload, time, interval })));
}

test('a new leader’s first forecast is what the old one’s would have been', async (t) => {
  const [one, two] = await pair(t, { interval: 0.1 });
  const [old, fresh] = [predictorsOn(one.fleet.facade), predictorsOn(two.fleet.facade)];
  await one.fleet.apply(guestService());
  const demand = Array.from({ length: 15 }, (_, i) => 100 + 17 * (i % 10) + i);
  await one.fleet.seed('web', { start: Date.now() - 1600, interval: 0.1, demand, timeZone: 'UTC' });
  const heard = [];
  one.fleet.subscribe((event) => event.type === 'sample' && heard.push({ ...event, learned: old(event) }));
  const { port } = one.fleet.nameServers.status()[0];
  await until('it has counted for a while', async () => (await lookUp(port)) && heard.length >= 15, 60_000, 7);
  assert.ok(heard.some((sample) => sample.demand > 0));
  one.fleet.interval = two.fleet.interval = 3600;
  const next = { demand: 42, time: heard.at(-1).time + 100, interval: 0.1 };
  const expected = await old(next);
  await one.stop();
  await two.becomes('leader');
  const forecasts = await fresh(next);
  assert.deepEqual(
    forecasts.map(({ training }) => Boolean(training)),
    [false, false],
  );
  assert.deepEqual(forecasts, expected);
});

test('the leader keeps its share of etcd small: it folds and drops demand, and compacts', async (t) => {
  // The other tests' fleets would keep it from compacting.
  await etcd.ctl('del', '--prefix', '/');
  const one = await joinFleet(t, etcd, 'one', { interval: 0.02 });
  await one.becomes('leader');
  await one.fleet.apply(guestService());
  await until('there are pages to fold', async () => (await one.client.keys(DEMAND)).length > 120);
  one.fleet.interval = 3600;
  await nextTurn();
  await one.replica.asLeader().tidy(Date.now());
  assert.deepEqual(await one.client.keys(`${DEMAND}tick/`), []);
  const two = await joinFleet(t, etcd, 'two', { compacts: false });
  const samples = one.fleet.store.history.samples(WEB, 10_000);
  await until('it has them all', () => two.fleet.store.history.samples(WEB, 10_000).length === samples.length);
  assert.deepEqual(two.fleet.store.history.samples(WEB, 10_000), samples);

  const { modRevision } = await one.client.get(`${CATALOGUE}services/web`);
  const readOld = () => etcd.ctl('get', `--rev=${modRevision}`, 'any');
  await one.replica.asLeader().tidy(Date.now() + OLD_VALUES_KEPT_MS / 2);
  await readOld();
  await one.replica.asLeader().tidy(Date.now() + (one.fleet.retention.days + 1) * 86_400_000);
  await assert.rejects(readOld(), /compacted/);
  assert.deepEqual(await one.client.keys(DEMAND), []);
  assert.deepEqual(one.faults, []);

  // etcd 3.4 lets any user compact.
  one.client.compact = () => Promise.reject(errorFromEtcd('etcdserver: permission denied', 'http://etcd.test'));
  one.client.space = async () => ({ used: 9, quota: 10 });
  for (const _ of ['as it is refused', 'and until the next try']) {
    await one.replica.asLeader().tidy(Date.now());
    assert.match(one.replica.warnings.join(), /used 90%.*its user may not.*--auto-compaction-retention/);
  }

  const mark = await one.client.get(COMPACTION);
  await one.stop();
  await two.becomes('leader');
  await two.replica.asLeader().tidy(Date.now() + 2 * OLD_VALUES_KEPT_MS);
  await etcd.ctl('get', `--rev=${mark.modRevision - 1}`, 'any');
});

test('a full etcd refuses changes in words, and leaves the leader to scale', async (t) => {
  const small = await startEtcd({ flags: ['--quota-backend-bytes=1000000'] });
  const one = await joinFleet(t, small, 'one');
  t.after(() => small.stop());
  await one.becomes('leader');
  await one.fleet.apply(guestService());
  const filling = one.client.transact({ operations: [{ put: 'filler', value: 'x'.repeat(1_200_000) }] });
  await assert.rejects(filling, { fault: 'full' });
  await assert.rejects(one.fleet.apply(guestService({ capacity: 7 })), /space exceeded.*alarm disarm/);
  const scaling = one.fleet.store.inTurn(() => one.fleet.scale('web', 5, 'A test asks.'));
  await assert.rejects(scaling, /space exceeded.*has been carried out.*alarm disarm/);
  assert.deepEqual([one.fleet.service('web').revision, one.fleet.targets.of(guestService()).count], [1, 5]);
  await small.ctl('alarm', 'disarm');
  await until('it is stored', async () => (await stored(one, 'targets'))[0]?.value.count === 5);
});

test('from the moment that the quorum is lost, a write is refused and changes nothing', async (t) => {
  const [one] = await pair(t);
  await one.fleet.apply(guestService());
  const before = catalogueOf(one.fleet.store);
  // etcd's own leader is the one that would still take a write.
  const survivor = await etcd.leader();
  const others = etcd.members.filter((member) => member !== survivor);
  await Promise.all(others.map((member) => member.kill()));
  const writes = [
    one.fleet.apply(guestService({ capacity: 7 })),
    one.fleet.store.catalogue.registries.put('registry.test', login('x')),
    one.fleet.store.inTurn(() => one.fleet.scale('web', 5, 'A test asks.')),
  ];
  await Promise.all(writes.map((write) => assert.rejects(write, /etcd.*Nothing was changed/)));
  await Promise.all(others.map((member) => member.start()));
  await etcd.healthy();
  const three = await joinFleet(t, etcd, 'three');
  await inStep(one, three);
  assert.deepEqual(catalogueOf(three.fleet.store), before);
});
