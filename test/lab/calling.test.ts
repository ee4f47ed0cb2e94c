import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { isListening, startDaemon } from './harness/daemon.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { requirePrograms } from './harness/requirements.ts';

const OUTSIDE = { name: 'www.example.org', address: '10.77.0.200' };
// The caller's host is forwarded, and behind NAT at an address that nothing in the lab has. The other is routed.
const PUBLIC = '10.77.0.99';
const CALL = 'wget -qO- http://api.edge.test/ || echo FAILED';
const SERVE = 'mkdir /tmp/www; echo $EDGETIDE_INSTANCE >/tmp/www/index.html; trap exit TERM; httpd -h /tmp/www';

let lab;
let client;
let callersAgent;
let caller;
const startAgent = (host, ...flags) => startDockerAgent(host, '--resolv-conf', join(lab.dir, 'resolv.conf'), ...flags);
const startCallersAgent = () => startAgent(lab.hosts[0], '--advertise', PUBLIC);
const inCaller = (script) => lab.hosts[0].docker('exec', caller, 'sh', '-c', script);
const instancesOf = async (name) => (await client.status()).services.find((each) => each.name === name).instances;

/** Like a public resolver, it knows an outside name and denies the zone. */
async function startHostsResolver(machine) {
  const config = join(machine.dir, 'outside.conf');
  const settings = [
    ...[`interface: ${machine.address}`, 'access-control: 10.0.0.0/8 allow', 'do-ip6: no', 'use-syslog: no'],
    ...['chroot: ""', 'username: ""', 'pidfile: ""', 'module-config: "iterator"', 'local-zone: "." static'],
    `local-data: "${OUTSIDE.name}. A ${OUTSIDE.address}"`,
  ];
  writeFileSync(config, `server:\n${settings.join('\n')}\nremote-control:\ncontrol-enable: no\n`);
  writeFileSync(join(lab.dir, 'resolv.conf'), `nameserver ${machine.address}\n`);
  const isReady = () => isListening(machine, machine.address, 53);
  await startDaemon(machine, { name: 'outside', command: ['unbound', '-d', '-c', config], isReady });
}

async function run(name, host, count) {
  const command = ['sh', '-c', `${SERVE}; sleep 3600 & wait`];
  const builds = { main: { runtime: 'docker', image: lab.nginxImage, command } };
  const replicas = { min: count, max: count };
  await client.apply(parseService({ name, port: 80, capacity: 20, hostLabels: { is: host }, replicas, builds }));
  return until(`${name} has just ${count}`, async () => {
    const instances = await instancesOf(name);
    return instances.length === count && instances.every(({ state }) => state === 'ready') && instances;
  });
}

before(async () => {
  requirePrograms('haproxy', 'nft', 'unbound');
  lab = await startLab({ hosts: 2 });
  await startHostsResolver(lab.client);
  const [orchestrator, ...agents] = await Promise.all([
    startOrchestrator(lab.core, { interval: 86_400, ttl: 1 }),
    startCallersAgent(),
    startAgent(lab.hosts[1]),
  ]);
  ({ client } = orchestrator);
  [callersAgent] = agents;
  await Promise.all(
    agents.map(async ({ started }) => {
      await orchestrator.addHost(started);
      await orchestrator.command('host', 'label', started.name, `is=${started.name}`);
    }),
  );
  await Promise.all([run('shop', 'host1', 1), run('api', 'host2', 1)]);
  caller = await lab.hosts[0].containers();
});
after(() => lab.close());

test('a container calls a service on another host by name, through its scale-up and scale-down', async () => {
  const loop = inCaller(`until [ -e /tmp/stop ]; do ${CALL}; sleep 0.05; done >/tmp/calls 2>&1`);
  const calls = async () => (await inCaller('cat /tmp/calls || true')).split('\n');
  const ids = (await run('api', 'host2', 3)).map(({ id }) => id);
  const reachedAll = async () => new Set(ids).isSubsetOf(new Set(await calls()));
  await until('it has reached all three', reachedAll, 30_000, 200);
  const [last] = await run('api', 'host2', 1);
  const { length } = await calls();
  await until('it has gone on calling', async () => (await calls()).length > length + 5, 30_000, 200);
  await inCaller('touch /tmp/stop');
  await loop;
  assert.deepEqual(new Set(await calls()), new Set(ids));
  assert.equal((await calls()).at(-1), last.id);
});

test('a bare name, an outside name and a service of its own host behind NAT all work', async () => {
  const [[api], [shop]] = [await instancesOf('api'), await instancesOf('shop')];
  assert.equal(await inCaller('wget -qO- http://api/'), api.id);
  assert.equal(await inCaller('wget -qO- http://shop.$EDGETIDE_ZONE/'), shop.id);
  assert.ok((await inCaller(`nslookup -type=a ${OUTSIDE.name}`)).includes(OUTSIDE.address));
  assert.match(await inCaller('nslookup -type=a nothing.edge.test || true'), /NXDOMAIN/);
  assert.deepEqual(
    (await client.status()).hosts.map(({ problem }) => problem),
    [undefined, undefined],
  );
});

test('doctor names the remedy for a firewall that would drop the lookups', async (t) => {
  const [, host] = lab.hosts;
  const finding = async () => {
    const flags = ['--runtime', 'docker', '--docker-socket', host.socket, '--subnet', host.subnet, '--json'];
    const { stdout } = await host.run(process.execPath, [BIN, 'doctor', ...flags], {
      env: { XDG_CONFIG_HOME: lab.dir },
    });
    return JSON.parse(stdout).findings.find(({ check }) => check === 'resolver');
  };
  await host.output('nft', [
    'table inet wall { chain in { type filter hook input priority 0; policy drop; iif eth0 accept; }; }',
  ]);
  t.after(() => host.output('nft', ['delete table inet wall']));
  assert.match((await finding()).remedy, /ufw allow from 10\.78\.2\.0\/24 to any port 10053/);
  await host.output('nft', ['add rule inet wall in meta l4proto { tcp, udp } th dport 10053 accept']);
  assert.equal((await finding()).status, 'ok');
});

test('the resolver answers no other machine', async () => {
  const { stdout } = await lab.client.run('dig', [
    '-r',
    '@10.78.2.1',
    '-p',
    '10053',
    '+tcp',
    '+tries=1',
    '+timeout=1',
    'api.edge.test',
  ]);
  assert.match(stdout, /timed out/);
});

test('with the agent killed outside names resolve, and a call waits for its return instead of being denied', async () => {
  await callersAgent.stop('SIGKILL');
  const call = inCaller(CALL);
  assert.ok((await inCaller(`nslookup -type=a ${OUTSIDE.name}`)).includes(OUTSIDE.address));
  await startCallersAgent();
  assert.equal(await call, (await instancesOf('api'))[0].id);
});
