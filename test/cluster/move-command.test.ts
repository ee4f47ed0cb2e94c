import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { changeAccounts, readAccounts } from '../../cli/auth/accounts.ts';
import { openValue, sealValue } from '../../fleet/ha/replica/layout.ts';
import { readKey, writeKey } from '../../fleet/ha/replica/sealing-key.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { Client } from '../../lib/client/client.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { localAgent } from '../support/bench.ts';
import { edgetide, launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { startEtcd } from './harness/etcd.ts';
import { orchestratorsOn } from './harness/orchestrators.ts';

const etcd = await startEtcd({ size: 3 });
after(() => etcd.stop());

async function succeeds(args) {
  const { code, stdout, stderr } = await edgetide(args);
  assert.deepEqual([code, stderr], [0, '']);
  return stdout;
}

async function isRefused(args, problem) {
  const { code, stderr } = await edgetide(args);
  assert.equal(code, 1);
  assert.match(stderr, problem);
}

test('a fleet moves to etcd, outlives its leader, is restored and leaves, with its instance untouched', async (t) => {
  const { prefix, start } = orchestratorsOn(t, etcd.flags);
  const [dataDir, restored, archive] = [scratchDir(), scratchDir(), join(scratchDir(), 'fleet.tar.gz')];
  const command = (verb, dir) => ['etcd', verb, '--data-dir', dir, ...etcd.flags, '--etcd-prefix', prefix];
  const alone = (dir) => ['start', '--data-dir', dir, '--port', sparePort(), '--dns-port', 0, '--interval', 3600];
  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));

  const single = await launch(t, alone(dataDir));
  const client = new Client(single.started.editorUrl);
  await client.addHost({ url: agent.url, token: agent.token });
  await client.apply(guestService());
  const [{ id }] = await readyInstances(client, 1);
  await isRefused(command('move', dataDir), /is using .* Stop its orchestrator first/);
  await isRefused(command('move', restored), /There is no fleet.db/);
  await single.stop();
  assert.match(
    await succeeds(command('move', dataDir)),
    /now kept in etcd \(services: 1, hosts: 1\).*sealed with a new key/s,
  );
  await isRefused(alone(dataDir), /is kept in etcd/);

  const one = await start('one', { dataDir });
  await one.becomes('leader');
  const standbyDir = scratchDir();
  writeKey(standbyDir, readKey(dataDir));
  const two = await start('two', { dataDir: standbyDir });
  await one.client.setSecret('acknowledged', Buffer.from('hunter2'));
  await one.stop('SIGKILL');
  await two.becomes('leader');
  await succeeds(['backup', archive, '--data-dir', two.dataDir]);
  await two.client.setSecret('later', Buffer.from('hunter3'));
  assert.match(await succeeds(['restore', archive, '--data-dir', restored]), /etcd move --replace/);
  await isRefused([...command('move', restored), '--replace'], /two leads the fleet in etcd/);
  await two.stop();
  await succeeds([...command('move', restored), '--replace']);

  assert.match(await succeeds(command('leave', dataDir)), /is deleted from etcd/);
  assert.doesNotMatch(await etcd.ctl('get', '--prefix', prefix, '--keys-only'), /store/);
  const back = new Client((await launch(t, alone(dataDir))).started.editorUrl);
  assert.deepEqual(
    (await back.secrets()).secrets.map(({ name }) => name),
    ['acknowledged'],
  );
  await back.apply(guestService({ replicas: { min: 2, max: 2 } }));
  assert.ok((await readyInstances(back, 2)).some((instance) => instance.id === id));
});

test('logins and tokens move with the fleet, and come back as they last were', async () => {
  const dataDir = scratchDir();
  new Store(dataDir).close();
  const account = (name) => ({ name, readOnly: false, hash: `hash of ${name}`, created: 1 });
  const accounts = { users: [account('admin')], tokens: [account('script')] };
  await changeAccounts(dataDir, () => accounts);
  const flags = ['--data-dir', dataDir, ...etcd.flags, '--etcd-prefix', '/logins/'];
  const inEtcd = () => etcd.ctl('get', '/logins/access', '--print-value-only');
  await succeeds(['etcd', 'move', ...flags]);
  const key = readKey(dataDir);
  assert.deepEqual(JSON.parse(openValue('access', (await inEtcd()).trim(), { key })), { version: 1, ...accounts });
  await etcd.ctl(
    'put',
    '/logins/access',
    sealValue('access', JSON.stringify({ version: 1, ...accounts, tokens: [] }), key),
  );
  await succeeds(['etcd', 'leave', ...flags]);
  assert.deepEqual([readAccounts(dataDir), (await inEtcd()).trim()], [{ ...accounts, tokens: [] }, '']);
});
