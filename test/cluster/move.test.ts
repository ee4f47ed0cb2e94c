import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { sharedEntries } from '../../fleet/ha/replica/key-codec.ts';
import { STORE } from '../../fleet/ha/replica/layout.ts';
import { leaveEtcd, leaveWithoutEtcd, moveToEtcd } from '../../fleet/ha/replica/transfer.ts';
import { checkStart, setMembership } from '../../fleet/state/membership.ts';
import { KINDS } from '../../fleet/state/store/shared-tables.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { localAgent, settled } from '../support/bench.ts';
import { openFleet } from '../support/fleet.ts';
import { DNS } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import {
  catalogueOf,
  clientFor,
  fillCatalogue,
  inStep,
  joinFleet,
  keyringIn,
  readSnapshot,
} from './harness/replicas.ts';

const etcd = await startEtcd({ size: 3 });
after(() => etcd.stop());

/** A single machine's data, with every kind of entry. Its host is down by the time that a test has a copy. */
const original = scratchDir();
before(async () => {
  const [fleet, agent] = [openFleet(original), await localAgent()];
  try {
    await fleet.nameServers.claim('test', DNS);
    await fleet.links.add({ url: agent.url, token: agent.token });
    assert.match(fleet.links.publicKey, /^ssh-/);
    await fillCatalogue(fleet, guestService());
    const demand = Array.from({ length: 12_000 }, (_, i) => (i % 97 === 0 ? null : i / 7));
    fleet.store.writeNow(() => fleet.store.settings.set('retention/1', { days: 35 }));
    await fleet.seed('web', { interval: 30, demand, timeZone: 'UTC' });
    await settled(fleet, 2);
    fleet.hostNotes.ran('a', agent.info.agentId, 'registry.test:5000/web:1', undefined);
  } finally {
    await fleet.close();
    await agent.close({ removeInstances: true });
  }
});

function copyOf(dataDir = original) {
  const copy = scratchDir();
  cpSync(dataDir, copy, { recursive: true });
  return copy;
}

async function withStore(dataDir, work) {
  const store = new Store(dataDir);
  try {
    return await work(store);
  } finally {
    store.close();
  }
}

const byKey = (entries) => new Map(entries.map(({ kind, key, value }) => [`${kind}/${key}`, value]));
const wholeOf = (store) => ({ catalogue: catalogueOf(store), samples: [...store.history.everySample()] });
const startsAlone = (store) => {
  try {
    checkStart(store, 'there', false);
    return true;
  } catch {
    return false;
  }
};

/** A client that is cut off at its `nth` transaction, before etcd has it or after. */
function cutOff(client, nth, isApplied) {
  let count = 0;
  const transact = async (...args) => {
    if (++count < nth) return client.transact(...args);
    if (isApplied) await client.transact(...args);
    throw new Error('cut off');
  };
  return new Proxy(client, { get: (_, name) => (name === 'transact' ? transact : client[name].bind(client)) });
}

/** Runs `attempt` with a cut at each place in turn. It says whether it was cut. */
async function atEveryCut(client, attempt) {
  let cuts = 0;
  while (await attempt(cutOff(client, 1 + Math.floor(cuts / 2), cuts % 2 === 1))) cuts++;
  return cuts;
}
const wasCut = (run) =>
  run.then(
    () => false,
    (error) => error.message === 'cut off' || Promise.reject(error),
  );

test('a move loses nothing, a second changes nothing, and an empty machine then gets it all', async (t) => {
  const [client, dataDir] = [clientFor(t, etcd), copyOf()];
  const whole = await withStore(dataDir, async (store) => {
    assert.throws(() => checkStart(store, dataDir, true), /has not been moved to etcd. Run `edgetide etcd move`/);
    const entries = sharedEntries(store);
    assert.deepEqual([...new Set(entries.map(({ kind }) => kind))], KINDS);
    assert.deepEqual(await moveToEtcd(store, client, keyringIn()), { changed: true, pagesLeft: 0 });
    const moved = await readSnapshot(client);
    assert.deepEqual(byKey(moved.entries), byKey(JSON.parse(JSON.stringify(entries))));
    assert.equal((await moveToEtcd(store, client, keyringIn())).changed, false);
    assert.equal((await readSnapshot(client)).revision, moved.revision);
    assert.throws(() => checkStart(store, dataDir, false), /is kept in etcd/);
    return wholeOf(store);
  });
  assert.ok(whole.samples.length > 11_000);
  const { fleet, becomes } = await joinFleet(t, etcd, 'new');
  await becomes('leader');
  await until('it has the history', () => wholeOf(fleet.store).samples.length === whole.samples.length);
  assert.deepEqual(wholeOf(fleet.store), whole);
  assert.equal(fleet.instances.ofService('web').length, 2);
  assert.equal(fleet.store.catalogue.volumes.get('removed').writers[0].host, 'a');
  assert.equal(fleet.targets.hold(guestService()).kind, 'pinned');
});

test('a move that is cut off anywhere never leaves two truths, and the next run completes it', async (t) => {
  const client = clientFor(t, etcd);
  const cuts = await atEveryCut(client, (failing) =>
    withStore(copyOf(), async (store) => {
      await client.transact({ operations: [{ deletePrefix: STORE }] });
      if (!(await wasCut(moveToEtcd(store, failing, keyringIn())))) return false;
      const { marker } = await readSnapshot(client);
      assert.ok(!marker || marker.moving || !startsAlone(store));
      await moveToEtcd(store, client, keyringIn());
      const done = await readSnapshot(client);
      assert.deepEqual([done.marker.moving, done.entries.length], [undefined, sharedEntries(store).length]);
      assert.equal(startsAlone(store), false);
      return true;
    }),
  );
  assert.ok(cuts >= 10);
});

test('no orchestrator leads a half-moved fleet', async (t) => {
  const client = clientFor(t, etcd);
  await withStore(copyOf(), (store) => wasCut(moveToEtcd(store, cutOff(client, 2, true), keyringIn())));
  const { fleet } = await joinFleet(t, etcd, 'early');
  assert.match(fleet.leadership.problem, /half moved/);
  assert.equal(fleet.store.catalogue.services.size, 0);
});

test('a move refuses another fleet, even with --replace, but not an empty one that has stopped', async (t) => {
  const client = clientFor(t, etcd);
  const early = await joinFleet(t, etcd, 'early');
  await early.becomes('leader');
  await withStore(copyOf(), async (store) => {
    await assert.rejects(
      moveToEtcd(store, client, keyringIn()),
      /early leads the fleet in etcd. Stop every orchestrator/,
    );
    await early.stop();
    assert.equal((await moveToEtcd(store, client, keyringIn())).changed, true);
  });
  const { revision } = await readSnapshot(client);
  await withStore(copyOf(), async (store) => {
    setMembership(store, { fleet: 'another', onEtcd: false });
    await assert.rejects(moveToEtcd(store, client, keyringIn(), { replace: true }), /holds another fleet/);
    assert.ok(startsAlone(store));
  });
  assert.equal((await readSnapshot(client)).revision, revision);
  const again = await joinFleet(t, etcd, 'early', { dataDir: early.dataDir });
  await until('it has joined the moved fleet', () => again.fleet.store.catalogue.services.has('web'));
});

test('leaving brings a stale machine up to date, wherever it is cut off, and no other can lead after', async (t) => {
  const [client, stale] = [clientFor(t, etcd), copyOf()];
  await withStore(stale, (store) => moveToEtcd(store, client, keyringIn()));
  const other = await joinFleet(t, etcd, 'other');
  await other.becomes('leader');
  await other.fleet.apply(guestService({ name: 'later', port: 9 }));
  await other.fleet.seed('later', { interval: 3600, demand: [1, 2, 3], timeZone: 'UTC' });
  await other.fleet.secrets.remove('password');
  await withStore(stale, (store) => assert.rejects(leaveEtcd(store, client, keyringIn()), /other leads/));
  await until('it has the history', () => wholeOf(other.fleet.store).samples.length > 11_800);
  await other.stop();
  const whole = await withStore(other.dataDir, wholeOf);

  let left: string;
  const cuts = await atEveryCut(client, async (failing) => {
    await withStore(other.dataDir, (store) => moveToEtcd(store, client, keyringIn()));
    left = copyOf(stale);
    return withStore(left, async (store) => {
      const isCut = await wasCut(leaveEtcd(store, failing, keyringIn()));
      assert.equal(await leaveEtcd(store, client, keyringIn()), isCut);
      assert.deepEqual(catalogueOf(store), whole.catalogue);
      assert.equal([...store.history.everySample()].length, whole.samples.length);
      assert.deepEqual([startsAlone(store), await client.keys(STORE)], [true, []]);
      return isCut;
    });
  });
  assert.ok(cuts >= 4);
  const alone = openFleet(left);
  t.after(() => alone.close());
  assert.equal(alone.leadership.electedEpoch, 2);
  const late = await joinFleet(t, etcd, 'other', { dataDir: other.dataDir });
  assert.match(late.fleet.leadership.problem, /etcd does not hold this fleet/);
});

test('an older copy follows etcd, unless it is moved over it with --replace', async (t) => {
  const [client, dataDir] = [clientFor(t, etcd), copyOf()];
  await withStore(dataDir, (store) => moveToEtcd(store, client, keyringIn()));
  const backup = copyOf(dataDir);
  const one = await joinFleet(t, etcd, 'one', { dataDir });
  await one.becomes('leader');
  await one.fleet.deleteService('web');
  const restored = await joinFleet(t, etcd, 'restored', { dataDir: copyOf(backup) });
  await inStep(one, restored);
  assert.equal(restored.fleet.store.catalogue.services.size, 0);
  await restored.stop();
  await one.stop();
  await withStore(backup, async (store) => {
    assert.ok(leaveWithoutEtcd(store));
    await assert.rejects(moveToEtcd(store, client, keyringIn()), /still holds this fleet.*--replace/);
    await moveToEtcd(store, client, keyringIn(), { replace: true });
  });
  const { fleet, becomes } = await joinFleet(t, etcd, 'one', { dataDir });
  await becomes('leader');
  assert.equal(fleet.targets.hold(guestService()).count, 2);
});
