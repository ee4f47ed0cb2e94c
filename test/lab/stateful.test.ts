import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { until } from '../support/until.ts';
import { killDaemon } from './harness/daemon.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { DATA, postgresServers, publishPostgresImage, sql, startWriter } from './harness/postgres.ts';

let lab;
let orchestrator;
let image;
let writer;
let watcher;
let mostServers = 0;
const agents = new Map();
/** The host that has the data, and the one that has not. */
let home;
let other;

const poll = (what, check) =>
  until(what, check, Number(process.env.LIMIT ?? 90_000), 200).catch(async (error) =>
    assert.fail(`${error.message}\n${await edgetide('status')}`),
  );
const db = async () => (await orchestrator.client.status()).services.find(({ name }) => name === 'db');
const setLink = (host, ...state) => lab.core.output('ip', ['link', 'set', `to-${host.name}`, ...state]);
const volumesOn = (host) => host.docker('volume', 'ls', '-q');

async function edgetide(...args) {
  const { code, stdout, stderr } = await orchestrator.command(...args);
  assert.equal(code, 0, stderr);
  return stdout;
}

async function refused(...args) {
  const { code, stderr } = await orchestrator.command(...args);
  assert.notEqual(code, 0);
  return stderr;
}

function fileOf({ env, ...changes } = {}) {
  const file = join(lab.dir, 'db.yaml');
  const builds = { postgres: { runtime: 'docker', image } };
  const service = { name: 'db', port: 5432, capacity: 20, volumes: [`pgdata:${DATA}`], builds };
  writeFileSync(file, stringify({ ...service, env: { PASSWORD: { secret: 'password' }, ...env }, ...changes }));
  return file;
}

/** Waits for a sole ready instance that is none of `former`, and that the writer reaches. */
async function serving(...former) {
  const instance = await poll('one instance serves', async () => {
    const [only, ...more] = (await db()).instances;
    return more.length === 0 && only?.state === 'ready' && !former.some(({ id }) => id === only.id) && only;
  });
  const written = writer.acknowledged().length;
  await poll('rows are written again', () => writer.acknowledged().length > written + 2);
  return instance;
}

before(async () => {
  lab = await startLab({ hosts: 2 });
  [image, orchestrator] = await Promise.all([publishPostgresImage(lab), startOrchestrator(lab.core, { interval: 2 })]);
  for (const host of lab.hosts) {
    agents.set(host, await startDockerAgent(host));
    await orchestrator.addHost(agents.get(host).started);
  }
  await orchestrator.client.setSecret('password', Buffer.from('first-password'));
  assert.match(await edgetide('apply', fileOf()), /Stateful: one instance writes pgdata/);
  watcher = setInterval(() => {
    mostServers = Math.max(mostServers, postgresServers(lab).length);
  }, 100);
  writer = startWriter(lab, orchestrator.nameServer, 'db.edge.test');
  const { host } = await serving();
  [home, other] = lab.hosts[0].name === host ? lab.hosts : lab.hosts.toReversed();
});

afterEach(async (t) => {
  assert.equal(mostServers, 1, 'two servers never run at once');
  if (!(await db())) return;
  const { address, host } = await serving();
  const acknowledged = writer.acknowledged();
  const stored = new Set(await sql(lab, address, 'SELECT n FROM entries'));
  assert.deepEqual(
    acknowledged.filter((row) => !stored.has(row)),
    [],
    'no acknowledged row is lost',
  );
  assert.equal(host, home.name);
  t.diagnostic(`all ${acknowledged.length} acknowledged rows are there`);
});

after(async () => {
  clearInterval(watcher);
  await lab.close();
});

test('a release stops the server before it starts the next, on the same volume', async () => {
  const old = await serving();
  await edgetide('apply', fileOf({ env: { MODE: 'fast' } }));
  await serving(old);
  await poll('it is done', async () => (await db()).rollout.state === 'done');
});

test('a release that fails is rolled back', async () => {
  const old = await serving();
  await edgetide('apply', fileOf({ env: { MODE: 'fast', POSTGRES_FLAGS: '-c no_such_setting=1' } }));
  assert.equal((await serving(old)).release, old.release);
  assert.match((await db()).rollout.reason, /did not start in 2 attempts.*no_such_setting/);
  await edgetide('apply', fileOf({ env: { MODE: 'fast' } }));
});

test('a secret’s change replaces it in the same way', async () => {
  const old = await serving();
  await orchestrator.client.setSecret('password', Buffer.from('second-password'));
  assert.notEqual((await serving(old)).release, old.release);
});

test('with its host cut off it is down, says so, and starts nowhere else', async () => {
  const old = await serving();
  await setLink(home, 'nomaster');
  try {
    await poll('it is down', async () => (await db()).problem);
    const status = await edgetide('status');
    assert.match(status, /db: 0 of 1 ready/);
    assert.match(status, new RegExp(`It is down, since its data is on ${home.name}, which is unreachable`));
    assert.match(await refused('volume', 'move', 'db', other.name, '--no-copy'), /may still be running there/);
    await sleep(4000);
    assert.equal(await other.containers('--all'), '');
  } finally {
    await setLink(home, 'master', 'eth0');
  }
  assert.equal((await serving()).id, old.id);
});

test('a drain or a removal of its host names it and asks, and a drain leaves it down until it is undone', async () => {
  const old = await serving();
  const question = new RegExp(`${home.name} has the data of db\\. It will be stopped`);
  for (const args of [['drain'], ['rm'], ['rm', '--force']])
    assert.match(await refused('host', ...args, home.name), question);
  await assert.rejects(orchestrator.client.drainHost(home.name), question);
  await assert.rejects(orchestrator.client.removeHost(home.name), question);
  assert.equal((await serving()).id, old.id);

  assert.match(await edgetide('host', 'drain', home.name, '--yes'), /is drained/);
  const { instances, problem } = await db();
  assert.deepEqual(instances, []);
  assert.match(problem, /It is down.*which is drained/);
  await edgetide('host', 'drain', home.name, '--undo');
  await serving(old);
});

test('it comes back on its own host after a power cut there, and after a crash of the orchestrator meanwhile', async () => {
  const old = await serving();
  await agents.get(home).stop('SIGKILL');
  const startDocker = await killDaemon(home, 'dockerd');
  for (const pid of postgresServers(lab)) process.kill(pid, 'SIGKILL');
  await orchestrator.stop('SIGKILL');
  await orchestrator.startAgain();
  await poll('it is down', async () => /unreachable/.test((await db()).problem));
  await startDocker();
  agents.set(home, await startDockerAgent(home));
  await serving(old);
});

test('a flood of connections, or a command, adds no instance', async () => {
  const old = await serving();
  const flood = `for (let n = 0; n < 400; n++) setTimeout(() => net.connect(5432, '${old.address}').on('error', () => {}).end().resume(), n * 10)`;
  await lab.client.output(process.execPath, ['-e', flood]);
  const { decisions } = await orchestrator.client.history('db', 10);
  assert.ok(
    decisions.some(({ demand }) => demand > 100),
    'the flood was counted',
  );
  assert.match(await edgetide('scale', 'db', '5'), /goes from 1 to 1/);
  assert.match(await refused('pin', 'db', '2'), /:shared/);
  assert.equal((await serving()).id, old.id);
});

test('no other service may write its volume, and a pin to another host does not move it', async () => {
  const old = await serving();
  assert.match(await refused('apply', fileOf({ name: 'twin' })), /db already writes the volume pgdata/);
  const builds = { postgres: { runtime: 'docker', image, hosts: [other.name] } };
  assert.match(
    await edgetide('apply', fileOf({ env: { MODE: 'fast' }, builds })),
    /It stays with its data.*volume move/,
  );
  assert.equal((await serving()).id, old.id);
  assert.equal(await volumesOn(other), '');
});

test('a move takes its data to another host, and leaves the old copy until that is deleted', async () => {
  assert.match(
    await edgetide('volume', 'move', 'db', other.name),
    new RegExp(`now on ${other.name}.*pgdata on ${home.name}`),
  );
  [home, other] = [other, home];
  await serving();
  assert.match(await refused('volume', 'move', 'db', other.name), /already has a volume pgdata/);
  assert.match(await refused('volume', 'rm', 'db'), new RegExp(`deletes pgdata on ${other.name} for good.*--yes`));
  await edgetide('volume', 'rm', 'db', '--yes');
  assert.deepEqual([await volumesOn(other), await volumesOn(home)], ['', 'pgdata']);
  assert.match(await refused('volume', 'rm', 'db', '--yes'), /no unused volume/);
});

test('its data outlives it, and is found by the service that is applied in its place', async () => {
  const old = await serving();
  assert.match(await edgetide('delete', 'db'), /Its data stays/);
  await poll('it has stopped', async () => /pgdata +host\d +unused/.test(await edgetide('volume', 'ls')));
  await edgetide('apply', fileOf());
  await serving(old);
});

test('its data is deleted only by a command', async () => {
  await writer.stop();
  await edgetide('delete', 'db');
  await poll('it has stopped', async () => !(await orchestrator.client.volumes()).volumes[0].inUse);
  assert.equal(await volumesOn(home), 'pgdata');
  await edgetide('volume', 'rm', 'db', '--yes');
  assert.deepEqual([await volumesOn(home), await orchestrator.client.volumes()], ['', { volumes: [] }]);
});
