import assert from 'node:assert/strict';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { probeFlow } from '../access/probe-flow.ts';
import { BIN, follow } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { isListening, startDaemon } from './harness/daemon.ts';
import { pathOf, requirePrograms } from './harness/requirements.ts';
import { startSandbox } from './harness/sandbox.ts';

const UIDS = { root: 0, owner: 4001, sudoer: 4002, other: 4003 };
const UPGRADE = [
  'Connection: Upgrade',
  'Upgrade: websocket',
  'Sec-WebSocket-Version: 13',
  `Sec-WebSocket-Key: ${'a'.repeat(22)}==`,
];
const PAGES = ['', 'flows', 'settings', 'auth/login', 'api/v1/status', 'metrics', 'dashboard/overview', 'vendor/x'];
const SOCKETS = ['comms', 'feed', 'dashboard/socket.io/?EIO=4&transport=websocket'];

const as = (name) => [`--reuid=${UIDS[name]}`, `--regid=${UIDS[name]}`, '--clear-groups'];
// The checkout and its Node.js may be in a folder that only root can enter.
const READ_CHECKOUT = ['--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search'];

test('with no login, only the owner’s account gets in without a token', async (t) => {
  requirePrograms('curl', 'setpriv', 'ssh', 'sshd', 'ssh-keygen');
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const machine = await sandbox.addMachine('shared');
  const dataDir = scratchDir();
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(probeFlow()));
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = { edgetide: { publicPaths: ["/open"] } };');
  chownSync(dataDir, UIDS.owner, UIDS.owner);
  const command = (name, ...args) => [...as(name), ...READ_CHECKOUT, process.execPath, BIN, ...args];
  const env = { XDG_DATA_HOME: scratchDir(), SUDO_UID: String(UIDS.sudoer) };
  const running = follow(machine.spawn('setpriv', command('owner', 'start', '--json', '--data-dir', dataDir), { env }));
  t.after(() => running.stop());
  await running.line('it has started');

  async function ask(name, path, { headers = [], flags = [], origin = 'http://127.0.0.1:1880' } = {}) {
    const args = [
      '-qs',
      '--noproxy',
      '*',
      '-o',
      '/dev/null',
      '-w',
      '%{http_code}',
      ...headers.flatMap((line) => ['-H', line]),
    ];
    return Number((await machine.run('setpriv', [...as(name), 'curl', ...args, ...flags, `${origin}/${path}`])).stdout);
  }
  const askAll = (name, headers = []) =>
    Promise.all([
      ...PAGES.map((path) => ask(name, path, { headers })),
      ask(name, 'hook', { headers, flags: ['-d', 'x'] }),
      ...SOCKETS.map((path) => ask(name, path, { headers: [...headers, ...UPGRADE], flags: ['--max-time', '3'] })),
    ]);
  const OPEN = [...PAGES.map(() => 200), 200, ...SOCKETS.map(() => 101)];
  const status = (name, more = {}) => machine.run('setpriv', command(name, 'status'), { env: { ...env, ...more } });
  const token = (...args) => machine.output('setpriv', command('owner', 'token', ...args, '--data-dir', dataDir));

  await t.test('another account is refused at every door but a public path', async () => {
    assert.deepEqual(
      await askAll('other'),
      OPEN.map(() => 401),
    );
    assert.equal(await ask('other', 'api/v1/status', { origin: 'http://[::ffff:127.0.0.1]:1880' }), 401);
    assert.equal(await ask('other', 'open/hook', { flags: ['-d', 'x'] }), 200);
    assert.match((await status('other')).stderr, /only the Linux account that runs it\. Set EDGETIDE_TOKEN/);
  });

  await t.test('the owner, root and whoever started it through sudo need nothing', async () => {
    assert.deepEqual(await askAll('owner'), OPEN);
    assert.match((await status('owner')).stdout, /No services/);
    for (const name of ['root', 'sudoer']) assert.equal(await ask(name, 'api/v1/status'), 200);
  });

  await t.test('a token lets another account in, and making or revoking it does not lock the owner out', async () => {
    const admin = await token('create', 'admin');
    const headers = [`Authorization: Bearer ${await token('create', 'viewer', '--read-only')}`];
    assert.deepEqual(await askAll('other', [`Authorization: Bearer ${admin}`]), OPEN);
    assert.match((await status('other', { EDGETIDE_TOKEN: admin })).stdout, /No services/);
    assert.equal(await ask('other', 'metrics', { headers }), 200);
    for (const path of ['flows', 'hook', 'api/v1/secrets/x']) {
      assert.equal(await ask('other', path, { headers, flags: ['-d', 'x'] }), 401);
    }
    assert.equal(await ask('owner', 'flows'), 200);
    for (const name of ['admin', 'viewer']) await token('revoke', name);
    assert.deepEqual([await ask('owner', 'flows'), await ask('other', 'metrics', { headers })], [200, 401]);
  });

  await t.test('through ssh -L, the account that logged in counts', async (t) => {
    const [key, config] = [join(machine.dir, 'key'), join(machine.dir, 'sshd_config')];
    await machine.output('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
    const settings = ['ListenAddress 127.0.0.1', `HostKey ${key}`, 'PidFile none', 'UsePAM no', 'StrictModes no'];
    writeFileSync(config, [...settings, 'AuthorizedKeysFile /run/keys', ''].join('\n'));
    const users = ['owner', 'other'].map((name) => `${name}:*:${UIDS[name]}:${UIDS[name]}::/:/bin/sh`).join('\n');
    const script = sh`mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && install -m 644 ${key}.pub /run/keys
      { echo ${users}; cat /etc/passwd; } > /run/passwd && mount --bind /run/passwd /etc/passwd
      exec ${pathOf('sshd')} -D -e -f ${config}`;
    await startDaemon(machine, {
      name: 'sshd',
      command: ['unshare', '--mount', 'sh', '-ec', script],
      isReady: () => isListening(machine, '127.0.0.1', 22),
    });
    for (const [name, port, expected] of [
      ['owner', 2001, 200],
      ['other', 2002, 401],
    ]) {
      const options = ['-F', 'none', '-i', key, '-o', 'StrictHostKeyChecking=no', '-o', 'UserKnownHostsFile=/dev/null'];
      const tunnel = machine.spawn('ssh', [...options, '-N', '-L', `${port}:127.0.0.1:1880`, `${name}@127.0.0.1`]);
      t.after(() => tunnel.kill());
      await until('the tunnel is open', () => isListening(machine, '127.0.0.1', port));
      assert.equal(await ask('root', 'api/v1/status', { origin: `http://127.0.0.1:${port}` }), expected);
    }
  });
});
