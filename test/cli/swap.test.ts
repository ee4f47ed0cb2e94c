import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { test } from 'node:test';
import { localAgent } from '../support/bench.ts';
import { BIN, follow, launch } from '../support/command.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { pollingClient, readyInstances } from './demo-driver.ts';

test('the command follows its swap through a killed orchestrator', async (t) => {
  const args = ['start', '--data-dir', scratchDir(), '--port', sparePort(), '--dns-port', 0, '--ttl', 0];
  const { started, stop } = await launch(t, args);
  const client = pollingClient(t, started.editorUrl);
  const { url, token, close } = await localAgent();
  t.after(() => close({ removeInstances: true }));
  await client.addHost({ url, token });
  const guest = { runtime: 'process', command: GUEST };
  const service = guestService({ builds: { blue: guest, green: guest }, rollout: { stepTime: 3600 } });
  await client.apply(service);
  await readyInstances(client, 1);

  const swapping = follow(spawn(process.execPath, [BIN, 'swap', 'web', 'green', '--url', started.editorUrl]));
  t.after(() => swapping.stop());
  let shown = '';
  swapping.child.stdout.on('data', (chunk) => {
    shown += chunk;
  });
  await until('it shows the first step', () => shown.includes('10% on green'));
  await stop('SIGKILL');
  await until('it says that it waits', () => shown.includes('Waiting for the orchestrator'));
  await launch(t, args);
  await until('the API is back', () => client.status().catch(() => undefined));
  await client.apply({ ...service, use: 'green', rollout: { stepTime: 0 } });
  await until('it has ended', () => swapping.child.exitCode !== null);
  assert.equal(swapping.child.exitCode, 0, swapping.errors());
});
