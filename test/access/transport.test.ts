import assert from 'node:assert/strict';
import { copyFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { loadTls } from '../../cli/server/settings.ts';
import { checkPrivacy } from '../../lib/client/trust.ts';
import { runCommand } from '../cli/in-process.ts';
import { launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { basic, call, setLogin } from './requests.ts';

test('only TLS, loopback and a network that is declared private may carry a secret', () => {
  for (const url of ['https://edge.example', 'http://127.0.0.1:1880', 'http://[::1]', 'http://localhost']) {
    assert.doesNotThrow(() => checkPrivacy(new URL(url), {}));
  }
  for (const url of ['http://edge.example', 'http://192.0.2.1', 'http://127.0.0.1.example']) {
    assert.throws(() => checkPrivacy(new URL(url), {}), /by plain HTTP\. Use https .* EDGETIDE_PLAIN_HTTP=1/);
    assert.doesNotThrow(() => checkPrivacy(new URL(url), { plainHttp: true }));
  }
});

test('with --tls, commands trust the orchestrator’s certificate and no other', async (t) => {
  const [dataDir, otherDir] = [scratchDir(), scratchDir()];
  // Loopback, but not among the names in the certificate.
  const place = ['--address', '127.0.0.9', '--port', 0, '--dns-port', 0];
  const { started } = await launch(t, ['start', '--tls', '--data-dir', dataDir, ...place]);
  const other = await loadTls({}, otherDir, true);
  const status = (env) => runCommand(['status', '--url', started.editorUrl], { env });
  assert.equal(statSync(join(dataDir, 'key.pem')).mode & 0o777, 0o600);
  assert.match((await status({ EDGETIDE_CERT: started.certificateFile })).stdout, /No services/);
  for (const env of [{}, { EDGETIDE_CERT: other.certificateFile }]) {
    assert.match((await status(env)).stderr, /certificate at https:.* is not trusted .* EDGETIDE_CERT/);
  }
  await setLogin(dataDir, 'admin');
  assert.match((await status({ EDGETIDE_DATA_DIR: dataDir })).stdout, /No services/);

  copyFileSync(join(dataDir, 'key.pem'), join(otherDir, 'key.pem'));
  await assert.rejects(loadTls({}, otherDir, true), /cannot be used: .* Put a matching pair/);
});

test('httpNodeAuth guards a public path, with a throttle of its own', async (t) => {
  const dataDir = scratchDir();
  const settings = {
    httpNodeAuth: { user: 'wall', pass: hashSync('display', 4) },
    edgetide: { publicPaths: ['/dashboard'] },
  };
  writeFileSync(join(dataDir, 'settings.js'), `module.exports = ${JSON.stringify(settings)};`);
  await setLogin(dataDir, 'admin');
  const { started } = await launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  const statusFor = async (headers, path = '') => (await call(started.dashboardUrl, 'GET', path, headers)).status;
  const polling = '/dashboard/socket.io/?EIO=4&transport=polling';
  assert.deepEqual([await statusFor({}), await statusFor({}, polling)], [401, 401]);
  assert.deepEqual(
    [await statusFor(basic('wall', 'display')), await statusFor(basic('wall', 'display'), polling)],
    [200, 200],
  );
  assert.equal(await statusFor(basic('wall', 'display'), '/flows'), 401);
  assert.equal(await statusFor({ ...basic('wall', 'display'), origin: 'https://elsewhere.example' }, polling), 403);
  for (let guess = 0; guess < 10; guess++) await statusFor(basic('wall', String(guess)));
  assert.equal(await statusFor(basic('wall', 'display')), 429);
});
