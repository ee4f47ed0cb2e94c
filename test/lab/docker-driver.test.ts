import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import dockerModule from '../../agent/drivers/docker/index.ts';
import { PLAIN_ENV } from '../../agent/system/program.ts';
import { driverContract, STUBBORN } from '../agent/driver-contract.ts';
import { guestSpec } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { startLab } from './harness/lab.ts';
import { reach } from './harness/reach.ts';

let lab;
let host;
before(async () => {
  lab = await startLab({ hosts: 1 });
  [host] = lab.hosts;
  // The driver runs in this process, outside the host's network, but its firewall table belongs inside.
  const bin = join(host.dir, 'bin');
  mkdirSync(bin);
  writeFileSync(join(bin, 'nft'), `#!/bin/sh\nPATH=\${PATH#*:} exec nsenter --net=${host.netns} nft "$@"\n`, {
    mode: 0o755,
  });
  PLAIN_ENV.PATH = `${bin}:${PLAIN_ENV.PATH}`;
});
after(() => lab.close());

const open = async (agentId, subnet) =>
  (await dockerModule.detect({ dockerSocket: host.socket, subnet }))({
    agentId,
    dataDir: '',
    imagesInUse: () => [],
    warn: console.warn,
  });
const nginx = (changes) =>
  guestSpec({ runtime: 'docker', image: lab.nginxImage, command: undefined, port: 80, ...changes });
const answers = async (machine, address) =>
  (await machine.run('busybox', ['timeout', '1', 'busybox', 'wget', '-qO-', `http://${address}/`])).code === 0;

function contractWith(changes) {
  return () => ({
    open: (agent) => open(agent, agent === 'first' ? host.subnet : undefined),
    serving: nginx({ command: ['sh', '-c', 'echo "GREETING=$GREETING"; exec nginx'], ...changes }),
    stubborn: nginx({ command: ['sh', '-c', STUBBORN], ...changes }),
    crashing: nginx({ command: ['sh', '-c', 'echo boom >&2; exit 3'], ...changes }),
    answers: ({ address }) => answers(lab.client, address),
    async connect({ address }) {
      const socket = connect(await reach(lab.client, address, 80), '127.0.0.1');
      await once(socket, 'connect');
      return () => socket.destroy();
    },
    kill: async ({ id }) => host.docker('kill', await host.docker('ps', '-qf', `label=io.edgetide.instance=${id}`)),
  });
}
driverContract('docker', contractWith({}), { hasSignals: true });
driverContract('docker with a named OCI runtime', contractWith({ ociRuntime: 'alternate' }));

async function run(t, driver, id, changes) {
  t.after(() => driver.remove(id));
  const launch = { id, address: driver.subnet.addresses[100], spec: nginx(changes) };
  await driver.pull(launch.spec, t.signal);
  await driver.start(launch);
  return launch;
}

test('a container’s cgroup gives what Docker’s own figures do', async (t) => {
  const driver = await open('first');
  await run(t, driver, 'gauged', {});
  // Its counters then stand still.
  await driver.pause('gauged');
  const [quick, docker] = [await driver.quickConsumption('gauged'), await driver.consumption('gauged')];
  assert.deepEqual(Object.keys(quick), ['cpuSeconds', 'memory'], 'it did not ask Docker');
  assert.ok(Math.abs(quick.cpuSeconds - docker.cpuSeconds) < 0.005 && Math.abs(quick.memory - docker.memory) < 2 ** 20);
});

test('a container gets its limits, volumes, runtime and labels', async (t) => {
  const driver = await open('first');
  const command = ['sh', '-c', 'echo $(EDGETIDE_ADDRESS) >/data/written'];
  const { address } = await run(t, driver, 'limited', {
    cpus: 0.5,
    memory: 2 ** 26,
    volumes: [`${host.dir}:/data`],
    ociRuntime: 'alternate',
    command,
  });
  await driver.exited('limited', t.signal);
  const [{ HostConfig, Config }] = JSON.parse(await host.docker('inspect', 'edgetide-limited-first'));
  assert.deepEqual([HostConfig.NanoCpus, HostConfig.Memory, HostConfig.Runtime], [5e8, 2 ** 26, 'alternate']);
  assert.deepEqual(
    ['service', 'build', 'revision'].map((label) => Config.Labels[`io.edgetide.${label}`]),
    ['web', 'main', '1'],
  );
  assert.equal(readFileSync(join(host.dir, 'written'), 'utf8').trim(), address);
});

test('only a container that cannot hear its stop signal, and has no volume, is not waited for', async (t) => {
  const driver = await open('first');
  const init = realpathSync(await host.output('which', ['docker-init']));
  const deaf = ['sh', '-c', 'echo begun; exec sleep 600'];
  const specs = {
    deaf: { command: deaf },
    writer: { command: deaf, volumes: ['written:/data'] },
    ignoring: { command: ['sh', '-c', 'trap "" TERM; echo begun; exec sleep 600'] },
    // As an init does, it waits for the signal with no handler.
    init: { command: ['/init', '--', 'sh', '-c', STUBBORN], volumes: [`${init}:/init:ro`] },
  };
  for (const [at, [id, spec]] of Object.entries(specs).entries()) {
    t.after(() => driver.remove(id, 0));
    await driver.start({ id, address: driver.subnet.addresses[100 + at], spec: nginx(spec) });
    await until('it has begun', () => driver.logs(id, 1));
  }
  const patient = ['ignoring', 'init', 'writer'];
  const removals = patient.map((id) => driver.remove(id));
  await sleep(1000);
  await driver.remove('deaf');
  const running = (await driver.list()).flatMap(({ id, running }) => (running ? id : []));
  await host.docker('kill', ...running.map((id) => `edgetide-${id}-first`));
  await Promise.all(removals);
  assert.deepEqual(running.sort(), patient);
});

test('a container that outgrows its memory is reported so', async (t) => {
  const driver = await open('first');
  await run(t, driver, 'greedy', { memory: 2 ** 24, command: ['sh', '-c', 'sleep 1; x=x; while :; do x=$x$x; done'] });
  assert.match(await driver.exited('greedy', t.signal), /ran out of memory$/);
});

test('an OCI runtime that Docker does not have is named', async (t) => {
  await assert.rejects(
    run(t, await open('first'), 'sandboxed', { ociRuntime: 'runsc' }),
    /Docker cannot start it: .*runtime.*runsc/i,
  );
});

test('containers can have IPv6 addresses, and a restarted agent keeps its subnet', async (t) => {
  const driver = await open('six', 'fd00:78::/64');
  const { address } = await run(t, driver, 'modern', {});
  await until('it answers', () => answers(host, `[${address}]`));
  assert.equal((await open('six')).subnet.cidr, 'fd00:78::/64');
  await assert.rejects(open('six', 'fd00:79::/64'), /cannot make the agent’s network.*remove the instances first/);
});

test('a container starts with its files and secrets in place, as they were given', async (t) => {
  const driver = await open('first');
  t.after(() => driver.remove('filled'));
  const long = `/srv/${'deep/'.repeat(30)}naïve $(id).txt`;
  const files = {
    '/www/index.html': { text: 'mine' },
    [long]: { text: '' },
    '/run/key': { secret: 'key', mode: '0600', owner: 65_534 },
  };
  const script = `cat /www/index.html "$0"; od -An -tx1 /run/key; stat -c '%a %u' /run/key /www/index.html; echo "$WORD"`;
  const spec = nginx({ files, secretEnv: { WORD: 'word' }, command: ['sh', '-c', script, long] });
  const secrets = { key: 'AP8K', word: Buffer.from('a "b"').toString('base64') };
  await driver.start({ id: 'filled', address: driver.subnet.addresses[100], spec, secrets });
  await driver.exited('filled', t.signal);
  assert.equal(await driver.logs('filled', 10), 'mine 00 ff 0a\n600 65534\n644 0\na "b"\n');
});
