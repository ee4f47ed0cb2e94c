import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { restoreBackup } from '../../cli/backup/restore-backup.ts';
import { electionValue, readElection } from '../../fleet/ha/etcd/election-state.ts';
import { EtcdKeyCodec, sharedEntries } from '../../fleet/ha/replica/key-codec.ts';
import { CATALOGUE, MARKER } from '../../fleet/ha/replica/layout.ts';
import { KINDS } from '../../fleet/state/store/shared-tables.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { scratchDir } from '../support/scratch.ts';
import { CLOCK, oldStore, RELEASED_KEYS } from './old-formats/fixtures.ts';

const EVER = { from: 0, to: CLOCK.now() };

function open(t, dataDir) {
  const store = new Store(dataDir, undefined, CLOCK);
  t.after(() => store.close());
  return store;
}

/** Reads every old row back through the store's own methods. */
function assertWhole(store, rows) {
  const oldEntries = (table) => (rows[table] ?? []).map(({ key, value }) => [key, JSON.parse(value)]);
  const oldTargets = new Map(oldEntries('targets'));
  for (const kind of KINDS.filter((kind) => kind !== 'revisions' && kind !== 'sites')) {
    // A restore marks each host.
    const found = [...store.shared.all(kind)].map(([key, { spared: _, ...value }]) => [key, value]);
    const expected = oldEntries(kind).flatMap(([key, value]) => (key.startsWith('@') ? [] : [[key, { ...value }]]));
    assert.deepEqual(new Map(found), new Map(expected), kind);
  }
  assert.deepEqual(store.catalogue.sites.stored, oldTargets.get('@sites/1') ?? []);
  assert.deepEqual(store.followers.get('followers'), oldTargets.get('@name-servers/1'));
  assert.equal(store.shared.newestRevision('web'), 2);
  for (const { key, state } of rows.predictor_state)
    assert.deepEqual(store.history.predictorState(key), JSON.parse(state));
  for (const site of store.catalogue.sites.names) {
    const subject = { service: 'web', site };
    const at = (table) => (rows[table] ?? []).filter((row) => row.site === site);
    const samples = at('samples').map(({ cpu: _, ...sample }) => sample);
    assert.ok(samples.length > 0);
    assert.deepEqual(store.history.samples(subject, 100), samples);
    for (const kind of ['decision', 'deploy']) {
      assert.deepEqual(
        store.history[`${kind}s`](subject, 100),
        at(`${kind}s`).map((row) => JSON.parse(row[kind])),
      );
    }
    const supplied = store.cycles.steps(subject, EVER, 1).filter(({ ready }) => ready !== null);
    const supplyOf = ({ ready, desired, capacity, forecast }) => [ready, desired, capacity, forecast];
    assert.deepEqual(supplied.map(supplyOf), at('supply').map(supplyOf));
    assert.equal(store.cycles.spans(subject, EVER, 100).length, at('spans').length);
  }
}

/** Packs the store as both old versions did. */
function backupOf(dataDir, format) {
  const folder = scratchDir();
  cpSync(dataDir, join(folder, 'data'), { recursive: true });
  const bytes = readFileSync(join(dataDir, 'fleet.db'));
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  const files = [{ path: 'fleet.db', size: bytes.length, sha256, executable: false }];
  const manifest = { format: 1, edgetide: '0.1.0', created: new Date(CLOCK.now()), store: format, files };
  writeFileSync(join(folder, 'edgetide-backup.json'), JSON.stringify(manifest));
  execFileSync('tar', ['--format=ustar', '-czf', 'old.tgz', 'edgetide-backup.json', 'data/fleet.db'], { cwd: folder });
  return join(folder, 'old.tgz');
}

for (const format of [5, 10]) {
  test(`a store of format ${format} opens whole`, (t) => {
    const { dataDir, rows } = oldStore(format);
    assertWhole(open(t, dataDir), rows);
  });

  test(`a backup with a store of format ${format} is restored whole`, async (t) => {
    const [{ dataDir, rows }, restored] = [oldStore(format), scratchDir()];
    await restoreBackup({ archive: backupOf(dataDir, format), dataDir: restored });
    assertWhole(open(t, restored), rows);
  });
}

test('a migrated store has the very keys and values in etcd that 09ff41f wrote for it', (t) => {
  const store = open(t, oldStore(10).dataDir);
  assert.deepEqual(
    [store.catalogue.sites.names, store.followers.get('followers')[0].name],
    [['default', 'north'], 'extra'],
  );
  const released = RELEASED_KEYS.filter(({ key }) => key.startsWith(CATALOGUE) && key !== MARKER);
  assert.deepEqual(
    new EtcdKeyCodec().editsFor(sharedEntries(store)),
    new Map(released.map(({ key, value }) => [key, value])),
  );
});

test('an orchestrator says why it is ineligible in the field that 09ff41f reads and writes', () => {
  const value = '{"format":1,"name":"a","url":"https://a.test","token":"t","handicap":"it reaches no host"}';
  const [{ member }] = readElection([{ key: 'election/members/a', value }]).members;
  assert.deepEqual([member.ineligibleReason, electionValue(member)], ['it reaches no host', value]);
});
