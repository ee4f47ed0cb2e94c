import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { stringify } from 'yaml';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { guestService, guestSpec, readyCommand } from '../support/samples.ts';
import { pidOfInstance, processesWith, scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { pollingClient, predictorBecomes, readyInstances, redeploy } from './demo-driver.ts';
import { runCommand } from './in-process.ts';

const idsOf = (instances) => instances.map(({ id }) => id).sort();

test('start, agent, host, apply, status, logs and delete work together, through a redeploy and a kill', async (t) => {
  const home = scratchDir();
  const options = { env: { ...process.env, XDG_DATA_HOME: home } };
  const start = ['start', '--port', sparePort(), '--dns-port', 0, '--interval', 0.5, '--ttl', 0];
  const orchestrator = await launch(t, start, options);
  const agent = await launch(
    t,
    ['agent', '--runtime', 'process', '--port', 0, '--name', 'edge-1', '--ephemeral'],
    options,
  );
  const { editorUrl } = orchestrator.started;
  const client = pollingClient(t, editorUrl);
  const run = async (...args) => {
    const { code, stdout, stderr } = await runCommand([...args, '--url', editorUrl]);
    assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
    return stdout;
  };
  assert.ok(existsSync(join(home, 'edgetide/orchestrator/flows.json')));
  assert.match(
    await run('host', 'add', agent.started.url, '--token-file', agent.started.tokenFile),
    /edge-1 has joined/,
  );

  const file = join(home, 'web.yaml');
  writeFileSync(file, stringify(guestService({ env: { GREETING: '\u001b[2Jhi' } })));
  assert.equal(await run('apply', file), 'web is now at revision 1.\n');
  assert.equal(await run('apply', file), 'web is unchanged, at revision 1.\n');
  await redeploy(editorUrl, predictorBecomes('msg.payload = 140; return msg;'));
  const seven = await readyInstances(client, 7);
  assert.match(await run('status'), /web: 7 of 7 ready\n( .*\n)*.*Forecast 140 needs 7/);
  assert.match(await run('logs', seven[0].id), /GREETING=\uFFFD\[2Jhi/);

  await redeploy(editorUrl);
  const { samples } = await client.history('web', 1000);
  await orchestrator.stop('SIGKILL');
  await launch(t, start, options);
  await until(
    'it has decided again',
    async () => (await client.history('web', 1000)).samples.length > samples.length + 3,
  );
  assert.deepEqual(idsOf(await readyInstances(client, 7)), idsOf(seven));
  assert.deepEqual((await client.history('web', 1000)).samples.slice(0, samples.length), samples);

  await run('delete', 'web');
  await until('all have stopped', () => !seven.some(({ id }) => pidOfInstance(id)));
  assert.deepEqual(JSON.parse(await run('status', '--json')).services, []);
});

test('an agent that is killed during a boot adopts the instance when it returns', async (t) => {
  const dataDir = scratchDir();
  const first = await launch(t, ['agent', '--runtime', 'process', '--port', 0, '--data-dir', dataDir]);
  const client = new AgentClient({
    url: first.started.url,
    token: readFileSync(first.started.tokenFile, 'utf8').trim(),
  });
  const id = `web-${process.pid}`;
  await client.command(id, readyCommand(guestSpec({ env: { LISTEN_AFTER_MS: '1500' } })));
  await until('it has been spawned', () => pidOfInstance(id));
  await first.stop('SIGKILL');

  const second = await localAgent({ dataDir });
  t.after(() => second.close({ removeInstances: true }));
  await until('it is ready', () => second.instances.reports()[0]?.state === 'ready');
  assert.equal(processesWith(`EDGETIDE_INSTANCE=${id}`).length, 1);
});
