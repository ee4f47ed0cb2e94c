import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { Fleet } from '../../fleet/fleet.ts';
import { AgentClient } from '../../fleet/links/agent-client.ts';
import { LocalHosts } from '../../fleet/local-hosts.ts';
import { decisionFor } from '../../optimizer/override.ts';
import { localAgent, lookUp, settled, startBench } from '../support/bench.ts';
import { peerNamed, startPair } from '../support/pair.ts';
import { goneCommand, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const idsOn = ({ instances }) => instances.reports().map(({ id }) => id);
const sender = (epoch) => ({ epoch, require: () => epoch });

describe('of two orchestrators', { concurrency: true }, () => {
  test('the standby follows the agents into its own DNS, and neither samples nor changes anything', async (t) => {
    const { one, two, agents } = await startPair(t, guestService());
    two.fleet.interval = one.fleet.interval = 1;
    one.fleet.scale('web', 2, 'A test asks.');
    const ready = await settled(two.fleet, 2);
    const addresses = ready.map(({ address }) => address).sort();
    await until('its DNS has both', async () => {
      return String(await lookUp(two.fleet.nameServers.status()[0].port)) === String(addresses);
    });

    two.fleet.setTarget(decisionFor(5, 'Its flow asks.', two.fleet.situation('web'), Date.now()));
    assert.equal(two.fleet.targets.of(guestService()).count, 1);
    const client = two.fleet.hosts.client('a');
    for (const change of [
      () => two.fleet.apply(guestService({ capacity: 7 })),
      () => two.fleet.deleteService('web'),
      () => two.fleet.holds.set('web', { kind: 'pinned', count: 3 }),
      () => two.fleet.hosts.add({ url: agents[0].url, token: agents[0].token }),
      () => new LocalHosts(two.fleet).start(1),
      () => client.command(ready[0].id, goneCommand({ epoch: 1 })),
      () => client.weigh(ready[0].id, 1),
      () => client.hurry(),
      () => client.holdImages({ images: [], logins: [] }),
      () => client.control('shaping', { method: 'DELETE' }),
    ]) {
      await assert.rejects(async () => change(), /is a standby. Ask one/);
    }
    await until('the leader has sampled', () => one.events.some(({ type }) => type === 'sample'));
    assert.deepEqual(
      two.events.filter(({ type }) => ['sample', 'gap', 'decision', 'fault'].includes(type)),
      [],
    );
    assert.deepEqual(idsOn(agents[0]).sort(), ready.map(({ id }) => id).sort());
  });

  test('the winner fences the agents, keeps what runs and begins with a gap; the loser stops and says so', async (t) => {
    const { one, two, agents } = await startPair(t, guestService(), ['a', 'b']);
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
    one.election.set({ leader: peerNamed('two') });
    assert.equal(one.events.findLast(({ type }) => type === 'leadership').role, 'standby');
  });

  for (const restarts of [false, true]) {
    test(`an undelivered command is dropped with its epoch${restarts ? ', across a restart' : ''}`, async (t) => {
      const { one, agents } = await startPair(t, guestService());
      await settled(one.fleet, 1);
      one.fleet.reconciler.courier.deliver = () => undefined;
      one.fleet.scale('web', 2, 'A test asks.');
      const { id } = await until('it is booked', () => one.fleet.book.ofService('web').find(({ address }) => !address));
      delete one.fleet.reconciler.courier.deliver;
      if (restarts) await one.fleet.close();
      one.election.epoch = 3;
      if (restarts) one.fleet = new Fleet(one.fleet.dataDir, one.election);
      else assert.equal(one.fleet.leadership.epoch, undefined);
      await settled(one.fleet, 2);
      assert.ok(!idsOn(agents[0]).includes(id));
    });
  }

  test('a host that has just fallen silent does not hold up the winner until it is given up', async (t) => {
    const { one, two, agents } = await startPair(t, guestService(), ['a', 'b']);
    await settled(one.fleet, 1);
    const client = two.fleet.hosts.client('b');
    client.events = async function* (signal) {
      await once(signal, 'abort');
      yield* [];
    };
    one.election.set({});
    two.election.set({ epoch: 2 });
    await until('it goes on', () => two.fleet.hosts.settled);
    assert.equal(two.fleet.hosts.get('b').state, 'connecting');
    delete client.events;
    await until('the host returns', () => two.fleet.hosts.get('b').state === 'up');
    assert.equal(agents[1].instances.fence.epoch, 2);
  });

  test('a standby neither stops an unused service nor wakes one, and as leader waits afresh', async (t) => {
    const service = guestService({ replicas: { min: 0, max: 3, idle: 60 } });
    const { two } = await startPair(t, service);
    const count = () => two.fleet.targets.of(service).count;
    two.fleet.sleep.lookedUp({ service: 'web', site: 'default' }, performance.now());
    assert.equal(count(), 0);
    two.election.set({ epoch: 2 });
    two.fleet.scale('web', 1, 'A test asks.');
    await settled(two.fleet, 1);
    two.fleet.sleep.check(performance.now());
    two.election.set({});
    two.fleet.sleep.used('web', performance.now() - 100_000);
    two.fleet.sleep.check(performance.now());
    two.election.set({ epoch: 3 });
    two.fleet.sleep.check(performance.now());
    assert.equal(count(), 1);
    two.fleet.sleep.check(performance.now() + 100_000);
    assert.equal(count(), 0);
  });
});

describe('an agent', { concurrency: true }, () => {
  test('refuses every change from an earlier leader', async (t) => {
    const agent = await localAgent();
    t.after(() => agent.close());
    await new AgentClient(agent, undefined, sender(5)).hurry();
    const old = new AgentClient(agent, undefined, sender(4));
    for (const change of [
      () => old.command('web-1', goneCommand({ epoch: 4 })),
      () => old.weigh('web-1', 1),
      () => old.hurry(),
      () => old.holdImages({ images: [], logins: [] }),
      () => old.holdFronts({ format: 1, epoch: 4, sender: 'old', version: 1, zones: [], fronts: [] }),
      () => old.control('resolver', { method: 'PUT', body: { epoch: 4, zones: [] } }),
      () => old.control('samples', { method: 'POST', body: {} }),
      () => old.control('evictions', { method: 'POST', body: {} }),
      () => old.control('shaping', { method: 'PUT', body: {} }),
      () => old.control('shaping', { method: 'DELETE' }),
    ]) {
      await assert.rejects(change, /epoch 4, and this agent has seen 5/);
    }
    await assert.rejects(new AgentClient(agent, undefined, sender('1e3')).hurry(), /header edgetide-epoch/);
    assert.equal((await old.state()).epoch, 5);
  });

  test('gives both readers its counts, and lookups to the leader alone while it is there', async (t) => {
    const agent = await localAgent();
    t.after(() => agent.close());
    const read = async (epoch) => {
      const [types, leave] = [[], new AbortController()];
      const follow = async () => {
        for await (const { type } of new AgentClient(agent, undefined, sender(epoch)).events(leave.signal))
          types.push(type);
      };
      follow().catch(() => undefined);
      await until('it has a snapshot', () => types.length > 0);
      return { leave, count: (wanted) => types.filter((type) => type === wanted).length };
    };
    const readers = [await read(1), await read(undefined), await read(2)];
    const lookup = { type: 'lookup', id: crypto.randomUUID(), zone: 'edge.test', transport: 'udp', query: 'AAAA' };
    agent.instances.emit('event', lookup);
    agent.instances.emit('event', { type: 'connections', instances: {}, spanMs: 1 });
    await until('all have the counts', () => readers.every(({ count }) => count('connections') > 0));
    assert.deepEqual(
      readers.map(({ count }) => count('lookup')),
      [0, 0, 1],
    );
    readers[2].leave.abort();
    await until('the standby is asked', () => agent.instances.emit('event', lookup) && readers[1].count('lookup') > 0);
  });

  test('of another fleet’s leader stops this one, until it is taken back by force or removed', async (t) => {
    const { fleet, agents } = await startBench(t, { hosts: ['a', 'b'] });
    const { url, token } = agents.get('a');
    await new AgentClient({ url, token }, undefined, sender(7)).hurry();
    await until('it stops', () => /agent on a obeys a leader of epoch 7/.test(fleet.leadership.problem));
    await assert.rejects(fleet.hosts.add({ url, token }), /another fleet.*--force/);
    await fleet.hosts.add({ url, token }, { force: true });
    await until('it leads again', () => fleet.leadership.leads);
    await fleet.apply(guestService({ replicas: { min: 2, max: 2 } }));
    await settled(fleet, 2);

    await new AgentClient(agents.get('b'), undefined, sender(9)).hurry();
    await until('it stops again', () => !fleet.leadership.leads);
    await fleet.hosts.forget('b');
    await until('both run on the other', () => idsOn(agents.get('a')).length === 2);
  });
});
