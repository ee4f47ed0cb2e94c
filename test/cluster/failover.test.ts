import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { openValue } from '../../fleet/ha/replica/layout.ts';
import { SealingKey } from '../../fleet/ha/replica/sealing-key.ts';
import { parseService } from '../../lib/model/service.ts';
import { loadFrom } from '../lab/harness/deployment.ts';
import { dig } from '../lab/harness/dig.ts';
import { startUnbound } from '../lab/harness/lab.ts';
import { failuresAmong } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { INTERVAL_S, startFailoverLab } from './harness/failover-lab.ts';

// At 5/s for each instance, the steady load needs two, and the rise more than any maximum here.
const [STEADY, RISE] = [8, 25];

let lab;
let etcd;
let orchestrators;
let extraNameServer;
before(async () => {
  ({ lab, etcd, orchestrators, extraNameServer } = await startFailoverLab());
});
after(() => lab.close());

const poll = (what, check) => until(what, check, 90_000, 100);
const roleOf = async ({ client }) => (await client.status()).leadership.role;
const idsOf = (instances) => instances.map(({ id }) => id).sort();

function web(max) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const replicas = { min: 2, max };
  return parseService({ name: 'web', port: 80, capacity: '5/s', health: { path: '/healthz' }, replicas, builds });
}

const roles = () =>
  poll('one leads and the other stands by', async () => {
    const found = await Promise.all(orchestrators.map(roleOf));
    const [leader, standby] = ['leader', 'standby'].map((role) => orchestrators[found.indexOf(role)]);
    return leader && standby && { leader, standby };
  });

const settledAt = ({ client }, count) =>
  poll(`just ${count} instances are ready`, async () => {
    const [{ instances }] = (await client.status()).services;
    return instances.length === count && instances.every(({ state }) => state === 'ready') && instances;
  });

async function containers() {
  const lists = lab.hosts.map((host) => host.docker('ps', '-a', '--format={{.Label "io.edgetide.instance"}}'));
  return (await Promise.all(lists)).flatMap((list) => list.match(/\S+/g) ?? []).sort();
}

/** By Docker's own account, which no orchestrator can colour. */
async function containerChangesSince(time) {
  const span = [`--since=${time / 1000}`, `--until=${Date.now() / 1000}`];
  const kinds = ['create', 'kill', 'pause', 'destroy'].map((kind) => `--filter=event=${kind}`);
  const instances = ['--filter=type=container', '--filter=label=io.edgetide.instance'];
  const lists = lab.hosts.map((host) =>
    host.docker('events', ...span, ...instances, ...kinds, '--format={{.Action}} {{.TimeNano}}'),
  );
  return (await Promise.all(lists))
    .flatMap((list) => list.match(/.+/g) ?? [])
    .map((line) => line.split(' '))
    .map(([action, nanoseconds]) => ({ action, time: Number(nanoseconds) / 1e6 }))
    .sort((a, b) => a.time - b.time);
}

let resolvers = 0;

/** Clients behind a real resolver, which knows just these name servers. Like glibc, they try a lookup twice. */
async function clientsThrough(t, ...server) {
  const nameServer = await startUnbound(lab.client, { zone: 'edge.test', server, port: 5400 + resolvers++ });
  t.after(() => nameServer.close());
  const loads = [];
  const add = async (perSecond) => loads.push(await loadFrom(lab.client, { nameServer, perSecond, tries: 2 }));
  const end = async () => (await Promise.all(loads.splice(0).map((stop) => stop()))).flat();
  t.after(end);
  return {
    add,
    async assertAllServed() {
      const visits = await end();
      t.diagnostic(`${failuresAmong(visits).length} of ${visits.length} clients failed`);
      assert.ok(visits.length > 100);
      assert.deepEqual(failuresAmong(visits), []);
    },
  };
}

const namedBy = async (nameServer) => {
  const replies = await Promise.all(Array.from({ length: 12 }, () => dig(lab.core, nameServer, 'web.edge.test A')));
  return [...new Set(replies.flatMap(({ answers }) => answers.map(({ data }) => data)))].sort();
};

test('killing the leader fails no client, and scaling resumes within 10 s with no instance doubled', async (t) => {
  const { leader, standby } = await roles();
  await leader.client.apply(web(5));
  await settledAt(leader, 2);
  await poll('the extra name server has it', async () => (await namedBy(extraNameServer)).length > 0);
  const clients = await clientsThrough(t, leader.nameServer, extraNameServer);
  await clients.add(STEADY);
  const loadedAt = Date.now();
  await poll('the load has been counted', async () => {
    const { samples } = await leader.client.history('web', 2);
    return samples.length === 2 && samples.every(({ time, demand }) => time > loadedAt && demand > 0);
  });
  const old = await settledAt(leader, 2);

  const killedAt = Date.now();
  await leader.stop('SIGKILL');
  // Only now, so that what is started is the new leader's own decision.
  await clients.add(RISE);
  const grown = await settledAt(standby, 5);
  assert.equal(await roleOf(standby), 'leader');
  await sleep(2 * INTERVAL_S * 1000);
  const changes = await containerChangesSince(killedAt);
  assert.deepEqual(await containers(), idsOf(grown));
  await clients.assertAllServed();

  assert.deepEqual(
    changes.map(({ action }) => action),
    ['create', 'create', 'create'],
  );
  assert.ok(idsOf(old).every((id) => idsOf(grown).includes(id)));
  const resumedMs = Math.round(changes[0].time - killedAt);
  t.diagnostic(`the first new container was made ${resumedMs} ms after the kill`);
  assert.ok(resumedMs <= 10_000, `scaling resumed after ${resumedMs} ms`);
  await leader.startAgain();
  assert.equal((await roles()).leader, standby);
});

test('a leader that is frozen past its lease and then resumed changes nothing', async (t) => {
  const { leader: frozen, standby: successor } = await roles();
  await frozen.client.apply(web(5));
  const clients = await clientsThrough(t, frozen.nameServer, extraNameServer);
  await clients.add(RISE);
  await settledAt(frozen, 5);

  frozen.signal('SIGSTOP');
  t.after(() => frozen.signal('SIGCONT'));
  await poll('the other leads', async () => (await roleOf(successor)) === 'leader');
  // It will wake wanting five, and be told that two of them are gone.
  await successor.client.apply(web(3));
  const instances = await settledAt(successor, 3);
  const stored = () => etcd.ctl('get', '--prefix', '/edgetide/store/catalogue/services/');
  const [storedBefore, { leadership }] = [await stored(), await successor.client.status()];
  const key = SealingKey.parse(await successor.command('etcd', 'key', 'show'));
  assert.match(openValue('store/catalogue/services/web', /sealed1:\S+/.exec(storedBefore)[0], { key }), /"max":3/);

  const resumedAt = Date.now();
  frozen.signal('SIGCONT');
  assert.equal((await roles()).standby, frozen);
  await sleep(3 * INTERVAL_S * 1000);

  assert.deepEqual(await containerChangesSince(resumedAt), []);
  assert.deepEqual(await containers(), idsOf(instances));
  assert.equal(await stored(), storedBefore);
  assert.equal((await successor.client.status()).leadership.epoch, leadership.epoch);
  assert.deepEqual(await frozen.client.service('web'), web(3));
  const addresses = instances.map(({ address }) => address).sort();
  for (const server of [frozen.nameServer, extraNameServer]) assert.deepEqual(await namedBy(server), addresses);
  await clients.assertAllServed();
});

test('with etcd’s quorum lost everything keeps serving, and status says why scaling has stopped', async (t) => {
  const { leader, standby } = await roles();
  await leader.client.apply(web(3));
  const nameServers = [leader.nameServer, standby.nameServer, extraNameServer];
  const clients = await clientsThrough(t, ...nameServers);
  await clients.add(RISE);
  const instances = await settledAt(leader, 3);

  const lostAt = Date.now();
  await Promise.all(etcd.members.slice(1).map((member) => member.kill()));
  for (const orchestrator of orchestrators) {
    await poll(`${orchestrator.name} says why`, async () => /quorum/.test(await orchestrator.command('status')));
    assert.equal(await roleOf(orchestrator), 'stalled');
  }
  t.diagnostic((await leader.client.status()).leadership.problem);
  await assert.rejects(leader.client.apply(web(4)), /quorum/);
  // Even a restart needs no etcd.
  await standby.stop('SIGKILL');
  await standby.startAgain();
  const addresses = instances.map(({ address }) => address).sort();
  await settledAt(standby, 3);
  for (const server of nameServers) assert.deepEqual(await namedBy(server), addresses);
  assert.deepEqual(await containerChangesSince(lostAt), []);

  await etcd.members[1].start();
  const healed = await roles();
  assert.deepEqual(await healed.leader.client.service('web'), web(3));
  await healed.standby.client.apply(web(4));
  const grown = await settledAt(healed.leader, 4);
  assert.deepEqual(await containers(), idsOf(grown));
  await clients.assertAllServed();
});
