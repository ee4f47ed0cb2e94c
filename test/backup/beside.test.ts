import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { pollingClient, readyInstances } from '../cli/demo-driver.ts';
import { runCommand } from '../cli/in-process.ts';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { idsOn } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('a restored backup leaves a live fleet alone, and once forced removes nothing until that is confirmed', async (t) => {
  const [dataDir, restored, archive] = [scratchDir(), scratchDir(), join(scratchDir(), 'fleet.tar.gz')];
  const start = async (folder) => {
    const { started } = await launch(t, ['start', '--data-dir', folder, '--port', 0, '--dns-port', 0, '--ttl', 0]);
    const run = async (...args) => (await runCommand([...args, '--url', started.editorUrl])).stdout;
    return { client: pollingClient(t, started.editorUrl), run };
  };
  const live = await start(dataDir);
  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));
  const access = { url: agent.url, token: agent.token };
  await live.client.addHost(access);
  await live.client.apply(guestService({ replicas: { min: 0, max: 3 } }));
  await live.client.hold('web', { kind: 'pinned', count: 0 });
  await until('nothing runs', () => idsOn(agent).length === 0);
  await runCommand(['backup', archive, '--data-dir', dataDir]);
  await live.client.hold('web', { kind: 'pinned', count: 2 });
  await readyInstances(live.client, 2);
  await live.client.apply(guestService({ name: 'later' }));
  const states = () => agent.instances.reports().map(({ id, state }) => `${id} ${state}`);
  await until('three are ready', () => states().filter((line) => line.endsWith(' ready')).length === 3);
  const before = states();

  const { stdout } = await runCommand(['restore', archive, '--data-dir', restored]);
  const second = await start(restored);
  await until('it has met the other', async () => {
    assert.deepEqual(states(), before);
    return /another orchestrator of this fleet leads the agent on a/.test((await second.client.status()).problem);
  });
  assert.match(stdout, /revoked after the backup may be back.*confirm-restore/s);
  await assert.rejects(second.client.confirmRestore(), /another orchestrator/);

  await second.client.addHost(access, true);
  await until('the first has stopped', async () => /Scaling has stopped/.test((await live.client.status()).problem));
  await second.client.apply(guestService({ name: 'own' }));
  await until('it has planned', () => states().some((line) => /^own-.* ready/.test(line)));
  assert.deepEqual(states().slice(0, 3), before);
  const status = await second.run('status');
  assert.match(status, /restored from a backup.*revoked since may be back.*confirm-restore/s);

  const confirmed = await second.run('confirm-restore');
  for (const line of before) assert.ok(confirmed.includes(line.split(' ')[0]), confirmed);
  await until('only its own is left', () => idsOn(agent).length === 1);
  assert.doesNotMatch(await second.run('status'), /restore/);
});
