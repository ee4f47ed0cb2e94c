import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { prepareSshHost } from './harness/ssh-host.ts';
import { makeOperator } from './harness/ssh-operator.ts';
import { bootSystemd } from './harness/systemd-host.ts';

test('under systemd the agent is restarted, upgraded and rolled back, and HAProxy keeps its download', async (t) => {
  const lab = await startLab({ hosts: 1 });
  t.after(() => lab.close());
  const operator = await makeOperator(lab.core);
  const host = await bootSystemd(await prepareSshHost(lab.hosts[0], operator.publicKey, {}));
  const { client, started } = await startOrchestrator(lab.core, { interval: 86_400 });
  const add = (...flags) =>
    operator.edgetide(['host', 'add', `admin@${host.address}`, '--accept-new', '--url', started.editorUrl, ...flags]);
  const isUp = () => until('it is up', async () => (await client.status()).hosts[0].state === 'up');

  const first = await add();
  assert.match(first.stdout + first.stderr, /runs as the systemd unit edgetide-agent.*host1 has joined/s);
  assert.equal(await host.shell('systemctl is-enabled edgetide-agent'), 'enabled');
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  await client.apply(parseService({ name: 'web', port: 80, capacity: 20, builds }));
  const [{ id }] = await readyInstances(client, 1);
  const download = lab.client.spawn('busybox', ['wget', '-qO-', `http://${host.address}/slow`]);
  await once(download.stdout, 'readable');
  const haproxy = () => host.shell('systemctl status edgetide-agent | grep -oE "[0-9]+ haproxy"');
  const proxy = await haproxy();

  const killed = await host.agentPid();
  await host.killAgent();
  await until('systemd has started another', async () => ![0, killed].includes(await host.agentPid()));
  await isUp();
  assert.match((await add()).stdout, /is upgraded, and runs as the systemd unit/);
  assert.match(
    (await add('--subnet', '10.99.0.0/24')).stderr,
    /cannot make the agent’s network.*The earlier agent runs again/s,
  );
  await isUp();

  assert.equal(await haproxy(), proxy);
  assert.equal((await readyInstances(client, 1))[0].id, id);
  assert.equal(Buffer.concat(await download.stdout.toArray()).length, 5_000_000);

  await client.removeHost('host1', true);
  await host.shell('/opt/edgetide/control uninstall');
  assert.equal(await host.docker('ps', '-aq'), '');
  assert.doesNotMatch(await host.shell('systemctl list-unit-files; ls /opt; ss -ltn'), /edgetide|:80 |:7100/);
});
