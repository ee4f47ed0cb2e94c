import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { describe, test } from 'node:test';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { EPOCH_HEADER } from '../../lib/model/agent-wire.ts';
import { localAgent, settled, startBench } from '../support/bench.ts';
import { idsOn, startPair } from '../support/pair.ts';
import { goneCommand, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const sender = (epoch) => ({ epoch, require: () => epoch });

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
    await assert.rejects(fleet.links.add({ url, token }), /another fleet.*--force/);
    await fleet.links.add({ url, token }, { force: true });
    await until('it leads again', () => fleet.leadership.leads);
    await fleet.apply(guestService({ replicas: { min: 2, max: 2 } }));
    await settled(fleet, 2);

    await new AgentClient(agents.get('b'), undefined, sender(9)).hurry();
    await until('it stops again', () => !fleet.leadership.leads);
    await fleet.links.forget('b');
    await until('both run on the other', () => idsOn(agents.get('a')).length === 2);
  });

  test('remembers the highest epoch over its own restart', async (t) => {
    const bench = await startBench(t, { hosts: [] });
    await new AgentClient(await bench.startAgent('a'), undefined, sender(5)).hurry();
    const restarted = await (await bench.stopAgent('a'))();
    await assert.rejects(new AgentClient(restarted, undefined, sender(4)).hurry(), /has seen 5/);
    await new AgentClient(restarted, undefined, sender(5)).hurry();
  });

  test('that knows no header and reports no epoch still obeys an elected leader', async (t) => {
    const { one, agents } = await startPair(t, guestService());
    const [{ url, token }] = agents;
    const older = createServer(async (request, response) => {
      const { [EPOCH_HEADER]: _, ...headers } = request.headers;
      const passed = request.pipe(httpRequest(url + request.url, { method: request.method, headers }));
      passed.on('error', () => response.destroy());
      passed.on('response', (answer) => {
        response.writeHead(answer.statusCode);
        answer.on('data', (chunk) => response.write(String(chunk).replace(/,"epoch":\d+/g, '')));
        answer.on('end', () => response.end()).on('error', () => response.destroy());
      });
    }).listen(0, '127.0.0.1');
    t.after(() => older.close().closeAllConnections());
    await once(older, 'listening');
    const [first] = await settled(one.fleet, 1);
    await one.fleet.links.add({ url: `http://127.0.0.1:${older.address().port}`, token });
    assert.equal((await one.fleet.links.client('a').state()).epoch, undefined);
    one.election.set({ epoch: 2 });
    one.fleet.scale('web', 2, 'A test asks.');
    assert.ok((await settled(one.fleet, 2)).some(({ id }) => id === first.id));
    // Its commands alone tell it of the new leader.
    const old = new AgentClient(agents[0], undefined, sender(1));
    await assert.rejects(old.command(first.id, goneCommand({ epoch: 1 })), /has seen 2/);
  });
});
