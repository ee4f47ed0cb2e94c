import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { localAgent } from '../support/bench.ts';
import { goneCommand } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const sender = (epoch) => ({ epoch, require: () => epoch });

describe('an agent', { concurrency: true }, () => {
  test('refuses every change from an earlier leader', async (t) => {
    const agent = await localAgent();
    t.after(() => agent.close());
    await new AgentClient(agent, undefined, sender(5)).call('reportNow');
    const old = new AgentClient(agent, undefined, sender(4));
    for (const change of [
      () => old.command('web-1', goneCommand({ epoch: 4 })),
      () => old.call('weigh', { weight: 1 }, { id: 'web-1' }),
      () => old.call('reportNow'),
      () => old.call('images', { images: [], logins: [] }),
      () => old.call('fronts', { format: 1, epoch: 4, sender: 'old', version: 1, zones: [], fronts: [] }),
      () => old.call('resolver', { epoch: 4, zones: [] }),
      () => old.call('sample', {}),
      () => old.call('evict', {}),
      () => old.call('shape', {}),
      () => old.call('unshape'),
    ]) {
      await assert.rejects(change, /epoch 4, and this agent has seen 5/);
    }
    await assert.rejects(new AgentClient(agent, undefined, sender('1e3')).call('reportNow'), /header edgetide-epoch/);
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
    const { lab, bench, a, b } = await virtualBench(t, ['a', 'b']);
    const { leadership, links } = bench.fleet;
    await bench.clientOf(a, sender(7)).call('reportNow');
    await lab.until('it stops', () => /agent on a obeys a leader of epoch 7/.test(leadership.problem));
    await assert.rejects(bench.add(a), /another fleet.*--force/);
    await bench.add(a, { force: true });
    await lab.until('it leads again', () => leadership.leads);
    await bench.apply({ replicas: { min: 2, max: 2 } });
    await bench.settled(2);

    await bench.clientOf(b, sender(9)).call('reportNow');
    await lab.until('it stops again', () => !leadership.leads);
    await links.forget('b');
    await lab.until('both run on the other', () => a.ids().length === 2);
  });

  test('remembers the highest epoch over its own restart, and learns of a new leader from a command alone', async (t) => {
    const { lab, bench } = await virtualBench(t, []);
    const a = await lab.host('a');
    const reportFor = (epoch) => bench.clientOf(a, sender(epoch)).call('reportNow');
    await reportFor(5);
    a.killAgent();
    await a.start();
    await assert.rejects(reportFor(4), /has seen 5/);
    await reportFor(5);
    await bench.clientOf(a, sender(undefined)).command('web-1', goneCommand({ epoch: 6 }));
    await assert.rejects(reportFor(5), /has seen 6/);
  });
});
