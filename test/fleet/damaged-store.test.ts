import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { before, test } from 'node:test';
import { contentsOf } from '../../cli/backup/write-backup.ts';
import { fleetStatus } from '../../fleet/api/status.ts';
import { HISTORY_TABLES } from '../../fleet/state/store/history-tables.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { edgetide } from '../support/command.ts';
import { openFleet } from '../support/fleet.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const WEB = { service: 'web', site: 'default' };
const [PAGE, ROWS] = [4096, 3000];
const EVER = { from: 0, to: Date.now() };
const whole = scratchDir();

function addRows({ history, cycles, responses }, index) {
  const row = { ...WEB, time: EVER.to - (ROWS + 9 - index) * 30_000 };
  history.addSample({ ...row, interval: 30, demand: index });
  cycles.addSupply({ ...row, ready: 1, desired: 1, capacity: 20, forecast: 1 });
  responses.add(WEB, { from: row.time, to: row.time + 30_000 }, { counts: Array(16).fill(1), errors: 0 });
  history.addDecision({ ...row, before: 1, after: 2, reason: `Number ${index}.` });
  history.addDeploy({ ...row, id: `web-${index}`, pull: 1, boot: 1, probe: 1 });
  history.savePredictorState(`key ${index % 50}`, { index }, row.time);
  cycles.addAction(row, { time: row.time, id: 'x', host: 'h', kind: 'stop', cause: 'Why not.' });
  cycles.addSpan(row, { id: 'x', host: 'h', build: 'b', stage: 'ready', from: row.time - 1, to: row.time });
}

before(async () => {
  const store = new Store(whole);
  await store.catalogue.putService({ service: guestService() }, Date.now());
  store.record(() => {
    for (let index = 0; index < ROWS; index++) addRows(store, index);
  });
  store.close();
});

function copy() {
  const dataDir = scratchDir();
  cpSync(whole, dataDir, { recursive: true });
  return { dataDir, path: join(dataDir, 'fleet.db') };
}

/** Fills one leaf of a table or an index with rubbish. */
function spoil(path, name, at = -1) {
  const database = new DatabaseSync(path);
  const leaves = database
    .prepare("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path")
    .all(name);
  database.close();
  const start = (leaves.at(at).pageno - 1) * PAGE;
  writeFileSync(path, readFileSync(path).fill(0xa5, start, start + PAGE));
}

const INDEXES = ['decisions_by_service', 'decisions_by_time', 'deploys_by_service'];
for (const name of [...HISTORY_TABLES.filter((table) => table !== 'supply'), ...INDEXES]) {
  test(`with a bad page of ${name}, a fleet answers, scales and stores its targets, and names the file`, async () => {
    const { dataDir, path } = copy();
    spoil(path, name);
    const fleet = openFleet(dataDir);
    const { store } = fleet;
    try {
      assert.equal(fleetStatus(fleet.modules).services.length, 1);
      store.record(() => addRows(store, ROWS));
      await store.inTurn(() => fleet.scale('web', 3, 'A test asks.'));
      for (const list of ['samples', 'decisions', 'deploys']) store.history[list](WEB, ROWS);
      store.cycles.steps(WEB, EVER, 30_000);
      for (const rows of ['interval', 'rollup']) store.responses.steps(WEB, EVER, 600_000, rows);
      store.cycles.spans(WEB, EVER, ROWS);
      store.cycles.actions(WEB, EVER, ROWS);
      store.cycles.decisions(WEB, EVER, 'all', ROWS);
      store.cycles.startups(WEB, EVER, ROWS);
      store.record(() => Array.from(store.history.prune(EVER.to - 1000)));
      assert.match(store.warnings.join(), new RegExp(`^${path} is damaged.*edgetide repair`));
    } finally {
      await fleet.close();
    }
    const again = new Store(dataDir);
    assert.equal(again.targets.get('web').count, 3);
    again.close();
  });
}

for (const [harm, apply] of Object.entries({
  'that is cut short': (path) => truncateSync(path, Math.floor(statSync(path).size * 0.7)),
  'with a bad page of revisions': (path) => spoil(path, 'revisions'),
})) {
  test(`a store ${harm} starts with its services and the history that is left, and the damaged file is kept`, async (t) => {
    const { dataDir, path } = copy();
    apply(path);
    const damaged = readFileSync(path);
    const store = new Store(dataDir);
    t.after(() => store.close());
    assert.equal((await store.catalogue.putService(store.catalogue.services.get('web'), 0)).revision, 2);
    assert.ok(store.history.samples(WEB, ROWS).length > ROWS / 2);
    const kept = readdirSync(dataDir).find((name) => name.includes('damaged'));
    assert.deepEqual(readFileSync(join(dataDir, kept)), damaged);
    assert.match(store.warnings.join(), new RegExp(`has been rebuilt.*${kept}`));
  });
}

for (const [harm, apply] of Object.entries({
  'cut to 0 bytes': (path) => truncateSync(path, 0),
  'cut to one page': (path) => truncateSync(path, PAGE),
  deleted: (path) => rmSync(path),
  'with a bad page of services': (path) => spoil(path, 'services'),
  'with a service that is no JSON': (path) =>
    writeFileSync(path, readFileSync(path, 'latin1').replaceAll('{"service":{"name"', '{"service":?"name"'), 'latin1'),
})) {
  test(`a store ${harm} does not start as an empty fleet, and no file changes`, () => {
    const { dataDir, path } = copy();
    apply(path);
    const files = () => readdirSync(dataDir).map((name) => [name, readFileSync(join(dataDir, name))]);
    const found = files();
    assert.throws(() => new Store(dataDir).close(), new RegExp(`Cannot open ${path}.*backup.*repair --force`));
    assert.deepEqual(
      files().filter(([name]) => name !== '.fleet.db.outdated'),
      found,
    );
  });
}

test('repair loses only the bad page, and more than history only by force', async () => {
  const { dataDir, path } = copy();
  const repair = (...flags) => edgetide(['repair', '--data-dir', dataDir, ...flags]);
  spoil(path, 'decisions', 5);
  spoil(path, 'decisions', 30);
  spoil(path, 'samples', 5);
  spoil(path, 'responses', 5);
  const used = new Store(dataDir);
  assert.match((await repair()).stderr, /Another Edgetide process is using/);
  used.close();
  assert.match(
    (await repair()).stdout,
    /has been rebuilt\.\nRows were lost from: decisions, samples, responses\.\n.* is kept as /,
  );
  const store = new Store(dataDir);
  for (const list of ['samples', 'decisions']) assert.ok(store.history[list](WEB, ROWS).length > ROWS - 250, list);
  assert.ok(store.responses.steps(WEB, EVER, 1).length > ROWS - 250);
  assert.deepEqual([store.history.deploys(WEB, ROWS).length, store.catalogue.services.size], [ROWS, 1]);
  store.close();
  assert.match((await repair()).stdout, /is not damaged/);
  assert.doesNotMatch(contentsOf(dataDir).files.join(), /damaged/, 'a backup leaves the damaged file out');

  truncateSync(path, 0);
  assert.equal((await repair()).code, 1);
  assert.equal((await repair('--force')).code, 0);
  new Store(dataDir).close();
});
