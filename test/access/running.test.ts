import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runCommand } from '../cli/in-process.ts';
import { launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { basic, bearer, call, logIn, manage, openDashboardSocket, openSocket, PASSWORD, setLogin } from './requests.ts';

test('logins and tokens on a running orchestrator', async (t) => {
  const dataDir = scratchDir();
  const start = () => launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  const first = await start();
  let { editorUrl, dashboardUrl } = first.started;
  const statusFor = async (headers) => (await call(editorUrl, 'GET', 'api/v1/status', headers)).status;
  const socketsFor = (t, headers) =>
    Promise.all([openSocket(t, `${editorUrl}comms`, headers), openDashboardSocket(t, dashboardUrl, headers)]);
  const allClose = (sockets) => Promise.all(sockets.map((socket) => socket.closes()));
  const command = (env) => runCommand(['status', '--url', editorUrl], { env });

  await t.test('a token alone is no login: the owner stays in, and no other address may be opened', async () => {
    const viewer = bearer((await manage(dataDir, ['token', 'create', 'viewer', '--read-only'])).stdout);
    assert.deepEqual([await statusFor({}), await statusFor(viewer)], [200, 200]);
    assert.equal((await call(editorUrl, 'POST', 'flows', viewer, [])).status, 401);
    assert.match(
      (await manage(dataDir, ['start', '--address', '0.0.0.0', '--port', 0, '--dns-port', 0])).stderr,
      /without a login/,
    );
  });

  await t.test('the first login shuts strangers out, and closes the sockets that were open', async (t) => {
    const sockets = await socketsFor(t, {});
    assert.equal(await statusFor({}), 200);
    await setLogin(dataDir, 'admin');
    assert.equal(await statusFor({}), 401);
    await allClose(sockets);
  });

  await t.test('commands need no token from whoever can read the data directory', async () => {
    assert.match((await command({ EDGETIDE_DATA_DIR: dataDir })).stdout, /No services/);
    assert.match((await command({ EDGETIDE_DATA_DIR: scratchDir() })).stderr, /needs a login\. Set EDGETIDE_TOKEN/);
  });

  await t.test('a revoked token is refused, and its sockets close', async (t) => {
    const token = (await manage(dataDir, ['token', 'create', 'ci'])).stdout;
    const session = (await logIn(editorUrl, 'admin')).token;
    for (const name of ['access.json', 'sessions.json', 'running.json']) {
      assert.equal(statSync(join(dataDir, name)).mode & 0o777, 0o600);
      for (const secret of [token, session, PASSWORD]) assert.ok(!readFileSync(join(dataDir, name)).includes(secret));
    }
    const sockets = await socketsFor(t, bearer(token));
    assert.equal(await statusFor(bearer(token)), 200);
    await manage(dataDir, ['token', 'revoke', 'ci']);
    assert.match((await command({ EDGETIDE_TOKEN: token })).stderr, /does not know that token/);
    await allClose(sockets);
  });

  for (const [title, act] of [
    ['a new password', () => setLogin(dataDir, 'ann', [], 'another password')],
    ['removal', () => manage(dataDir, ['login', 'rm', 'ann'])],
  ]) {
    await t.test(`${title} ends a user’s sessions and sockets`, async (t) => {
      await setLogin(dataDir, 'ann');
      const session = bearer((await logIn(editorUrl, 'ann')).token);
      const sockets = [...(await socketsFor(t, session)), await openDashboardSocket(t, dashboardUrl, basic('ann'))];
      await act();
      assert.equal(await statusFor(session), 401);
      assert.equal((await call(dashboardUrl, 'GET', '', basic('ann'))).status, 401);
      await allClose(sockets);
    });
  }

  await t.test('wrong passwords in the form throttle Basic logins too, for that client alone', async () => {
    const guesser = { localAddress: '127.0.0.77' };
    const guesses = Array.from({ length: 30 }, (_, n) => logIn(editorUrl, 'admin', `guess ${n}`, guesser));
    const statuses = (await Promise.all(guesses)).map(({ status }) => status).sort();
    assert.deepEqual(statuses, [...Array(10).fill(403), ...Array(20).fill(429)]);
    const throttled = await call(dashboardUrl, 'GET', '', basic('admin'), undefined, guesser);
    assert.equal(throttled.status, 429);
    assert.ok(throttled.headers['retry-after'] > 0);
    assert.equal((await logIn(editorUrl, 'admin')).status, 200);
  });

  await t.test('large requests are refused, and a stranger’s before its body has been sent', async () => {
    const promised = { 'content-type': 'application/json', 'content-length': 4097 };
    assert.equal((await call(editorUrl, 'POST', 'flows', promised)).status, 401);
    for (const headers of [promised, { 'transfer-encoding': 'chunked' }, { 'content-encoding': 'gzip' }]) {
      assert.equal((await call(editorUrl, 'POST', 'auth/token', headers)).status, 413);
      assert.equal((await call(editorUrl, 'GET', '', headers)).status, 413);
    }
    assert.equal(await statusFor({ padding: 'x'.repeat(16 * 1024) }), 431);
    const admin = bearer((await logIn(editorUrl, 'admin')).token);
    const put = async (name, bytes) =>
      (await call(editorUrl, 'PUT', `api/v1/services/${name}`, admin, { padding: 'x'.repeat(bytes) })).text;
    assert.match(await put('web', 5 * 1024 * 1024), /too large/);
    assert.match(await put('web', 128 * 1024), /limit of 128 KiB/);
    assert.match(await put('w'.repeat(49), 0), /1 to 48/);
  });

  await t.test('a message over 1 MB ends the dashboard’s socket', async (t) => {
    const socket = await openDashboardSocket(t, dashboardUrl, basic('admin'));
    socket.send(`42["widget-load","${'x'.repeat(1e6)}"]`);
    await socket.closes();
  });

  await t.test('a stranger’s malformed request shows no stack trace', async () => {
    for (const request of [
      ['GET', 'locales/%E0'],
      ['POST', 'auth/token', {}, '{"username":'],
    ]) {
      const { status, text } = await call(editorUrl, ...request);
      assert.equal(status, 400);
      assert.doesNotMatch(text, /node_modules/);
    }
  });

  await t.test('a session outlives a restart, but not a logout', async () => {
    const { token } = await logIn(editorUrl, 'admin');
    await first.stop();
    ({ editorUrl, dashboardUrl } = (await start()).started);
    assert.equal(await statusFor(bearer(token)), 200);
    await call(editorUrl, 'POST', 'auth/revoke', bearer(token), { token });
    assert.equal(await statusFor(bearer(token)), 401);
  });

  await t.test('a damaged or deleted file lets nobody in', async () => {
    const session = bearer((await logIn(editorUrl, 'admin')).token);
    for (const harm of [(path) => writeFileSync(path, '{'), rmSync]) {
      harm(join(dataDir, 'access.json'));
      assert.deepEqual([await statusFor({}), await statusFor(session)], [401, 401]);
    }
    await manage(dataDir, ['token', 'create', 'ci']);
    assert.equal(await statusFor({}), 401);
  });
});
