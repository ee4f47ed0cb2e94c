import assert from 'node:assert/strict';
import { test } from 'node:test';
import { virtualBench } from '../support/virtual-bench.ts';

for (const [unit, changes] of Object.entries({ lookups: {}, cpu: { capacity: '0.6 cpu' } })) {
  test(`a deleted service that counted ${unit} is listed and has its history, until that expires`, async (t) => {
    const { lab, bench } = await virtualBench(t);
    const { client, store, clock } = bench.fleet;
    await bench.apply(changes);
    await bench.scale(2);
    await bench.settled(2);
    const from = clock.now() - 60_000;
    const sample = { service: 'web', site: 'default', time: from + 1, interval: 1, demand: 7 };
    store.record(() => store.history.addSample(sample));
    assert.deepEqual(await client.deletedServices(), { services: [] });

    await client.deleteService('web');
    await bench.settled(0);
    await lab.wait(1);
    const { spans, decisions } = await client.timeline('web', { from });
    assert.deepEqual([new Set(spans.map(({ id }) => id)).size, decisions.at(-1).after], [2, 2]);
    assert.ok((await client.series('web', { from })).demand.includes(7));
    assert.equal((await client.history('web', 10)).deploys.length, 2);
    const until = Math.max(...spans.map(({ to }) => to));
    assert.deepEqual(await client.deletedServices(), { services: [{ name: 'web', until, sites: ['default'] }] });
    await assert.rejects(client.timeline('other', {}), /There is no service/);
    await assert.rejects(client.timeline('web', { site: 'moon' }), /moon/);

    store.record(() => Array.from(store.history.prune(clock.now())));
    assert.deepEqual(await client.deletedServices(), { services: [] });
    assert.deepEqual(store.cycles.actions(sample, { from, to: clock.now() }, 9), []);
    await assert.rejects(client.timeline('web', {}), /There is no service/);
  });
}
