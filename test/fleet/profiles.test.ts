import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Profiler } from '../../fleet/hosts/profiler.ts';
import { hasImage } from '../../fleet/state/host-images.ts';
import { profileKeyOf } from '../../fleet/state/profile-keys.ts';
import { MOST_PROFILES, ProfileStore, speedOf } from '../../fleet/state/profiles.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { idleState } from '../support/idle-state.ts';
import { guestService, guestSpec, hostNamed } from '../support/samples.ts';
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

test('CPU per request needs requests, and every instance of a crowded host has its turn', async (t) => {
  const { state, clock, adopt, setHost } = idleState(t);
  new Profiler(state);
  setHost(hostNamed('a'));
  const names = Array.from({ length: 9 }, (_, at) => `s${at}`);
  const keys = names.map((name) => {
    const entry = { service: guestService({ name, env: { NAME: name } }), revision: 1 };
    const [spec] = specsOf(entry);
    adopt('services', name, entry);
    state.instances.report('a', { ...labelsOf(spec), id: name, state: 'ready', version: 1, createdAt: 0 });
    return profileKeyOf(spec);
  });
  const instances = Object.fromEntries(names.map((id) => [id, { cpu: 0.2, memory: 5 }]));
  for (let reports = 0; reports < 7; reports++) {
    state.agentSaid('a', {
      type: 'connections',
      instances: { s0: { opened: 200, open: 0 }, s1: { opened: 0, open: 0 } },
    });
    state.agentSaid('a', { type: 'figures', host: {}, instances });
    await clock.run(2000);
  }
  const medians = (measure) => keys.map((key) => state.profiles.figure(key, '', measure, true)?.median);
  assert.deepEqual(medians('memory'), Array(9).fill(5));
  for (const measure of ['cpu', 'busyConnection']) assert.deepEqual(medians(measure), [2, ...Array(8).fill(undefined)]);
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
