import assert from 'node:assert/strict';
import { test } from 'node:test';
import { manage, setLogin } from '../access/requests.ts';
import { BIN } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { launchOn } from './harness/deployment.ts';
import { buildNetwork } from './harness/network.ts';
import { startSandbox } from './harness/sandbox.ts';

test('a token reaches an orchestrator on another machine by TLS, and in the clear only when told to', async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const { core, client } = await buildNetwork(sandbox, 0);
  const dataDir = scratchDir();
  await setLogin(dataDir, 'admin');
  const EDGETIDE_TOKEN = (await manage(dataDir, ['token', 'create', 'laptop'])).stdout;
  const start = (...flags) => launchOn(core, ['start', '--data-dir', dataDir, '--address', '0.0.0.0', ...flags]);
  const status = (scheme, env) =>
    client.run(process.execPath, [BIN, 'status', '--url', `${scheme}://${core.address}:1880`], {
      env: { EDGETIDE_TOKEN, ...env },
    });

  const plain = await start();
  assert.match((await status('http')).stderr, /will not send a token or a secret to 10\.77\.0\.1:1880/);
  assert.match((await status('http', { EDGETIDE_PLAIN_HTTP: '1' })).stdout, /No services/);
  assert.match(plain.errors(), /has no TLS.* Add --tls/);
  await plain.stop();

  const secure = await start('--tls');
  assert.match((await status('https', { EDGETIDE_CERT: secure.started.certificateFile })).stdout, /No services/);
  // As any other client would check it, name and all.
  assert.match((await status('https', { NODE_EXTRA_CA_CERTS: secure.started.certificateFile })).stdout, /No services/);
  const onItsOwnMachine = await core.output(process.execPath, [BIN, 'status'], { env: { EDGETIDE_DATA_DIR: dataDir } });
  assert.match(onItsOwnMachine, /No services/);
  assert.doesNotMatch(secure.errors(), /has no TLS/);
  await secure.stop();
});
