import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Events } from '../../fleet/state/events.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { parseService } from '../../lib/model/service.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const web = { service: 'web', site: 'default' };
const DAY = 86_400_000;

test('a database is migrated forward with its rows, and one from a newer version is left alone', () => {
  const path = join(scratchDir(), 'x.db');
  const first = ['CREATE TABLE t (a); INSERT INTO t VALUES (1)'];
  const second = [...first, 'ALTER TABLE t ADD b DEFAULT 2'];
  openDatabase(path, first).close();
  assert.throws(() => openDatabase(path, [...second, 'NOT SQL']), /Cannot open/);
  openDatabase(path, second).close();
  assert.throws(() => openDatabase(path, first), /has format 2, and this Edgetide reads up to 1/);
  const database = openDatabase(path, second);
  assert.deepEqual({ ...database.prepare('SELECT * FROM t').get() }, { a: 1, b: 2 });
  database.close();
});

test('a store that is in use, or is no store, is refused with the cause', (t) => {
  const dataDir = scratchDir();
  const store = new Store(dataDir);
  t.after(() => store.close());
  assert.throws(() => new Store(dataDir), /Another Edgetide process is using/);
  const other = scratchDir();
  writeFileSync(join(other, 'fleet.db'), 'not a database, but long enough to be mistaken for one');
  assert.throws(() => new Store(other), /Cannot open .*not a database/);
});

test('revisions keep rising through a delete, and history keeps counts over gaps until it is pruned', async (t) => {
  const store = new Store(scratchDir());
  t.after(() => store.close());
  const { catalogue, history } = store;
  await catalogue.putService({ service: guestService() }, 0);
  await catalogue.services.remove('web');
  assert.equal((await catalogue.putService({ service: guestService() }, 1)).revision, 2);

  for (const [time, demand] of [
    [0, 5],
    [DAY, 7],
    [DAY, null],
    [2 * DAY, null],
  ])
    history.addSample({ ...web, time, interval: 30, demand });
  assert.deepEqual(
    history.samples(web, 9).map(({ demand }) => demand),
    [5, 7, null],
  );
  Array.from(history.prune(0.5 * DAY));
  assert.deepEqual(
    history.samples(web, 9).map(({ demand }) => demand),
    [7, null],
  );
});

test('a write that fails is reported and undone, and does not throw', (t) => {
  const faults = [];
  const store = new Store(
    scratchDir(),
    new Events().on('announced', ({ message }) => faults.push(message)),
  );
  t.after(() => store.close());
  store.record(() => {
    store.targets.set('web', { count: 1 });
    throw new Error('disk full');
  });
  assert.match(faults.join(), /cannot be written \(disk full\)/);
  assert.equal(store.targets.get('web'), undefined);
});

test('the release of a service stays the same across versions, or an upgrade would restart every instance', () => {
  const builds = { nginx: { runtime: 'docker', image: 'nginx:1.27', env: { B: '2', A: '1' } } };
  const release = (changes) =>
    specsOf({
      service: parseService({ name: 'web', port: 80, capacity: 20, health: 'tcp', builds, ...changes }),
      revision: 1,
    })[0].release;
  assert.equal(release({}), '14c3bb38afc2e8f9');
  assert.equal(release({ capacity: 50, replicas: { max: 3 } }), release({}));
  assert.notEqual(release({ env: { C: '3' } }), release({}));
});

test('a store of format 1 opens whole, and takes what format 2 added', async (t) => {
  const dataDir = scratchDir();
  const old = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS.slice(0, 1));
  const entry = { service: guestService(), revision: 3 };
  old.prepare('INSERT INTO services VALUES (?, ?)').run('web', JSON.stringify(entry));
  old.exec("INSERT INTO samples VALUES ('web', 'default', 30000, 30, 7)");
  old.close();

  const store = new Store(dataDir);
  t.after(() => store.close());
  assert.deepEqual(store.catalogue.services.get('web'), entry);
  assert.deepEqual(store.history.samples(web, 9), [{ ...web, time: 30_000, interval: 30, demand: 7 }]);
  await store.catalogue.registries.put('registry.example:5000', { plainHttp: true });
  store.history.addDeploy({ ...web, id: 'web-1', time: 1 });
  assert.equal(store.history.deploys(web, 9).length, 1);
});
