import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { stringify } from 'yaml';
import { Store } from '../../fleet/state/store/store.ts';
import { BIN } from '../support/command.ts';
import { releasedCommand } from '../support/released.ts';
import { until } from '../support/until.ts';
import { startDockerAgentOf, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { DATA, publishPostgresImage, sql, startWriter } from './harness/postgres.ts';
import { makeOperator, startSshHost } from './harness/ssh-operator.ts';

let lab;
let orchestrator;
let operator;
/** Of the first host, which is routed. The second is forwarded, and `host add` installs its agent over SSH. */
let agent;
let files;
let writer;
/** As the last release left them. */
let running;
let history;

const poll = (what, check) => until(what, check, 90_000, 200);
const service = async (name) => (await orchestrator.client.status()).services.find((each) => each.name === name);

async function addHosts(bin) {
  const [routed, forwarded] = lab.hosts;
  agent = await startDockerAgentOf(bin, routed, []);
  await orchestrator.addHost(agent.started);
  const args = [bin, 'host', 'add', `admin@${forwarded.address}`, '--url', orchestrator.started.editorUrl];
  return lab.core.output(process.execPath, args, { env: operator.env });
}

async function edgetide(...args) {
  const { code, stdout, stderr } = await orchestrator.command(...args);
  assert.equal(code, 0, stderr);
  return stdout;
}

function apply(name, changes) {
  const file = join(lab.dir, `${name}.yaml`);
  writeFileSync(file, stringify({ name, capacity: 1000, ...files[name], ...changes }));
  return edgetide('apply', file);
}

/** Once every service has its count and nothing else: the instances, and the containers with their times of start. */
async function atRest() {
  const ids = await poll('all is at rest', async () => {
    const { services, hosts } = await orchestrator.client.status();
    const isWhole = ({ desired, instances }) =>
      instances.length === desired && instances.every(({ state }) => state === 'ready');
    const isCalm = services.every(isWhole) && hosts.every(({ state }) => state === 'up');
    return isCalm && services.flatMap(({ instances }) => instances.map(({ id }) => id)).sort();
  });
  const containers = [];
  for (const host of lab.hosts) {
    const own = (await host.containers('--all')).split('\n').sort();
    containers.push(await host.docker('inspect', '--format={{.Name}} {{.State.StartedAt}} {{.State.Running}}', ...own));
  }
  return { ids, containers };
}

async function afterTwoDecisions() {
  const since = Date.now();
  await poll('the flow has decided', async () => (await service('web')).decision?.time > since + 2000);
}

async function assertNoRowIsLost() {
  const written = writer.acknowledged().length;
  await poll('rows are written', () => writer.acknowledged().length > written);
  const acknowledged = writer.acknowledged();
  const [{ address, hostAddress = address }] = (await service('db')).instances;
  const stored = new Set(await sql(lab, hostAddress, 'SELECT n FROM entries'));
  assert.deepEqual(
    acknowledged.filter((row) => !stored.has(row)),
    [],
  );
}

before(async () => {
  const released = await releasedCommand();
  lab = await startLab({ hosts: 2 });
  const postgres = await publishPostgresImage(lab);
  operator = await makeOperator(lab.core);
  operator.trust(await startSshHost(lab.hosts[1], operator));
  orchestrator = await startOrchestrator(lab.core, { interval: 1, bin: released });
  await addHosts(released);

  const builds = { main: { runtime: 'docker', image: lab.nginxImage } };
  files = {
    web: { port: 80, replicas: { min: 2 }, files: { '/www/key': { secret: 'key' } }, builds },
    db: { port: 5432, volumes: [`pgdata:${DATA}`], builds: { main: { runtime: 'docker', image: postgres } } },
    logs: { port: 80, replicas: { min: 2 }, volumes: ['logs:/var/log/nginx'], builds },
  };
  await orchestrator.client.setSecret('key', Buffer.from('from before the upgrade'));
  await edgetide('record', 'add', 'mail', 'A', '192.0.2.1');
  for (const name of Object.keys(files)) await apply(name);
  running = await atRest();
  writer = startWriter(lab, orchestrator.nameServer, 'db.edge.test');
  await afterTwoDecisions();
  await assertNoRowIsLost();
  history = await orchestrator.client.history('web', 10_000);
  await lab.core.output(process.execPath, [
    released,
    'backup',
    join(lab.dir, 'backup.tgz'),
    '--data-dir',
    orchestrator.dataDir,
  ]);
});
after(() => lab.close());

test('a new orchestrator takes over the store and the old agents, and restarts nothing', async () => {
  await orchestrator.stop('SIGKILL');
  await orchestrator.startAgain(BIN);
  await afterTwoDecisions();
  assert.deepEqual(await atRest(), running);
  assert.equal((await dig(lab.core, orchestrator.nameServer, 'mail.edge.test A')).answers[0].data, '192.0.2.1');
  const kept = await orchestrator.client.history('web', 10_000);
  for (const kind of ['samples', 'decisions', 'deploys']) {
    assert.ok(history[kind].length > 0);
    assert.deepEqual(kept[kind].slice(0, history[kind].length), history[kind], kind);
  }
  for (const name of ['web', 'db']) assert.match(await apply(name), /is unchanged/);
});

test('a stored service is tied to where it runs, and one with several writers keeps them and asks', async () => {
  const { stateful, instances } = await service('db');
  assert.deepEqual(stateful.hosts, [instances[0].host]);
  assert.match(await edgetide('status'), /logs: 2 of 2 ready.*2 instances write its volumes.*until you choose/s);
  await assertNoRowIsLost();
});

test('the old agents’ instances stay in DNS, and whatever needs a command says to upgrade the agents', async () => {
  for (const command of [['status'], ['host', 'ls']]) {
    const text = await edgetide(...command);
    assert.match(text, /host1 +up, needs upgrade.*host2 +up, needs upgrade/s);
    assert.match(text, /agent on host2 speaks protocol 1.*Upgrade it with `edgetide host add`/);
  }
  const addresses = (await service('web')).instances.map(({ address, hostAddress = address }) => hostAddress);
  await poll('DNS has given each address', async () => {
    const { answers } = await dig(lab.core, orchestrator.nameServer, 'web.edge.test A');
    for (const { data } of answers) if (addresses.includes(data)) addresses.splice(addresses.indexOf(data), 1);
    return addresses.length === 0;
  });
  const drain = await orchestrator.command('host', 'drain', 'host1', '--yes');
  assert.match(drain.stderr, /agent on host1 speaks protocol 1/);

  await apply('late', files.web);
  assert.match((await service('late')).problem, /cannot start.*needs its agent upgraded/);
  await orchestrator.client.deleteService('late');
  assert.deepEqual(await atRest(), running);
});

test('`host add` upgrades the agents, which take over the running instances', async () => {
  await agent.stop('SIGTERM');
  assert.match(await addHosts(BIN), /is upgraded/);
  await afterTwoDecisions();
  assert.deepEqual(await atRest(), running);
  assert.doesNotMatch(await edgetide('status'), /needs upgrade|speaks protocol/);
  await assertNoRowIsLost();
});

test('choosing to share the volume restarts nothing, and choosing one writer stops only the other', async () => {
  await apply('logs', { volumes: ['logs:/var/log/nginx:shared'] });
  assert.equal((await service('logs')).stateful, undefined);
  assert.deepEqual(await atRest(), running);

  await apply('logs', { replicas: { min: 1 } });
  const [, kept] = (await service('logs')).instances;
  await edgetide('volume', 'move', 'logs', kept.host);
  await atRest();
  assert.deepEqual(
    (await service('logs')).instances.map(({ id }) => id),
    [kept.id],
  );
});

test('the first releases after the upgrade keep the data and the secret', async () => {
  await apply('db', { env: { MODE: 'new' } });
  await apply('web', { env: { MODE: 'new' }, rollout: { stepTime: 0 } });
  await poll('both are replaced', async () => {
    const instances = [...(await service('db')).instances, ...(await service('web')).instances];
    return instances.length === 3 && instances.every(({ revision, state }) => revision === 2 && state === 'ready');
  });
  await assertNoRowIsLost();
  const { address } = (await service('web')).instances.find(({ hostAddress }) => !hostAddress);
  assert.equal(
    await lab.client.output('busybox', ['wget', '-qO-', `http://${address}/key`]),
    'from before the upgrade',
  );
});

test('a backup from before the upgrade is restored whole', async (t) => {
  const dataDir = join(lab.dir, 'restored');
  await lab.core.output(process.execPath, [BIN, 'restore', join(lab.dir, 'backup.tgz'), '--data-dir', dataDir]);
  const store = new Store(dataDir);
  t.after(() => store.close());
  const { services, hosts, secrets } = store.catalogue;
  assert.deepEqual(
    [services, hosts, secrets].map((each) => [...each.keys()].join()),
    ['db,logs,web', 'host1,host2', 'key'],
  );
  const samples = store.history.samples({ service: 'web', site: 'default' }, 10_000);
  assert.deepEqual(
    samples.slice(0, history.samples.length).map((each) => ({ ...each })),
    history.samples,
  );
});
