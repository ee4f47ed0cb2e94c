import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { parseService } from '../../lib/model/service.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { killDaemon } from './harness/daemon.ts';
import { startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { addOverSsh } from './harness/ssh-operator.ts';

const SEED = Number(process.env.FAULT_SEED ?? 1);
const NETWORKS = ['routed', 'forwarded', 'routed'];
// The load needs 4.4 instances.
const [PER_SECOND, CAPACITY, COUNT] = [22, '5/s', 5];

let lab;
let hosts;
let orchestrator;
before(async () => {
  lab = await startLab({ hosts: 3 });
  orchestrator = await startOrchestrator(lab.core, { interval: 3, ttl: 1 });
  const { editorUrl } = orchestrator.started;
  hosts = await Promise.all(lab.hosts.map((host, i) => addOverSsh(lab.core, editorUrl, host, NETWORKS[i])));
});
after(() => lab.close());

const status = () => orchestrator.client.status();
const instancesOn = async ({ name }) => (await status()).services[0].instances.filter(({ host }) => host === name);
const stateOf = async ({ name }) => (await status()).hosts.find((host) => host.name === name).state;
const dnsAddressOf = ({ hostAddress, address }) => hostAddress ?? address;
const inDns = async () =>
  (await dig(lab.core, orchestrator.nameServer, 'web.edge.test A')).answers.map(({ data }) => data);
const containerOf = (host, { id }) => host.docker('ps', '-qf', `label=io.edgetide.instance=${id}`);
const poll = (what, check) => until(what, check, 90_000, 100);

/** The right count, every host up, and nothing on its way in or out. */
const whole = (where = () => true) =>
  poll('the service is whole', async () => {
    const { services, hosts } = await status();
    const [{ desired, instances }] = services;
    const own = instances.filter(where);
    const calm =
      own.every(({ state }) => state === 'ready') &&
      hosts.filter(({ name }) => where({ host: name })).every(({ state }) => state === 'up');
    return calm && own.length === desired && desired === COUNT && own;
  });
const wholeWithout = ({ name }) => whole(({ host }) => host !== name);

async function killInstance(host) {
  const [victim] = await instancesOn(host);
  const pid = await host.docker('inspect', '--format={{.State.Pid}}', await containerOf(host, victim));
  process.kill(Number(pid), 'SIGKILL');
  await poll('it is noticed', async () => !(await instancesOn(host)).some(({ id }) => id === victim.id));
  return [dnsAddressOf(victim)];
}

/** Each does its harm and undoes it, and returns the addresses that clients may have failed at meanwhile. */
const FAULTS = {
  async 'the orchestrator is killed'() {
    const ids = async () => (await whole()).map(({ id }) => id).sort();
    const before = await ids();
    await orchestrator.stop('SIGKILL');
    await orchestrator.startAgain();
    assert.deepEqual(await ids(), before);
    return ['a lookup'];
  },
  async 'an agent is killed and starts again at once'(host) {
    await host.killAgent();
    await host.startAgent();
    return [];
  },
  async 'an agent is killed until its instances have been replaced'(host) {
    await host.killAgent();
    await wholeWithout(host);
    await host.startAgent();
    return [];
  },
  async 'dockerd is killed'(host) {
    const victims = await instancesOn(host);
    const startAgain = await killDaemon(host, 'dockerd');
    await sleep(2000);
    // It stops the containers that it finds running.
    await startAgain();
    await poll(
      'they are noticed',
      async () => !(await instancesOn(host)).some(({ id }) => victims.some((victim) => victim.id === id)),
    );
    return victims.map(dnsAddressOf);
  },
  'an instance is killed': killInstance,
  async 'a host is cut off'(host, t) {
    const cutOff = (await instancesOn(host)).map(dnsAddressOf);
    await lab.core.output('ip', ['link', 'set', `to-${host.name}`, 'nomaster']);
    const began = performance.now();
    await poll('it is unreachable', async () => (await stateOf(host)) === 'unreachable');
    t.diagnostic(`${host.name} left DNS ${Math.round(performance.now() - began)} ms after it was cut off`);
    assert.deepEqual(
      (await inDns()).filter((address) => cutOff.includes(address)),
      [],
    );
    await wholeWithout(host);
    await lab.core.output('ip', ['link', 'set', `to-${host.name}`, 'master', 'eth0']);
    return cutOff;
  },
  async 'the registry is down when an instance is killed'(host) {
    const startAgain = await killDaemon(lab.core, 'registry');
    const harmed = await killInstance(host);
    await whole();
    await startAgain();
    return harmed;
  },
};

async function assertNothingAmiss(instances) {
  const running = [];
  for (const host of hosts) {
    const ids = (await host.containers('--all')).match(/\w+/g) ?? [];
    const inspect = async (id) => JSON.parse(await host.docker('inspect', id))[0];
    let joined = 0;
    for (const container of await Promise.all(ids.map(inspect))) {
      const holder = /^container:(.*)/.exec(container.HostConfig.NetworkMode)?.[1];
      const [{ IPAddress }] = Object.values((holder ? await inspect(holder) : container).NetworkSettings.Networks);
      running.push(`${host.name} ${container.Config.Labels['io.edgetide.instance']} ${IPAddress}`);
      if (holder) joined++;
    }
    const holders = async () => (await host.docker('ps', '-aqf', 'label=io.edgetide.holder')).match(/\w+/g) ?? [];
    await poll('no holder is left over', async () => (await holders()).length <= joined + 4);
  }
  assert.deepEqual(running.sort(), instances.map(({ host, id, address }) => `${host} ${id} ${address}`).sort());
  assert.equal(new Set(instances.map(({ address }) => address)).size, COUNT);
  const named = new Set((await Promise.all(Array.from({ length: COUNT }, inDns))).flat());
  assert.deepEqual(
    [...named].filter((address) => !instances.map(dnsAddressOf).includes(address)),
    [],
  );
}

test(`under steady load every fault heals, and harms only the clients of what it hit (seed ${SEED})`, async (t) => {
  const { client, nameServer } = orchestrator;
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const service = { name: 'web', port: 80, capacity: CAPACITY, health: { path: '/healthz' }, builds };
  await client.apply(parseService({ ...service, replicas: { min: 1, max: COUNT } }));
  await poll('one is ready', async () => (await inDns()).length > 0);
  const plan = JSON.stringify({ nameServer, name: 'web.edge.test', perSecond: PER_SECOND, seconds: 600 });
  const load = follow(
    lab.client.spawn(process.execPath, [join(import.meta.dirname, 'harness/steady-load-main.ts'), plan]),
  );
  await whole();

  const names = Object.keys(FAULTS);
  const script = fc.tuple(
    fc.shuffledSubarray(names, { minLength: names.length }),
    fc.array(fc.nat(99), { minLength: names.length }),
  );
  const [[order, picks]] = await fc.sample(fc.noBias(script), { seed: SEED, numRuns: 1 });
  const excuses = [];
  async function stored() {
    const { deploys, ...rest } = await client.history('web', 10_000);
    // A deploy gains its removal time later.
    return { ...rest, deploys: deploys.map(({ removal: _, ...start }) => start) };
  }
  for (const [step, name] of order.entries()) {
    const busy = new Set((await whole()).map(({ host }) => host));
    const host = hosts.filter(({ name }) => busy.has(name))[picks[step] % busy.size];
    const history = await stored();
    const began = Date.now();
    const harmed = await FAULTS[name](host, t);
    await assertNothingAmiss(await whole());
    excuses.push({ began, ended: Date.now(), harmed });
    t.diagnostic(`${name} (${host.name}): whole again after ${Date.now() - began} ms`);

    const kept = await stored();
    for (const [kind, rows] of Object.entries(history)) assert.deepEqual(kept[kind].slice(0, rows.length), rows, name);
  }
  // The maximum keeps a stall of this machine from adding an instance, so the demand is checked apart from it.
  const healedAt = Date.now();
  await poll('a later interval needs just that many', async () => {
    const [{ time, demand }] = (await client.history('web', 1)).samples;
    return time > healedAt && Math.ceil(demand / 15) === COUNT;
  });
  await load.stop();

  const failed = load.lines.filter(({ failure }) => failure);
  const isExcused = ({ began, ended, address = 'a lookup' }) =>
    excuses.some((fault) => fault.harmed.includes(address) && ended >= fault.began && began <= fault.ended);
  t.diagnostic(`${failed.length} of ${load.lines.length} clients failed`);
  assert.ok(failed.length > 0, 'the faults were felt');
  assert.deepEqual(
    failed.filter((visit) => !isExcused(visit)),
    [],
  );
});
