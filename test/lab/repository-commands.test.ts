import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { programPath } from '../../lib/support/paths.ts';
import { serve } from '../repository/fake-registry.ts';
import { fileOf, realRegistry } from '../repository/real-registry.ts';
import { scratchDir, takenPort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { outputOf, run } from './harness/command.ts';
import { requirePrograms } from './harness/requirements.ts';

requirePrograms('skopeo', 'tar');
const { host, username, password, caFile, access } = await realRegistry();
const LOGIN = ['registry', 'login', host, '--username', username, '--ca-file', caFile];
const kernel = fileOf(Buffer.alloc(2048, 1));

function newUser() {
  const env = { XDG_CONFIG_HOME: scratchDir() };
  const edgetide = (args, input = undefined) =>
    run(process.execPath, [programPath('cli/bin'), ...args], { env, input });
  const logIn = (...more) => edgetide([...LOGIN, '--password-stdin', ...more], `${password}\n`);
  return { env, edgetide, logIn, isLoggedIn: () => existsSync(join(env.XDG_CONFIG_HOME, 'edgetide/registries.json')) };
}

test('one login serves push and ls, which lists both kinds', async () => {
  const { edgetide, logIn } = newUser();
  assert.equal((await logIn('--local')).code, 0);
  const push = ['image', 'push', `${host}/web:1`, '--flavour', 'unikraft', '--arch', 'amd64', '--kernel', kernel];
  assert.match((await edgetide(push)).stderr, /kernel +2Ki +sent\n$/);
  const added = await edgetide([...push, '--hypervisor', 'qemu', '--memory', '32Mi', '--add', '--json']);
  assert.match(added.stderr, /already there\n$/);
  assert.deepEqual(JSON.parse(added.stdout).platforms, ['qemu/amd64', 'xen/amd64']);

  const archive = join(scratchDir(), 'root.tar');
  await outputOf('tar', ['--create', '--file', archive, '--directory', dirname(kernel), '.']);
  const target = [`--dest-cert-dir=${dirname(caFile)}`, `--dest-creds=${username}:${password}`];
  await outputOf('skopeo', ['copy', '--format=v2s2', ...target, `tarball:${archive}`, `docker://${host}/box:1`]);
  const { stdout } = await edgetide(['image', 'ls']);
  assert.match(stdout, /box:1 +container +- +linux\/\w+ +\d+B/);
  assert.match(stdout, /web:1 +unikernel +unikraft +qemu\/amd64 +2Ki.*\n.*xen\/amd64/);
  const { images } = JSON.parse((await edgetide(['image', 'ls', `${host}/web`, '--json'])).stdout);
  assert.deepEqual([images.length, images[0].platforms[0].unikernel.memory], [1, 32 * 2 ** 20]);

  const onContainer = await edgetide([...push.with(2, `${host}/box:1`), '--add']);
  assert.match(onContainer.stderr, /is not a unikernel/);
  await edgetide(['registry', 'logout', host, '--local']);
  assert.match((await edgetide(['image', 'ls'])).stderr, /not logged in/);
});

test('the sample images are pushed with the same login', async () => {
  const { edgetide, logIn } = newUser();
  const images = ['experiment', 'images', `${host}/lab`, '--sample', 'nginx', '--size', '0.1'];
  assert.equal((await edgetide(images)).code, 1);
  await logIn('--local');
  assert.match((await edgetide(images)).stdout, /^\w{12} +[\d.]+Mi {2}\S+\/lab\/edgetide-nginx:0.1mb\n$/);
  assert.match((await edgetide(['image', 'ls', `${host}/lab/edgetide-nginx`])).stdout, /0.1mb +container +- +linux/);
});

test('a push that could not boot is refused with its remedy', async () => {
  const { edgetide } = newUser();
  for (const [args, message] of [
    [['osv', '--disk', fileOf(Buffer.from('QFI\xfb....', 'latin1'))], /qemu-img convert -O raw/],
    [['linux', '--kernel', fileOf('')], /is empty/],
    [['linux', '--kernel', scratchDir()], /not a regular file/],
    [['linux', '--kernel', `${kernel}.absent`], /cannot be read/],
    [['clickos', '--kernel', kernel], /--click/],
    [['linux', '--kernel', kernel, '--memory', '64'], /such as 64Mi/],
  ]) {
    const { code, stderr } = await edgetide(['image', 'push', `${host}/bad:1`, '--flavour', ...args]);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
});

test('a login that fails is neither stored nor shown', async () => {
  const { edgetide, isLoggedIn } = newUser();
  const { code, stderr } = await edgetide([...LOGIN, '--local', '--password-stdin'], 'hunter2');
  assert.deepEqual([code, stderr.includes('hunter2'), isLoggedIn()], [1, false, false]);
  assert.match((await edgetide([...LOGIN, '--local'])).stderr, /--password-stdin/);
});

test('the orchestrator is told of a login and a logout, and its absence is a warning', async (t) => {
  const { edgetide, logIn } = newUser();
  const calls = [];
  const orchestrator = await serve(t, async (request, response) => {
    calls.push([request.method, request.method === 'PUT' && (await json(request)).password]);
    response.end('{}');
  });
  await logIn('--url', `http://${orchestrator}`);
  await edgetide(['registry', 'logout', host, '--url', `http://${orchestrator}`]);
  assert.deepEqual(calls, [
    ['PUT', access.password],
    ['DELETE', false],
  ]);
  const { code, stdout, stderr } = await logIn('--url', `http://127.0.0.1:${await takenPort(t)}`, '--json');
  assert.deepEqual([code, JSON.parse(stdout).orchestrator], [0, false]);
  assert.match(stderr, /^Warning: No orchestrator answers.*repeat this command/);
});

test('a terminal is asked for the password, and does not show it', async (t) => {
  const { env, isLoggedIn } = newUser();
  const command = [process.execPath, programPath('cli/bin'), ...LOGIN, '--local'].map((word) => `'${word}'`).join(' ');
  const terminal = spawn('script', ['--quiet', '--command', command, '/dev/null'], { env: { ...process.env, ...env } });
  t.after(() => terminal.kill());
  let screen = '';
  terminal.stdout.on('data', (chunk) => {
    screen += chunk;
  });
  await until('it asks', () => screen.includes('Password: '));
  terminal.stdin.write(`${password}\r`);
  await once(terminal, 'close');
  assert.deepEqual([isLoggedIn(), screen.includes(password)], [true, false]);
});
