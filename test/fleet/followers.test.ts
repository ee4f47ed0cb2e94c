import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { TableFile } from '../../cli/server/extra-name-server.ts';
import { exchange } from '../../dns-lb/exchange.ts';
import { LocalClient } from '../../fleet/api/local-client.ts';
import { raiseEpoch } from '../../fleet/state/membership.ts';
import { followerTrouble } from '../../lib/model/status-text.ts';
import { decode } from '../dns-lb/client.ts';
import { query, TYPE } from '../dns-lb/wire.ts';
import { instancesIn, lookUp, settled, startBench } from '../support/bench.ts';
import { openFleet } from '../support/fleet.ts';
import { followedBy, serveApi, startExtra } from '../support/followers.ts';
import { byHand, DNS, startPair } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const ask = async (port, name, type, transport = 'udp') =>
  decode(await exchange({ address: '127.0.0.1', port }, query(name, type), transport, 10_000));
const portOf = (fleet) => fleet.nameServers.status()[0].port;
const isKnown = async (port, name) => (await ask(port, name, TYPE.A)).addresses.includes('192.0.2.9');
const confirmed = (fleet) => new Promise((resolve) => fleet.followers.whenConfirmed(resolve));
const addRecord = (fleet, name) => fleet.zone.records.add({ name, type: 'A', value: '192.0.2.9' });

async function lookUpTimes(times, port) {
  for (let done = 0; done < times; done++) await ask(port, 'web.edge.test', TYPE.A);
}

/** A fleet that counts lookups, and an extra name server. */
async function startFollowed(t, service = {}) {
  const bench = await startBench(t);
  const { fleet } = bench;
  await fleet.nameServers.claim('test', DNS, 'lookups');
  await fleet.apply(guestService({ capacity: 1000, ...service }));
  const events = [];
  fleet.subscribe((event) => events.push(event));
  const api = await serveApi(t, () => fleet);
  const extra = await startExtra(t, [api]);
  await followedBy(fleet, 'extra');
  return { bench, fleet, api, extra, events };
}

/** Sends `times` lookups to each port, and waits until they have been sampled. An interval that is a gap loses its own. */
async function sampledOnce(events, ports, times) {
  await until('every lookup is in a sample, once', async () => {
    const readings = () => events.filter(({ type }) => type === 'sample' || type === 'gap');
    const from = readings().length;
    for (const port of ports) await lookUpTimes(times, port);
    const sent = Date.now();
    await until('an interval has passed since', () => readings().at(-1)?.time > sent);
    const own = readings().slice(from);
    if (own.some(({ type }) => type === 'gap')) return false;
    const total = own.reduce((sum, { demand }) => sum + demand, 0);
    assert.ok(total <= times * ports.length, `${total} is too many`);
    return total === times * ports.length;
  });
}

describe('an extra name server', { concurrency: true }, () => {
  test('answers as the orchestrator does, and both list both', async (t) => {
    const { fleet, extra } = await startFollowed(t, { hostnames: ['www.edge.test'] });
    const [{ address }] = await settled(fleet, 1);
    await fleet.zone.records.add({ name: '*.apps', type: 'TXT', value: 'wild' });
    await fleet.nameServers.claim('test', { ...DNS, ttl: 7, nameServer: 'first.edge.test' });
    await until(
      'it has the new TTL',
      async () => (await ask(extra.port, 'web.edge.test', TYPE.A)).answers[0]?.ttl === 7,
    );
    await confirmed(fleet);
    assert.deepEqual(await lookUp(extra.port, 'www.edge.test'), [address]);
    for (const name of ['edge.test', 'main.web.edge.test', 'a.apps.edge.test', 'first.edge.test', 'none.edge.test']) {
      for (const type of [TYPE.A, TYPE.NS, TYPE.SOA, TYPE.TXT]) {
        for (const transport of ['udp', 'tcp']) {
          const [own, other] = await Promise.all(
            [portOf(fleet), extra.port].map((at) => ask(at, name, type, transport)),
          );
          assert.deepEqual(other.bytes.subarray(2), own.bytes.subarray(2), `${name} ${type} ${transport}`);
        }
      }
    }
    const { answers } = await ask(extra.port, 'edge.test', TYPE.NS);
    assert.deepEqual(
      answers.map(({ ns }) => ns),
      ['extra.ns.edge.test', 'first.edge.test'],
    );

    // Instances are sent to these, so a name server must not claim another domain.
    const listeners = [{ zone: 'example.com', address: '192.0.2.53', port: 53, ttl: 1 }];
    await fleet.followers.sync({ format: 1, name: 'stray', kind: 'dns', run: 'stray', listeners });
    assert.deepEqual(
      fleet.followers.listeners.map(({ port }) => port),
      [extra.port],
    );
  });

  test('that falls silent lets a drain go on, and makes a gap until it is forgotten', async (t) => {
    const { bench, fleet, api, extra, events } = await startFollowed(t);
    fleet.interval = 1;

    bench.scale(2);
    const isBusy = ({ type, demand }) => type === 'sample' && demand >= 10;
    const from = events.length;
    const load = setInterval(() => void lookUpTimes(2, extra.port).catch(() => undefined), 50);
    t.after(() => clearInterval(load));
    await settled(fleet, 2);
    await until('its load is sampled', () => events.slice(from).filter(isBusy).length > 1 && isBusy(events.at(-1)));
    api.freeze();
    const frozenAt = events.length;
    bench.scale(1);
    await settled(fleet, 1);
    assert.equal(fleet.followers.status()[0].state, 'silent');
    clearInterval(load);
    const since = events.slice(frozenAt);
    assert.deepEqual(
      since.filter(({ type }) => type === 'sample'),
      [],
    );
    assert.ok(since.some(({ reason }) => reason === 'the lookups at extra went unreported'));
    assert.equal(fleet.followers.status()[0].missed, true);

    fleet.followers.forget('extra');
    await until('it samples again', () => events.at(-1).type === 'sample');
    assert.equal((await ask(portOf(fleet), 'edge.test', TYPE.NS)).answers.length, 1);
  });

  test('wakes a service and answers the query that woke it, and passes on a burst', async (t) => {
    const { fleet, extra, events } = await startFollowed(t, { capacity: 20, replicas: { min: 0, max: 20 } });
    // On a busy machine a query may be given up before the instance has an address.
    const addresses = await until('a waking query is answered', async () => {
      fleet.scale('web', 0, 'A test asks.');
      await settled(fleet, 0);
      await confirmed(fleet);
      events.length = 0;
      const reply = await ask(extra.port, 'web.edge.test', TYPE.A);
      await settled(fleet, 1);
      return reply.addresses.length > 0 && reply.addresses;
    });
    assert.deepEqual(addresses, [instancesIn(fleet, 'ready')[0].address]);
    assert.equal(events.filter(({ type }) => type === 'wake').length, 1);
    await until('a burst is seen', async () => {
      await lookUpTimes(50, extra.port);
      return events.some(({ type }) => type === 'burst');
    });
  });

  test('counts a lookup for its client’s site, and takes the rate limit', async (t) => {
    const { fleet, extra, events } = await startFollowed(t);
    await new LocalClient(fleet.modules).setSite('north', { networks: ['127.0.0.0/8'] });
    await fleet.nameServers.claim('test', { ...DNS, rateLimit: 77 }, 'lookups');
    fleet.interval = 1;
    await confirmed(fleet);
    await until('north has demand', async () => {
      await lookUpTimes(1, extra.port);
      return events.some(({ type, site, demand }) => type === 'sample' && site === 'north' && demand > 0);
    });
    assert.ok(!events.some(({ type, site, demand }) => type === 'sample' && site === 'default' && demand > 0));
    const stored = new TableFile(extra.settings.dataDir, assert.fail);
    await until('the limit is stored', () => stored.read()?.settings.rateLimit === 77);
  });

  test('goes on following after its counts were refused', async (t) => {
    const fleet = openFleet(scratchDir());
    t.after(() => fleet.close());
    await fleet.nameServers.claim('test', DNS);
    const sync = fleet.followers.sync.bind(fleet.followers);
    const refuse = t.mock.fn(() => Promise.reject(new Error('The body is too large.')));
    fleet.followers.sync = (request) => (request.tally ? refuse() : sync(request));
    const extra = await startExtra(t, [await serveApi(t, () => fleet)]);
    fleet.interval = 1;
    await until('they are refused', () => refuse.mock.callCount() > 0);
    await addRecord(fleet, 'later');
    await until('it has the record', () => isKnown(extra.port, 'later.edge.test'));
  });

  test('of a standby wakes the leader’s service', async (t) => {
    const { one, two } = await startPair(t, guestService({ replicas: { min: 0, max: 1 } }));
    const { url } = await serveApi(t, () => one.fleet);
    two.election.set({ leader: { name: 'one', url, token: 'peer' } });
    await followedBy(one.fleet, 'two');
    await confirmed(one.fleet);
    await ask(portOf(two.fleet), 'web.edge.test', TYPE.A);
    const [{ address }] = await settled(one.fleet, 1);
    await confirmed(one.fleet);
    assert.deepEqual(await lookUp(portOf(two.fleet)), [address]);
  });

  test('is not listed by an orchestrator that has taken its name, as from a standby’s backup', async (t) => {
    const { one, two } = await startPair(t, guestService());
    const { url } = await serveApi(t, () => one.fleet);
    two.election.set({ leader: { name: 'one', url, token: 'peer' } });
    await followedBy(two.fleet, 'one');
    await two.fleet.close();
    two.fleet = openFleet(two.fleet.dataDir, { election: Object.assign(byHand('one'), { epoch: 2 }) });
    assert.deepEqual(two.fleet.followers.status(), []);
  });

  test('holds up a drain and a challenge until it has confirmed', async (t) => {
    const { bench, fleet, api, extra } = await startFollowed(t);
    const atAgent = () => fleet.instances.ofService('web').filter(({ id }) => !fleet.instances.pendingFor(id)).length;

    bench.scale(3);
    await settled(fleet, 3);
    await until('it gives three', async () => (await lookUp(extra.port)).length === 3);

    // The time by which the fleet judges silence stands still, so it cannot give the follower up meanwhile.
    const frozenAt = fleet.clock.monotonic();
    const stopped = t.mock.method(fleet.clock, 'monotonic', () => frozenAt);
    api.freeze();
    bench.scale(2);
    let isPublished = false;
    const challenge = fleet.zone.publishChallenge('_acme-challenge.web.edge.test', 'proof').then(() => {
      isPublished = true;
    });
    await until('one drains', () => instancesIn(fleet, 'draining').length === 1);
    await sleep(500);
    assert.deepEqual([fleet.followers.status()[0].state, atAgent(), isPublished], ['live', 2, false]);
    assert.equal((await lookUp(extra.port)).length, 3);
    api.thaw();
    await challenge;
    assert.equal((await ask(extra.port, '_acme-challenge.web.edge.test', TYPE.TXT)).answers.length, 1);
    stopped.mock.restore();
    await settled(fleet, 2);
    assert.equal((await lookUp(extra.port)).length, 2);
  });

  test('keeps its table from an orchestrator that has lost its data, and refuses a zone that is not served', async (t) => {
    const { fleet, api, extra } = await startFollowed(t);
    const [{ address }] = await settled(fleet, 1);
    await until('it has the address', async () => (await lookUp(extra.port)).length === 1);
    await extra.close();
    await followedBy(fleet, 'extra', 'stopped');

    const empty = openFleet(scratchDir());
    t.after(() => empty.close());
    await empty.nameServers.claim('test', DNS);
    const again = await startExtra(t, [await serveApi(t, () => empty)], extra.settings);
    await until('it has seen the empty table', () => again.log.some(({ event }) => event === 'withheld'));
    assert.deepEqual(await lookUp(again.port), [address]);
    await until('status says so', () =>
      /extra keeps an earlier table/.test(followerTrouble(empty.followers.status()[0])),
    );
    await assert.rejects(
      startExtra(t, [api], { name: 'other', zone: 'else.test' }),
      /does not serve the zone else.test/,
    );
  });

  test('and a standby follow the leader with each lookup counted once, then its successor while it is frozen, and never go back', async (t) => {
    const { one, two } = await startPair(t, guestService({ capacity: 1000 }));
    const [apiOne, apiTwo] = [await serveApi(t, () => one.fleet), await serveApi(t, () => two.fleet)];
    for (const { fleet } of [one, two]) {
      await fleet.nameServers.claim('test', DNS, 'lookups');
      fleet.interval = 1;
    }
    two.election.set({ leader: { name: 'one', url: apiOne.url, token: 'peer' } });
    const extra = await startExtra(t, [apiTwo, apiOne]);
    await Promise.all([followedBy(one.fleet, 'extra'), followedBy(one.fleet, 'two'), settled(one.fleet, 1)]);
    // The catalogues are not copied here, so the record can only come by following.
    await addRecord(one.fleet, 'early');
    await until('the standby answers from the leader’s table', () => isKnown(portOf(two.fleet), 'early.edge.test'));
    const ports = [portOf(one.fleet), portOf(two.fleet), extra.port];
    await sampledOnce(one.events, ports, 20);

    apiOne.freeze();
    two.election.set({ epoch: 2 });
    await addRecord(two.fleet, 'late');
    await until('it follows the new leader', () => isKnown(extra.port, 'late.edge.test'));
    assert.ok(await isKnown(portOf(two.fleet), 'late.edge.test'));
    await until('the old leader’s share is a gap', () =>
      two.events.some(({ reason }) => /lookups at one went/.test(reason)),
    );

    // All that is left is one that has missed the last record: it believes in its epoch, or is stalled.
    await extra.close();
    const followers = { list: () => ({ role: 'leader', epoch: 1, followers: [] }) };
    let left = { modules: { dns: { followers }, state: { leadership: {} } } };
    const again = await startExtra(t, [await serveApi(t, () => left)], extra.settings);
    const keepsTable = async (reason) => {
      await until(`it says ${reason}`, () => again.log.some(({ msg }) => reason.test(msg)));
      assert.ok(await isKnown(again.port, 'late.edge.test'));
    };
    await keepsTable(/leads in epoch 1, and .* epoch 2/);
    raiseEpoch(one.fleet.store, 1);
    one.election.set({});
    left = one.fleet;
    await keepsTable(/is stalled in epoch 1, and .* epoch 2/);
    raiseEpoch(one.fleet.store, 2);
    await keepsTable(/knows less than the last table/);
  });
});
