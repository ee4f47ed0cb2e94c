import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { describe, test } from 'node:test';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { lookUp, settled } from '../support/bench.ts';
import { pairFor } from '../support/certificates.ts';
import { idsOn, startPair } from '../support/pair.ts';
import { goneCommand, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { containerService, simulatedPeer, startVirtualPair } from './virtual-pair.ts';

describe('of two orchestrators', { concurrency: true }, () => {
  test('the standby’s DNS has what the agents report, and neither samples nor changes anything', async (t) => {
    const { one, two, agents } = await startPair(t, guestService());
    two.fleet.interval = one.fleet.interval = 1;
    one.fleet.scale('web', 2, 'A test asks.');
    const ready = await settled(two.fleet, 2);
    const addresses = ready.map(({ address }) => address).sort();
    await until('its DNS has both', async () => {
      return String(await lookUp(two.fleet.nameServers.status()[0].port)) === String(addresses);
    });

    two.fleet.setTarget(decisionFor(5, 'Its flow asks.', two.fleet.scaling.input('web'), Date.now()));
    assert.equal(two.fleet.targets.of(guestService()).count, 1);
    const client = two.fleet.links.client('a');
    for (const change of [
      () => two.fleet.apply(guestService({ capacity: 7 })),
      () => two.fleet.deleteService('web'),
      () => two.fleet.scaling.hold('web', { kind: 'pinned', count: 3 }),
      () => two.fleet.links.add({ url: agents[0].url, token: agents[0].token }),
      () => two.fleet.facade.localHosts().start(1),
      () => client.command(ready[0].id, goneCommand({ epoch: 1 })),
      () => client.call('weigh', { weight: 1 }, { id: ready[0].id }),
      () => client.call('reportNow'),
      () => client.call('images', { images: [], logins: [] }),
      () => client.call('unshape'),
    ]) {
      await assert.rejects(async () => change(), /is a standby. Ask one/);
    }
    await until('the leader has sampled', () => one.events.some(({ type }) => type === 'sample'));
    // Its leader has no API here.
    const events = two.events.filter(({ message }) => !message?.includes('cannot follow the leader'));
    assert.deepEqual(
      events.filter(({ type }) => ['sample', 'gap', 'decision', 'fault'].includes(type)),
      [],
    );
    assert.deepEqual(idsOn(agents[0]).sort(), ready.map(({ id }) => id).sort());
  });

  test('the winner fences the agents, keeps what runs and begins with a gap; the loser stops and says so', async (t) => {
    const { one, two, agents, until, settled } = await startVirtualPair(t, containerService(), 2);
    const [first] = await settled(one.fleet, 1);
    two.fleet.interval = 1;
    two.election.set({ epoch: 2 });
    assert.equal(two.fleet.hosts.settled, false);
    // The old leader has not heard, and believes in its lease.
    await until('an agent has told it', () => !one.fleet.leadership.leads);
    assert.match(one.events.findLast(({ type }) => type === 'leadership').problem, /obeys a leader of epoch 2/);
    one.fleet.scale('web', 9, 'It is too late.');

    two.fleet.scale('web', 2, 'A test asks.');
    assert.ok((await settled(two.fleet, 2)).some(({ id }) => id === first.id));
    assert.equal(agents.flatMap(idsOn).length, 2);
    await until('it samples', () => two.events.some(({ type }) => type === 'sample'));
    assert.match(two.events.find(({ type }) => type === 'gap' || type === 'sample').reason, /took the lead/);
    one.election.set({ leader: simulatedPeer('two') });
    assert.equal(one.events.findLast(({ type }) => type === 'leadership').role, 'standby');
  });

  for (const restarts of [false, true]) {
    test(`an undelivered command is dropped with its epoch${restarts ? ', across a restart' : ''}`, async (t) => {
      const { one, agents, until, settled } = await startVirtualPair(t, containerService());
      await settled(one.fleet, 1);
      const lost = t.mock.method(one.fleet.links.client('host-a'), 'command', () => new Promise(() => {}));
      one.fleet.scale('web', 2, 'A test asks.');
      const { id } = await until('it is ordered', () =>
        one.fleet.instances.ofService('web').find(({ address }) => !address),
      );
      assert.equal(lost.mock.calls[0].arguments[0], id);
      lost.mock.restore();
      if (restarts) await one.close();
      one.election.epoch = 3;
      if (restarts) one.open();
      else assert.equal(one.fleet.leadership.epoch, undefined);
      await settled(one.fleet, 2);
      assert.ok(!idsOn(agents[0]).includes(id));
    });
  }

  test('a host that has just fallen silent does not hold up the winner until it is given up', async (t) => {
    const { one, two, agents, until, settled } = await startVirtualPair(t, containerService(), 2);
    await settled(one.fleet, 1);
    const client = two.fleet.links.client('host-b');
    client.events = async function* (signal) {
      await once(signal, 'abort');
      yield* [];
    };
    one.election.set({});
    two.election.set({ epoch: 2 });
    await until('it goes on', () => two.fleet.hosts.settled);
    assert.equal(two.fleet.hosts.get('host-b').state, 'connecting');
    delete client.events;
    await until('the host returns', () => two.fleet.hosts.get('host-b').state === 'up');
    assert.equal(agents[1].instances.fence.epoch, 2);
  });

  test('a standby neither stops an unused service nor wakes one, and as leader waits afresh', async (t) => {
    const service = containerService({ replicas: { min: 0, max: 3, idle: 60 } });
    const { two, clock, settled } = await startVirtualPair(t, service);
    const count = () => two.fleet.targets.of(service).count;
    two.fleet.scaleToZero.lookedUp({ service: 'web', site: 'default' }, clock.monotonic());
    assert.equal(count(), 0);
    two.election.set({ epoch: 2 });
    two.fleet.scale('web', 1, 'A test asks.');
    await settled(two.fleet, 1);
    two.fleet.scaleToZero.check(clock.monotonic());
    two.election.set({});
    two.fleet.scaleToZero.used('web', clock.monotonic() - 100_000);
    two.fleet.scaleToZero.check(clock.monotonic());
    two.election.set({ epoch: 3 });
    two.fleet.scaleToZero.check(clock.monotonic());
    assert.equal(count(), 1);
    two.fleet.scaleToZero.check(clock.monotonic() + 100_000);
    assert.equal(count(), 0);
  });

  test('only the leader orders a certificate, and sends no further request once its lease has run out', async (t) => {
    const { one, two } = await startPair(t, guestService({ tls: 'auto' }), []);
    const { chain, key } = await pairFor(['localhost']);
    const asked = [];
    const authority = createServer({ cert: chain, key }, (request, response) => {
      asked.push(request.url);
      one.election.epoch = undefined;
      response.end(JSON.stringify({ newNonce: `${url}/nonce`, newAccount: `${url}/account` }));
    }).listen(0, 'localhost');
    t.after(() => authority.close().closeAllConnections());
    await once(authority, 'listening');
    const url = `https://localhost:${authority.address().port}`;
    for (const [name, { fleet }] of Object.entries({ two, one })) {
      fleet.certificates.settings = { agree: true, directory: `${url}/${name}`, ca: chain };
      fleet.certificates.review();
    }
    await assert.rejects(two.fleet.certificates.renew('web'), /is a standby/);
    await until('the order is over', () => asked.length > 0 && !one.fleet.certificates.status('web').ordering);
    assert.deepEqual(asked, ['/one']);
    assert.equal(one.fleet.certificates.status('web').failures, 0);
  });

  test('what was due in a freeze past the lease does nothing, though nobody has told the fleet', async (t) => {
    const service = containerService({ replicas: { min: 0, max: 5, idle: 60 } });
    const { one, agents, clock, until, settled } = await startVirtualPair(t, service);
    const { fleet, election, events, calls } = one;
    fleet.scale('web', 1, 'A test asks.');
    const [{ id }] = await settled(fleet, 1);
    fleet.interval = 1;
    await until('it has sampled', () => events.some(({ type }) => type === 'sample'));

    // A round of planning is due, and a forecast is overdue.
    fleet.scale('web', 3, 'A test asks.');
    fleet.forecasts.optimizers.add('optimizer');
    fleet.forecasts.expect(['web'], 0);
    election.epoch = undefined;
    events.length = calls.length = 0;
    fleet.scaleToZero.check(clock.monotonic() + 100_000);
    // A leader would send the host its images, routes and resolver again.
    fleet.links.claimAll();
    await clock.run(100_000);
    assert.deepEqual(calls, []);
    // The one decision was taken while it led, and is announced by the round that was due.
    const others = events.filter(({ type }) => !['leadership', 'host', 'figures', 'problem'].includes(type));
    assert.deepEqual(
      others.map(({ type, after }) => [type, after]),
      [['decision', 3]],
    );
    assert.deepEqual([fleet.leadership.role, fleet.hosts.get('host-a').state], ['stalled', 'up']);
    assert.ok(events.some(({ type }) => type === 'leadership'));
    assert.deepEqual(idsOn(agents[0]), [id]);
  });
});
