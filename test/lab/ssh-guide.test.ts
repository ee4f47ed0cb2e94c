import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { leaveHaproxyToApt, startNodeMirror } from './harness/bare-host.ts';
import { playFrom } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { makeOperator, startSshHost } from './harness/ssh-operator.ts';

const guide = readFileSync(packagePath('docs/guides/hosts.md'), 'utf8');

/** Returns the lines of each shell block under a heading. */
function commandsUnder(heading) {
  const [section] = guide.split(`\n## ${heading}\n`)[1].split('\n## ');
  return [...section.matchAll(/```sh\n(.*?)\n```/gs)].map(([, block]) => block.split('\n'));
}

const [setUp, network] = commandsUnder('Add two hosts over SSH');
const [upkeep] = commandsUnder('Take a host out');
const withoutComment = (line) => line.replace(/\s+#.*/, '');

test('the guide’s commands take two bare hosts, one in each network, to a scaling nginx service', async (t) => {
  const lab = await startLab({ hosts: 2 });
  t.after(() => lab.close());
  const operator = await makeOperator(lab.core);
  const [forwarded, routed] = await Promise.all(lab.hosts.map((host) => startSshHost(host, operator, { bare: true })));
  await Promise.all([startNodeMirror(lab.core), leaveHaproxyToApt(forwarded)]);
  for (const host of [forwarded, routed]) {
    operator.trust(host);
    await assert.rejects(host.shell('command -v node'));
  }

  // The lab has no way to Docker Hub, so its own nginx image is the one change.
  const service = /```yaml\n(.*?)```/s.exec(guide)[1].replace('nginx:1.27', lab.nginxImage);
  writeFileSync(join(operator.home, 'web.yaml'), service);
  const bin = join(operator.home, 'bin');
  mkdirSync(bin);
  writeFileSync(join(bin, 'edgetide'), `#!/bin/sh\n${sh`exec ${process.execPath} ${BIN} "$@"`}`, { mode: 0o755 });
  const options = { env: { ...operator.env, PATH: `${bin}:${process.env.PATH}` } };
  const typed = (line) => ['-c', `cd; ${line}`];
  const type = (line) => lab.core.output('sh', typed(line), options);

  const [start, ...rest] = setUp;
  let greeting = '';
  lab.core.spawn('sh', typed(start), options).stdout.on('data', (chunk) => {
    greeting += chunk;
  });
  await until('the orchestrator runs', () => greeting.includes('Edgetide is running'));
  let printed = '';
  for (const line of rest) printed += `${await type(line)}\n`;
  t.diagnostic(printed);
  assert.match(printed, /haproxy +installed with apt-get/);
  assert.match(printed, /is downloaded, with SHA-256.*is in the cache, with SHA-256/s);
  assert.match(printed, /will not survive a reboot/);

  for (const line of network) {
    assert.ok(printed.includes(withoutComment(line)), `host add prints: ${line}`);
    await (line.includes('on the host') ? routed : lab.client).output('sh', ['-c', line]);
  }
  const ready = async () => {
    const { services } = JSON.parse(await type('edgetide status --json'));
    return services[0].instances.filter(({ state }) => state === 'ready');
  };
  await until('one is ready', async () => (await ready()).length === 1, 60_000, 250);

  const nameServer = { address: lab.core.address, port: 5300 };
  const interval = Number(/--interval (\d+)/.exec(start)[1]);
  const destination = { nameServer, name: 'web.edge.test', port: 80, path: '/' };
  await playFrom(lab.client, { batches: [70, 70, 70], interval, destination });
  await until('it has grown', async () => (await ready()).length >= 3, 60_000, 250);
  const addresses = (await dig(lab.client, nameServer, 'web.edge.test A')).answers.map(({ data }) => data);
  assert.ok(addresses.includes(forwarded.address) && addresses.some((each) => each.startsWith('10.80.2.')), addresses);
  for (const address of addresses) {
    assert.match(await lab.client.output('busybox', ['wget', '-qO-', `http://${address}/`]), /Served by nginx/);
  }

  printed = '';
  for (const line of upkeep) printed += `${await type(line)}\n`;
  t.diagnostic(printed);
  assert.match(printed, /host2 has \d left.*host2 is drained.*host2 +up, drained.*host2 is removed/s);
  assert.equal(await routed.containers('--all'), '');
  assert.ok((await ready()).length >= 3);

  await routed.shell(/`sudo (.*? uninstall)`/.exec(printed)[1]);
  assert.doesNotMatch(await routed.shell('ls /opt /var/lib; docker network ls; ss -ltn'), /edgetide|:7100/);
  assert.equal(await routed.docker('ps', '-aq'), '');
});
