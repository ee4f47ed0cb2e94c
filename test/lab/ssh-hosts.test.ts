import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, existsSync, globSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { after, before, test } from 'node:test';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { parseService } from '../../lib/model/service.ts';
import { fingerprintOf } from '../../lib/support/ssh-keys.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { outputOf } from './harness/command.ts';
import { isListening, startDaemon } from './harness/daemon.ts';
import { startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { makeHostKeys, SUDO_PASSWORD, sshdCommand } from './harness/ssh-host.ts';
import { makeOperator, startSshHost } from './harness/ssh-operator.ts';

// The tests run in order: `outer` joins first, and is then the jump host of `inner`.
let lab, operator, orchestrator, outer, inner;
before(async () => {
  lab = await startLab({ hosts: 2 });
  operator = await makeOperator(lab.core);
  [outer, inner, orchestrator] = await Promise.all([
    startSshHost(lab.hosts[0], operator, { sudoPassword: true }),
    startSshHost(lab.hosts[1], operator),
    startOrchestrator(lab.core, { interval: 86_400, ttl: 1 }),
  ]);
  await inner.output('iptables', ['-A', 'INPUT', '-s', lab.core.address, '-p', 'tcp', '--dport', '22', '-j', 'REJECT']);
});
after(() => lab.close());

const addArgs = (args) => ['host', 'add', ...args, '--url', orchestrator.started.editorUrl];
const add = (args, options = {}) => operator.edgetide(addArgs(args), options);
const addOuter = (...args) =>
  add([`admin@${outer.address}`, '--sudo-password-stdin', ...args], { input: `${SUDO_PASSWORD}\n` });
const sshFile = (name) => join(operator.home, '.ssh', name);
const hostNamed = async (name) => (await orchestrator.client.status()).hosts.find((host) => host.name === name);
const becomes = (name, state) => until(`${name} is ${state}`, async () => (await hostNamed(name)).state === state);

/** Two of sshd's processes hold each connection, and the second may have gone with the first before its turn. */
async function dropTunnels(host) {
  const holders = async () => (await host.output('ss', ['-Htnp', 'sport = :22'])).match(/(?<=pid=)\d+/g);
  await host.run('sh', ['-c', 'kill "$@"', 'sh', ...(await until('a tunnel is open', holders))]);
}

async function succeeds(running) {
  const { code, stdout, stderr } = await running;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

async function fails(running, reason) {
  const { code, stdout, stderr } = await running;
  assert.match(stderr, reason);
  assert.equal(code, 1);
  return stdout;
}

test('an unknown key, a wrong fingerprint and a revoked key are refused before the login', async () => {
  const fingerprint = fingerprintOf(outer.hostKey());
  assert.ok((await outputOf('ssh-keygen', ['-lf', '-'], { input: outer.hostKey() })).includes(fingerprint));
  await fails(addOuter(), /is not in known_hosts.*--host-key/);
  await fails(addOuter('--host-key', fingerprintOf(inner.hostKey()), '--accept-new'), /--host-key does not name/);
  writeFileSync(sshFile('known_hosts'), `@revoked * ${outer.hostKey()}\n`);
  await fails(addOuter('--accept-new'), /known_hosts:1 revokes/);
  rmSync(sshFile('known_hosts'));
  assert.doesNotMatch(readFileSync(join(outer.dir, 'sshd.log'), 'utf8'), /Accepted/);
});

test('on a terminal it asks about the key, for the passphrase and for sudo’s password, and shows neither', async () => {
  renameSync(sshFile('id_ed25519'), sshFile('plain'));
  cpSync(sshFile('plain'), sshFile('locked'));
  await outputOf('ssh-keygen', ['-p', '-N', 'open sesame', '-f', sshFile('locked')]);
  const args = addArgs([`admin@${outer.address}`, '--identity', sshFile('locked'), '--max-instances', '7']);
  const terminal = lab.core.spawn('script', ['-qec', sh`${process.execPath} ${BIN} ${args}`, '/dev/null'], operator);
  const ended = once(terminal, 'close');
  let screen = '';
  terminal.stdout.on('data', (chunk) => {
    screen += chunk;
  });
  for (const [question, answer] of [
    [`${fingerprintOf(outer.hostKey())}. Trust it?`, 'y'],
    ['Passphrase for', 'open sesame'],
    ['sudo password for', SUDO_PASSWORD],
  ]) {
    await until(`it asks: ${question}`, () => screen.includes(question));
    terminal.stdin.write(`${answer}\r`);
  }
  assert.equal((await ended)[0], 0, screen);
  renameSync(sshFile('plain'), sshFile('id_ed25519'));
  assert.doesNotMatch(screen, /sesame|ecret/);
  assert.match(screen, /host1 has joined, with docker\. Clients reach it at 10\.77\.0\.11\./);
  assert.equal(readFileSync(sshFile('known_hosts'), 'utf8'), `${outer.address} ${outer.hostKey()}\n`);
  assert.match(await outer.output('ss', ['-Hltn', 'sport = :7100']), /^LISTEN.* 127\.0\.0\.1:7100 [^\n]*$/);
});

test('a missing or wrong sudo password, and an unknown user, are each explained', async () => {
  await fails(add([`admin@${outer.address}`]), /sudo needs a password.*--sudo-password-stdin/);
  await fails(add([`admin@${outer.address}`, '--sudo-password-stdin'], { input: 'wrong' }), /sudo refused admin@/);
  await fails(add([`stranger@${outer.address}`]), /refused the login.*--identity/);
});

test('a host behind a jump host joins by its alias, with an SSH agent’s key and a hashed RSA host key', async (t) => {
  writeFileSync(
    sshFile('config'),
    `Host inner\n HostName ${inner.address}\n ProxyJump admin@${outer.address}\n User root`,
  );
  writeFileSync(sshFile('known_hosts'), `${inner.address} ${inner.hostKey('rsa')}\n`, { flag: 'a' });
  await outputOf('ssh-keygen', ['-H', '-f', sshFile('known_hosts')]);
  const env = { SSH_AUTH_SOCK: sshFile('agent') };
  const agent = lab.core.spawn('ssh-agent', ['-D', '-a', env.SSH_AUTH_SOCK]);
  await until('the SSH agent listens', () => existsSync(env.SSH_AUTH_SOCK));
  await outputOf('ssh-add', [sshFile('id_ed25519')], { env });
  renameSync(sshFile('id_ed25519'), sshFile('plain'));
  t.after(() => renameSync(sshFile('plain'), sshFile('id_ed25519')));

  await fails(add(['inner', '--jump', 'none'], { env }), /Cannot reach root@10\.77\.0\.12 over SSH \(ECONNREFUSED\)/);
  const output = await succeeds(add(['inner', '--subnet', inner.subnet, '--json'], { env }));
  agent.kill();
  const lines = output.trim().split('\n').map(JSON.parse);
  assert.ok(lines.some(({ step, detail }) => step === 'ssh' && detail.includes(fingerprintOf(inner.hostKey('rsa')))));
  assert.equal(lines.at(-1).routes[0].command, `ip route add ${inner.subnet} via ${inner.address}`);
  await becomes('host2', 'up');
});

test('the orchestrator’s key reaches the agent and the next host, and can do nothing else', async () => {
  const copy = join(lab.dir, 'store-copy');
  cpSync(globSync(join(lab.core.dir, 'orchestrator-*'))[0], copy, { recursive: true });
  const store = new DatabaseSync(globSync(join(copy, '**/fleet.db'))[0]);
  const { privateKey } = JSON.parse(store.prepare('SELECT value FROM ssh_keys').get().value);
  store.close();
  writeFileSync(sshFile('tunnel'), privateKey, { mode: 0o600 });
  const own = ['-F', 'none', '-i', sshFile('tunnel'), '-o', `UserKnownHostsFile=${sshFile('known_hosts')}`];
  const strict = ['-o', 'IdentitiesOnly=yes', '-o', 'BatchMode=yes', '-o', 'ExitOnForwardFailure=yes'];
  const ssh = (...args) =>
    lab.core.run('ssh', [...own, ...strict, `admin@${outer.address}`, ...args], { input: 'GET / HTTP/1.0\r\n\r\n' });

  assert.match((await ssh('-W', `${inner.address}:22`)).stdout, /^SSH-2/);
  assert.match((await ssh('-W', `${outer.address}:22`)).stderr, /administratively prohibited/);
  assert.match((await ssh('-N', '-R', '9000:127.0.0.1:9000')).stderr, /remote port forwarding failed/);
  assert.deepEqual(await ssh('echo in'), { code: 1, stdout: '', stderr: '' });
  const keys = (await outer.shell('cat /home/admin/.ssh/authorized_keys')).split('\n');
  assert.deepEqual([keys[0], keys.length], [operator.publicKey, 2]);
});

test('an upgrade keeps the settings, the instances and a download, and so do two that fail and a failed rollback', async () => {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  await orchestrator.client.apply(parseService({ name: 'web', port: 80, capacity: 20, replicas: { min: 2 }, builds }));
  await readyInstances(orchestrator.client, 2);
  const [container, pid] = [await outer.containers(), await outer.agentPid()];
  const download = lab.client.spawn('busybox', ['wget', '-qO-', `http://${outer.address}/slow`]);
  await once(download.stdout, 'readable');

  assert.match(await succeeds(addOuter('--port', '7200')), /is upgraded/);
  assert.notEqual(await outer.agentPid(), pid);
  assert.doesNotMatch(await outer.shell('cat /home/admin/.ssh/authorized_keys'), /:7100/);
  await fails(addOuter('--subnet', '10.99.0.0/24'), /cannot make the agent’s network.*The earlier agent runs again/s);
  assert.match(await fails(addOuter('--name', 'host2'), /already/), /the earlier agent runs again/);
  // As an earlier release does when a later one has moved the state to a new format.
  await outer.shell(`cd /opt/edgetide; cp -a current/ releases/old; ln -s releases/old previous
    printf '#!/bin/sh\nexit 1' > previous/run`);
  await assert.rejects(outer.shell('/opt/edgetide/control rollback'), /does not start, so the later one runs again/);

  await becomes('host1', 'up');
  const { url, info } = await hostNamed('host1');
  assert.deepEqual([url, info.name, info.maxInstances], ['http://127.0.0.1:7200', 'host1', 7]);
  assert.equal(Buffer.concat(await download.stdout.toArray()).length, 5_000_000);
  assert.equal(await outer.containers(), container);
});

test('the tunnel returns after its connection is closed, and after a silent partition', async () => {
  const logins = () => readFileSync(join(inner.dir, 'sshd.log'), 'utf8').match(/Accepted/g).length;
  const before = logins();
  await dropTunnels(outer);
  await until('it has logged in again', () => logins() > before);
  await becomes('host2', 'up');

  const connections = () => outer.output('ss', ['-Htn', 'state', 'established', 'dport = :22']);
  const rule = ['INPUT', '-s', outer.address, '-j', 'DROP'];
  await inner.output('iptables', ['-I', ...rule]);
  const open = (await connections()).match(/10\.77\.0\.11:\d+/g);
  await becomes('host2', 'unreachable');
  const { answers } = await dig(lab.client, orchestrator.nameServer, 'web.edge.test A');
  assert.deepEqual(
    answers.map(({ data }) => data),
    [outer.address],
  );
  await until('the dead connection is given up', async () => {
    const now = await connections();
    return open.some((each) => !now.includes(each));
  });
  await inner.output('iptables', ['-D', ...rule]);
  await becomes('host2', 'up');
});

test('under `ufw limit` two hosts share one login, lock nobody out, and return from a lock-out', async (t) => {
  const rules = (script) => outer.output('sh', ['-ec', script]);
  const isNew = '-p tcp --dport 22 -m conntrack --ctstate NEW';
  await rules(`iptables -N limit; iptables -I INPUT ${isNew} -j limit
    iptables -A limit -m recent --set
    iptables -A limit -m recent --update --seconds 30 --hitcount 6 -j REJECT`);
  t.after(() => rules(`iptables -D INPUT ${isNew} -j limit`));
  const hits = async (rule) => Number((await rules(`iptables -nvxL limit ${rule}`)).trim().split(/\s+/)[0]);
  const ssh = ['-F', 'none', '-i', sshFile('id_ed25519'), '-o', `UserKnownHostsFile=${sshFile('known_hosts')}`];
  const ownLogin = async () => (await lab.core.run('ssh', [...ssh, `admin@${outer.address}`, 'true'])).code;
  const bothBecome = (state) =>
    until(
      `both are ${state}`,
      async () => (await orchestrator.client.status()).hosts.every((host) => host.state === state),
      120_000,
      250,
    );

  // To a client this is an sshd that has stopped.
  await rules('iptables -A limit -p tcp -j REJECT --reject-with tcp-reset');
  await dropTunnels(outer);
  await bothBecome('unreachable');
  await rules('iptables -D limit 3');
  assert.equal(await ownLogin(), 0);
  await bothBecome('up');
  assert.equal(await hits(2), 0);
  assert.equal((await lab.core.output('ss', ['-Htn', 'state', 'established', 'dport = :22'])).split('\n').length, 1);

  await until('the owner has locked the address out', async () => (await ownLogin()) !== 0);
  await dropTunnels(outer);
  await bothBecome('unreachable');
  await bothBecome('up');
  assert.equal(await ownLogin(), 0);
});

test('a changed host key is refused by the tunnel and by host add, until the user mends known_hosts', async () => {
  await makeHostKeys(outer);
  await dropTunnels(outer);
  for (const name of ['host1', 'host2']) {
    await until(`${name} says why`, async () =>
      /host key of 10\.77\.0\.11 has changed/.test((await hostNamed(name)).problem),
    );
  }
  assert.match((await hostNamed('host2')).problem, /host add root@10\.77\.0\.12 --jump admin@10\.77\.0\.11`/);
  // A link that is only reconnecting is not yet one of the fleet's problems.
  await becomes('host1', 'unreachable');
  assert.ok((await orchestrator.command('status')).stdout.includes(`to ${fingerprintOf(outer.hostKey())}`));
  await fails(addOuter('--accept-new'), /host key of 10\.77\.0\.11 has changed.*ssh-keygen -R/);
  await fails(addOuter('--host-key', fingerprintOf(outer.hostKey())), /has changed/);

  await outputOf('ssh-keygen', ['-R', outer.address, '-f', sshFile('known_hosts')]);
  await succeeds(addOuter('--host-key', fingerprintOf(outer.hostKey())));
  await becomes('host1', 'up');
});

test('--direct joins by HTTPS with a pinned certificate, and needs no tunnel', async () => {
  await succeeds(add(['inner', '--direct']));
  await becomes('host2', 'up');
  const { url, ssh, info } = await hostNamed('host2');
  assert.deepEqual([url, ssh, info.runtimes[0].subnet], [`https://${inner.address}:7100`, undefined, inner.subnet]);
});

test('a host that SSH reaches on loopback, as through a reverse tunnel, does not advertise that', async () => {
  await startDaemon(inner, {
    name: 'sshd-loopback',
    command: ['nsenter', `--mount=${inner.mounts}`, ...sshdCommand(inner), '-o', 'ListenAddress=127.0.0.1:2222'],
    isReady: () => isListening(inner, '127.0.0.1', 2222),
  });
  const jumps = `admin@${outer.address},root@${inner.address}`;
  const args = ['admin@127.0.0.1:2222', '--jump', jumps, '--accept-new', '--no-direct', '--network', 'forwarded'];
  await fails(add(args), /no other machine can use.*--advertise/);
  await inner.output('ip', ['route', 'add', 'default', 'via', lab.core.address]);
  assert.match(await succeeds(add(args)), /Clients reach it at 10\.77\.0\.12\./);
  await succeeds(add([...args, '--advertise', '127.0.0.1']));
  assert.match((await orchestrator.command('status')).stdout, /DNS gives 127\.0\.0\.1 for host2/);
});
