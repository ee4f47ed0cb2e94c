import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { BIN, follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { outputOf } from './harness/command.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { equipLab } from './harness/lab.ts';
import { buildNetwork } from './harness/network.ts';
import { startSandbox } from './harness/sandbox.ts';

let sandbox;
let lab;
/** The host with a small disk for its agent and another for its Docker. Only its Docker's mount namespace has them. */
let small;
let agent;
let orchestrator;
const disks = {};

const onSmall = (script, ...args) => small.output('nsenter', [`--mount=${small.mounts}`, 'sh', '-c', script, ...args]);
const fill = (disk) => onSmall('cat /dev/zero >>"$0/filler" || true', disk);
const free = (disk) => onSmall('rm "$0/filler"', disk);

/** Its log is on its disk too, as where it was installed without systemd. */
async function startAgent() {
  const flags = [
    '--name',
    small.name,
    '--address',
    small.address,
    '--subnet',
    small.subnet,
    '--advertise',
    small.address,
  ];
  const paths = ['--data-dir', disks.agent, '--docker-socket', small.socket, '--ready-file', `${disks.agent}/ready`];
  const command = ['sh', '-c', 'exec "$@" 2>>"$0/log"', disks.agent, process.execPath, BIN, 'agent', '--json'];
  agent = follow(small.spawn('nsenter', [`--mount=${small.mounts}`, ...command, ...flags, ...paths]));
  return agent.line('the agent has started');
}

before(async () => {
  sandbox = await startSandbox();
  const network = await buildNetwork(sandbox, 2);
  for (const name of ['agent', 'docker']) disks[name] = join(network.hosts[1].dir, name);
  try {
    for (const disk of Object.values(disks)) {
      mkdirSync(disk);
      await outputOf('mount', ['-t', 'tmpfs', '-o', `size=${disk === disks.agent ? 4 : 96}m`, 'tmpfs', disk]);
    }
    lab = await equipLab(sandbox, network);
  } finally {
    await outputOf('umount', Object.values(disks));
  }
  small = lab.hosts[1];
  const [started, roomy] = await Promise.all([startAgent(), startDockerAgent(lab.hosts[0])]);
  orchestrator = await startOrchestrator(lab.core, { interval: 86_400, ttl: 1 });
  const tokenFile = join(small.dir, 'token');
  writeFileSync(tokenFile, await onSmall('cat "$0"', started.tokenFile));
  await orchestrator.addHost({ ...started, tokenFile });
  await orchestrator.addHost(roomy.started);
});
after(() => sandbox.close());

const apply = (count) =>
  orchestrator.client.apply(
    parseService({
      ...{ name: 'web', port: 80, capacity: 20, pullAhead: false, replicas: { min: count, max: count } },
      builds: { nginx: { runtime: 'docker', image: lab.nginxImage } },
    }),
  );
const hostOf = async () => (await orchestrator.client.status()).hosts.find(({ name }) => name === small.name);
const placed = (...hosts) =>
  until(
    `it runs on ${hosts}`,
    async () => {
      const { instances } = (await orchestrator.client.status()).services[0];
      const found = instances.map(({ host, state }) => `${host} ${state}`).sort();
      return String(found) === String(hosts.map((host) => `${host} ready`)) && instances;
    },
    60_000,
  );
const kill = async ({ id }) => small.docker('kill', await small.docker('ps', '-qf', `name=${id}`));
const answers = async () =>
  (await lab.client.run('busybox', ['timeout', '2', 'busybox', 'wget', '-qO-', `http://${small.address}/`])).code === 0;
const isInDns = async () =>
  (await dig(lab.client, orchestrator.nameServer, 'web.edge.test A')).answers.some(
    ({ data }) => data === small.address,
  );

/** Leaves `count` instances, all on the small host, of a service that may also use the other. */
async function crowdSmallHost(count) {
  await orchestrator.command('host', 'drain', 'host1');
  await apply(count);
  const instances = await placed(...Array(count).fill('host2'));
  await orchestrator.command('host', 'drain', 'host1', '--undo');
  return instances;
}

async function assertNamed(disk) {
  const said = `The disk that holds ${disk} is full`;
  await until('status names the disk', async () => (await orchestrator.command('status')).stdout.includes(said));
}

test('a store whose disk fills refuses a new record, takes a change, and stores that once there is room', async () => {
  const script = `
    import { appendFileSync, rmSync } from 'node:fs';
    import { AgentStore } from '${packagePath('agent/state.ts')}';
    import { THIS_MACHINE } from '${packagePath('agent/platform.ts')}';
    const dir = '${disks.agent}/alone';
    const store = new AgentStore(dir, THIS_MACHINE);
    const record = { id: 'old', stage: 'ready' };
    store.add(record);
    try { for (;;) appendFileSync(dir + '/filler', Buffer.alloc(4096)); } catch {}
    store.save({ ...record, stage: 'failed' }, record, 0);
    try { store.add({ id: 'new' }); } catch ({ kind, message }) { console.log(kind, message); }
    rmSync(dir + '/filler');
    while (store.problem) await new Promise((done) => setTimeout(done, 50));
    store.close();
    const reopened = new AgentStore(dir, THIS_MACHINE);
    console.log(JSON.stringify(reopened.records()));
    reopened.close();
    rmSync(dir, { recursive: true });`;
  const [refusal, stored] = (await onSmall('"$0" --input-type=module -e "$1"', process.execPath, script)).split('\n');
  assert.match(refusal, /^invalid Its host cannot store it\. The disk that holds .*alone is full/);
  assert.deepEqual(JSON.parse(stored), [{ id: 'old', stage: 'failed' }]);
});

test('a store that is killed on a full disk, even twice, still has its last changes', async () => {
  const run = (steps) => {
    const script = `
      import { appendFileSync } from 'node:fs';
      import { AgentStore } from '${packagePath('agent/state.ts')}';
      import { THIS_MACHINE } from '${packagePath('agent/platform.ts')}';
      const dir = '${disks.agent}/killed';
      const store = new AgentStore(dir, THIS_MACHINE);
      const fill = () => { try { for (;;) appendFileSync(dir + '/filler', Buffer.alloc(4096)); } catch {} };
      ${steps}
      process.kill(process.pid, 'SIGKILL');`;
    return onSmall('"$0" --input-type=module -e "$1" || true', process.execPath, script);
  };
  await run(`for (const id of ['kept', 'removed']) store.add({ id, stage: 'warm' });
    fill(); store.save({ id: 'kept', stage: 'ready' }, undefined, 0);`);
  await run(`fill(); store.save({ id: 'removed', stage: 'gone' }, undefined, 0);`);
  const found = await run(`fill(); console.log(JSON.stringify([store.records(), store.isGone('removed')]));`);
  await onSmall('rm -r "$0/killed"', disks.agent);
  assert.deepEqual(JSON.parse(found), [[{ id: 'kept', stage: 'ready' }], true]);
});

test('with its own disk full, an agent reports deaths, forwards, restarts and removes, and then catches up', async () => {
  const [first, second, third] = await crowdSmallHost(3);
  // After a clean stop the store has no log with room left in it.
  await agent.stop();
  await fill(disks.agent);
  await startAgent();
  await assertNamed(disks.agent);

  await kill(first);
  await placed('host1', 'host2', 'host2');
  for (let turn = 0; turn < 4; turn++) assert.ok(await answers());
  await fill(disks.agent);
  await agent.stop('SIGKILL');
  await startAgent();
  await kill(second);
  const instances = await placed('host1', 'host1', 'host2');
  assert.ok(instances.some(({ id }) => id === third.id) && (await answers()));
  await kill(third);
  await placed('host1', 'host1', 'host1');
  assert.deepEqual([await isInDns(), await small.containers('--all')], [false, '']);

  await free(disks.agent);
  await until('it has recovered', async () => !(await hostOf()).problem);
  await agent.stop('SIGKILL');
  await startAgent();
  await apply(1);
  await placed('host1');
  const [{ id }] = await crowdSmallHost(1);
  const heardOf = new Set(agent.lines.flatMap((line) => line.instance?.id ?? line.id ?? []));
  assert.deepEqual([...heardOf], [id], 'it had stored that the others were gone');
});

test('with Docker’s disk full, a host is named, gets no instance, and still reports a death', async () => {
  const [instance] = await crowdSmallHost(1);
  const pid = await small.docker(
    'inspect',
    '-f',
    '{{.State.Pid}}',
    await small.docker('ps', '-qf', `name=${instance.id}`),
  );
  await fill(disks.docker);
  await assertNamed(disks.docker);
  await apply(3);
  await placed('host1', 'host1', 'host2');
  process.kill(Number(pid), 'SIGKILL');
  await placed('host1', 'host1', 'host1');
  assert.equal(await isInDns(), false);
  await free(disks.docker);
  await crowdSmallHost(1);
});
