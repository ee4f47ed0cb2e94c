import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';

// North's clients need 1.5 instances, and south's 0.3.
const [CAPACITY, FROM_NORTH, FROM_SOUTH] = ['10/s', 15, 3];

let lab;
let orchestrator;
const edgetide = async (...args) => {
  const { code, stdout, stderr } = await orchestrator.command(...args);
  assert.equal(code, 0, stderr);
  return stdout;
};
before(async () => {
  lab = await startLab({ hosts: 2 });
  const starting = lab.hosts.map((host) => startDockerAgent(host));
  orchestrator = await startOrchestrator(lab.core, { flow: 'paper-ema', interval: 2, balancer: { count: 'larger' } });
  await edgetide(
    'site',
    'set',
    'north',
    '--network',
    `${lab.client.address}/32`,
    '198.51.100.0/25',
    '--fallback',
    'south',
  );
  await orchestrator.client.setSite('south', { networks: ['10.77.0.0/24', '2001:db8::/32'] });
  const [north, south] = (await Promise.all(starting)).map(({ started }) => started);
  await edgetide(
    'host',
    'add',
    north.url,
    '--token-file',
    north.tokenFile,
    '--fingerprint',
    north.fingerprint,
    '--site',
    'north',
  );
  await orchestrator.addHost(south);
  await edgetide('host', 'move', 'host2', 'south');
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  await orchestrator.client.apply(
    parseService({ name: 'web', port: 80, capacity: CAPACITY, replicas: { min: 2 }, builds }),
  );
  await runs(1, 1);
});
after(() => lab.close());

const web = async () => (await orchestrator.client.status()).services[0];
const runs = (...counts) =>
  until(
    `north and south run ${counts}`,
    async () =>
      (await web()).sites.slice(1).every(({ ready, desired }, at) => ready === counts[at] && desired === ready),
    90_000,
    100,
  );
const siteAt = (address) => ({ 1: 'north', 2: 'south' })[address.split('.')[2]];

function loadFrom(t, machine, perSecond) {
  const load = { nameServer: orchestrator.nameServer, name: 'web.edge.test', perSecond, seconds: 300 };
  const script = join(import.meta.dirname, 'harness', 'steady-load-main.ts');
  const running = follow(machine.spawn(process.execPath, [script, JSON.stringify(load)]));
  t.after(() => running.stop());
  /** The clients that begin after `from`, once enough have ended. */
  return (count, from = Date.now()) => {
    return until('clients have come', () => {
      const clients = running.lines.filter(({ began }) => began > from);
      return clients.length >= count && clients;
    });
  };
}
const fatesOf = (clients) => [...new Set(clients.map(({ failure, address }) => failure ?? siteAt(address)))];

test('dig is answered by its subnet, with the scope, or else by its address', async () => {
  for (const [flags, site, echo] of [
    ['+nocookie', 'north', undefined],
    ['+subnet=10.77.0.128/25', 'south', '10.77.0.128/25/25'],
    ['+subnet=198.51.100.7/32 +tcp', 'north', '198.51.100.7/32/25'],
    ['+subnet=2001:db8:1::/56', 'south', '2001:db8:1::/56/32'],
    ['+subnet=0', 'north', '0.0.0.0/0/0'],
  ]) {
    const { answers, text } = await dig(lab.client, orchestrator.nameServer, `web.edge.test A ${flags}`);
    assert.deepEqual([siteAt(answers[0].data), /CLIENT-SUBNET: (\S+)/.exec(text)?.[1]], [site, echo], flags);
  }
});

test('load from one site grows only that site, whose clients are served from the other while it is cut off', async (t) => {
  const northern = loadFrom(t, lab.client, FROM_NORTH);
  const southern = loadFrom(t, lab.core, FROM_SOUTH);
  await runs(2, 1);
  assert.deepEqual((await Promise.all([northern(30), southern(6)])).map(fatesOf), [['north'], ['south']]);
  const { deploys } = await orchestrator.client.history('web', 100, 'south');
  assert.equal(deploys.length, 1, 'south has not grown');

  await lab.core.output('ip', ['link', 'set', 'to-host1', 'nomaster']);
  await runs(0, 3);
  assert.deepEqual(fatesOf(await northern(30)), ['south']);
  await until('north’s connections at south are counted as north’s', async () => {
    const [, north, south] = (await web()).sites;
    return north.away.south === 2 && south.wanted === 1 && north.counts?.connections > south.counts?.connections;
  });
  assert.match(await edgetide('status'), /north +\S+ +\d +0 of 0 +south/);

  const returned = Date.now();
  await lab.core.output('ip', ['link', 'set', 'to-host1', 'master', 'eth0']);
  await runs(2, 1);
  assert.deepEqual(fatesOf(await northern(15)), ['north']);
  assert.deepEqual(
    (await northern(1, returned)).filter(({ failure }) => failure),
    [],
  );
});
