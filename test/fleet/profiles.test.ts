import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Profiler } from '../../fleet/hosts/profiler.ts';
import { UsageWatch } from '../../fleet/hosts/usage-watch.ts';
import { hasImage } from '../../fleet/state/host-images.ts';
import { profileKeyOf } from '../../fleet/state/profile-keys.ts';
import { MOST_PROFILES, ProfileStore, speedOf } from '../../fleet/state/profiles.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { idleState } from '../support/idle-state.ts';
import { guestSpec } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

function storeIn(t, dataDir = scratchDir()) {
  const store = new Store(dataDir);
  t.after(() => store.close());
  return store;
}

const container = (changes) => profileKeyOf(guestSpec({ runtime: 'docker', image: 'one/web@sha256:1', ...changes }));

test('a store of format 6 gains profiles, and keeps its rows', (t) => {
  const dataDir = scratchDir();
  const old = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS.slice(0, 6));
  old.exec(`INSERT INTO targets VALUES ('web', '{"count":3}')`);
  old.close();
  const store = storeIn(t, dataDir);
  const profiles = new ProfileStore(store.profiles);
  profiles.add(container(), 'pi', { boot: 300 }, 0);
  profiles.write();
  assert.deepEqual(new ProfileStore(store.profiles).figure(container(), 'pi', 'boot'), { median: 300, samples: 1 });
  assert.deepEqual([store.targets.get('web'), store.hostNotes.all().size], [{ count: 3 }, 0]);
});

test('a figure ignores outliers, follows a lasting change, and is borrowed from the nearest profile', (t) => {
  const profiles = new ProfileStore(storeIn(t).profiles);
  const boot = (subject, kind, isExact) => profiles.figure(subject, kind, 'boot', isExact)?.median;
  for (let i = 0; i < 40; i++) profiles.add(container(), 'pi', { boot: i % 3 ? 300 : 60_000, latency: 1 }, i);
  assert.deepEqual(profiles.figure(container(), 'pi', 'boot'), { median: 300, samples: 15 });
  for (let i = 0; i < 8; i++) profiles.add(container(), 'pi', { boot: 200 }, 50);
  profiles.add(container(), 'server', { boot: 50 }, 60);

  const elsewhere = container({ service: 'shop', image: 'two/copy@sha256:1', env: { A: '1' }, health: 'tcp' });
  assert.deepEqual(
    [boot(elsewhere, 'pi'), boot(elsewhere, 'pi', true), boot(container(), 'new')],
    [200, undefined, 50],
  );
  assert.equal(boot(container({ image: 'one/web@sha256:2' }), 'pi'), undefined);
  assert.equal(profiles.figure(elsewhere, 'pi', 'latency'), undefined, 'it has another kind of probe');
});

test('past the limit, the profile that was added to longest ago goes, also from the store', (t) => {
  const store = storeIn(t);
  const profiles = new ProfileStore(store.profiles);
  for (const kind of [...Array(MOST_PROFILES).keys(), 0]) profiles.add(container(), `k${kind}`, { boot: 1 }, 0);
  store.writeNow(() => profiles.write());
  profiles.add(container(), 'new', { boot: 1 }, 1);
  store.writeNow(() => profiles.write());
  const kinds = new Set([...store.profiles.all().values()].map(({ kind }) => kind));
  assert.deepEqual([kinds.size, kinds.has('k0'), kinds.has('k1')], [MOST_PROFILES, true, false]);
});

test('a host’s speed is neither that of a tiny pull, nor of one whose layers were there', () => {
  const honest = [10e6, 8000];
  assert.equal(speedOf([[1e4, 300], honest]), 1.25e6);
  assert.equal(speedOf([honest, [900e6, 500], honest]), 1.25e6);
  assert.equal(speedOf([]), undefined);
});

test('CPU per request needs requests, and every instance of a crowded host has its turn', () => {
  let seconds = 0;
  const watch = new UsageWatch((id) => (id === 'i0' ? 100 * seconds : 0));
  const usages = Object.fromEntries(Array.from({ length: 9 }, (_, i) => [`i${i}`, { cpu: 0.2, memory: 5 }]));
  const readings = new Map();
  for (; seconds <= 12; seconds += 2)
    for (const each of watch.report('a', usages, 1000 * seconds)) readings.set(...each);
  assert.deepEqual([readings.size, readings.get('i0').cpu, readings.get('i1').cpu], [9, 2, undefined]);
});

test('an image is forgotten when it is evicted or pulled again, or the host is another machine', (t) => {
  const { state } = idleState(t);
  new Profiler(state);
  const wanted = { runtime: 'xen', image: 'one/web@sha256:1' };
  const holdsAfter = (event) => {
    state.hostNotes.ran('a', 'first', wanted.image, undefined);
    state.agentSaid('a', { type: 'images', changed: [], dropped: [], ...event });
    return hasImage(state, 'a', wanted);
  };
  const snapshotOf = (agentId) => ({ type: 'snapshot', host: { agentId }, instances: [] });
  const kept = [{ evicted: ['sha256:2'] }, { dropped: [wanted] }, snapshotOf('first')];
  const lost = [{ evicted: ['sha256:1'] }, { changed: [{ ...wanted, state: 'pulling' }] }, snapshotOf('second')];
  assert.deepEqual([...kept, ...lost].map(holdsAfter), [true, true, true, false, false, false]);
});
