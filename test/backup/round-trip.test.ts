import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { requestText } from '../../lib/support/http-request.ts';
import { setLogin } from '../access/requests.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { runCommand } from '../cli/in-process.ts';
import { localAgent } from '../support/bench.ts';
import { edgetide, launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { pidOfInstance, scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('a backup of a running orchestrator brings everything back in another directory', async (t) => {
  const [dataDir, restored, archive] = [scratchDir(), join(scratchDir(), 'new'), join(scratchDir(), 'fleet.tar.gz')];
  await setLogin(dataDir, 'admin');
  const token = (await runCommand(['token', 'create', 'script', '--data-dir', dataDir])).stdout.trim();
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = { httpAdminRoot: "/edge" };');
  const flags = ['--tls', '--port', sparePort(), '--dns-port', 0, '--interval', 0.3, '--ttl', 0];
  const first = await launch(t, ['start', '--data-dir', dataDir, ...flags]);
  const { editorUrl, certificateFile } = first.started;
  const ca = readFileSync(certificateFile, 'utf8');
  const client = new Client(editorUrl, token, { certificate: ca });
  const editor = async (path, request) =>
    JSON.parse((await requestText(new URL(path, editorUrl), { ca, token, ...request })).text);

  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));
  await client.addHost({ url: agent.url, token: agent.token });
  await client.setSecret('password', Buffer.from('hunter2'));
  await client.apply(guestService({ env: { GREETING: { secret: 'password' } } }));
  const nodes = [{ id: 'ask', type: 'http request', credentials: { user: 'me', password: 'hunter2' } }];
  const tab = await editor('flow', { method: 'POST', body: { label: 'Mine', nodes } });
  const [instance] = await readyInstances(client, 1);
  const { samples } = await until('there is history', async () => {
    const history = await client.history('web', 1000);
    return history.samples.length > 2 && history;
  });

  const made = await edgetide(['backup', archive, '--data-dir', dataDir]);
  assert.deepEqual([made.code, made.stderr], [0, '']);
  assert.equal(statSync(archive).mode & 0o777, 0o600);
  assert.match((await runCommand(['restore', archive, '--data-dir', dataDir])).stderr, /An orchestrator runs in/);
  // The backup has not cost the orchestrator its lock.
  const rival = await edgetide(['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  assert.match(rival.stderr, /Another Edgetide process/);
  await first.stop('SIGKILL');
  rmSync(dataDir, { recursive: true });

  const back = await runCommand(['restore', archive, '--data-dir', restored]);
  assert.deepEqual([back.code, back.stderr], [0, '']);
  assert.ok(!existsSync(join(restored, 'running.json')));
  for (const path of ['', ...readdirSync(restored, { recursive: true })]) {
    assert.equal(statSync(join(restored, path)).mode & 0o077, 0, path);
  }
  await launch(t, ['start', '--data-dir', restored, ...flags]);
  await assert.rejects(new Client(editorUrl, undefined, { certificate: ca }).status(), { kind: 'unauthorized' });
  await until('the host is up', async () => (await client.status()).hosts[0].state === 'up');
  assert.equal((await readyInstances(client, 1))[0].id, instance.id);
  assert.deepEqual((await client.history('web', 1000)).samples.slice(0, samples.length), samples);
  assert.equal((await editor(`flow/${tab.id}`)).label, 'Mine');
  assert.deepEqual(await editor('credentials/http-request/ask'), { user: 'me', has_password: true });

  process.kill(pidOfInstance(instance.id), 'SIGKILL');
  const next = await until('it is replaced', async () =>
    (await client.status()).services[0].instances.find(({ id, state }) => id !== instance.id && state === 'ready'),
  );
  assert.match(readFileSync(`/proc/${pidOfInstance(next.id)}/environ`, 'utf8'), /GREETING=hunter2/);
});
