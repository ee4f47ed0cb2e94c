import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { example } from '../flows/running.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';

const LIMIT_MS = 15_000;
const poll = (what, check) => until(what, check, 120_000, 50);

test('a host that is powered off reaches a webhook within 15 s, once, and so does its return', async (t) => {
  const lab = await startLab({ hosts: 2 });
  t.after(() => lab.close());
  const orchestrator = await startOrchestrator(lab.core, { ttl: 1 });
  const { client } = orchestrator;
  for (const host of lab.hosts) await orchestrator.addHost((await startDockerAgent(host)).started);
  const builds = { main: { runtime: 'docker', image: lab.nginxImage } };
  await client.apply({ name: 'web', port: 80, capacity: 100, replicas: { min: 2, max: 2 }, builds });
  const ready = async () => (await client.status()).services[0].instances.filter(({ state }) => state === 'ready');
  await poll('both instances are ready', async () => (await ready()).length === 2);

  const webhook = follow(lab.core.spawn(process.execPath, [join(import.meta.dirname, 'harness/webhook-main.ts')]));
  const { url } = await webhook.line('the webhook listens');
  const messages = () => webhook.lines.slice(1);
  const flows = await (await fetch(`${orchestrator.url}flows`)).json();
  const deployed = await fetch(`${orchestrator.url}flows`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify([...flows, ...example('alerts', { alert: { credentials: { url } } })]),
  });
  assert.ok(deployed.ok);

  /** Without its bridge, a host's packets are dropped, and nothing resets a connection. */
  async function timeAlert(host, link, change) {
    const [began, before] = [performance.now(), messages().length];
    await lab.core.output('ip', ['link', 'set', `to-${host}`, ...link]);
    const message = await poll(`the webhook hears that it ${change}`, () => messages()[before]);
    const took = Math.round(performance.now() - began);
    t.diagnostic(`${took} ms: ${JSON.stringify(message.text)}`);
    assert.deepEqual([...message.began, ...message.ended], message[change]);
    assert.deepEqual(
      message[change].map(({ id }) => id),
      [`host-lost/${host}`],
    );
    assert.ok(took < LIMIT_MS, `it took ${took} ms`);
  }

  const [{ host }] = await ready();
  await timeAlert(host, ['nomaster'], 'began');
  await poll('its instance is replaced', async () => (await ready()).length === 2);
  await timeAlert(host, ['master', 'eth0'], 'ended');

  // Messages go in order, so a repeat of either would come before the loss of the other host.
  await poll('nothing is wrong', async () => (await client.problems()).problems.length === 0);
  await timeAlert(lab.hosts.find(({ name }) => name !== host).name, ['nomaster'], 'began');
  assert.equal(messages().length, 3);
});
