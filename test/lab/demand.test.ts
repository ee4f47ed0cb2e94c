import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { playFrom, startOrchestrator } from './harness/deployment.ts';
import { startLab, startUnbound } from './harness/lab.ts';
import { addOverSsh } from './harness/ssh-operator.ts';

const [CLIENTS, CAPACITY, INTERVAL, TTL] = [1000, 220, 12, 30];
const NEEDED = Math.ceil(CLIENTS / CAPACITY);

let lab;
let orchestrator;
before(async () => {
  lab = await startLab({ hosts: 3 });
  // The clients come in batches of a few seconds, which would pass for a lasting rate.
  orchestrator = await startOrchestrator(lab.core, {
    flow: 'damped-ema',
    interval: INTERVAL,
    ttl: TTL,
    balancer: { bursts: false },
  });
  const networks = ['routed', 'forwarded', 'routed'];
  await Promise.all(
    lab.hosts.map((host, i) => addOverSsh(lab.core, orchestrator.started.editorUrl, host, networks[i])),
  );
});
after(() => lab.close());

test('1,000 clients behind Unbound at TTL 30 bring the right number of instances, and none over twice its share', async () => {
  const { client, nameServer } = orchestrator;
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  await client.apply(parseService({ name: 'web', port: 80, capacity: CAPACITY, health: { path: '/healthz' }, builds }));
  await readyInstances(client, 1);
  const resolver = await startUnbound(lab.core, { zone: 'edge.test', server: nameServer });
  const destination = { nameServer: resolver, name: 'web.edge.test', port: 80, path: '/' };
  const service = async () => (await client.status()).services[0];
  async function play(count) {
    const batches = await playFrom(lab.client, {
      batches: Array(count).fill(CLIENTS),
      interval: INTERVAL,
      destination,
    });
    for (const { failed, failure } of batches) assert.equal(failed, 0, failure);
  }

  // The average takes four intervals to come within a tenth, and the cache then keeps its answer for a TTL.
  await play(5);
  const instances = await readyInstances(client, NEEDED);
  assert.equal(new Set(instances.map(({ host }) => host)).size, 3);
  const { counts } = await service();
  assert.ok(counts.lookups <= 5 && counts.connections >= CLIENTS * 0.9, JSON.stringify(counts));
  await play(2);

  // By the instances' own logs, not by what the agents say.
  const since = String(Date.now() / 1000);
  await play(1);
  const served = [];
  for (const host of lab.hosts) {
    for (const id of (await host.containers()).split('\n')) {
      const { stderr } = await host.run('docker', ['--host', `unix://${host.socket}`, 'logs', '--since', since, id]);
      served.push(stderr.match(/"GET \/ /g)?.length ?? 0);
    }
  }
  assert.deepEqual([served.length, served.reduce((sum, count) => sum + count)], [NEEDED, CLIENTS]);
  assert.ok(Math.max(...served) <= (2 * CLIENTS) / NEEDED, served.join());
  assert.equal((await service()).desired, NEEDED);

  const { samples } = await until('the last interval has ended', async () => {
    const history = await client.history('web', 100);
    return history.samples.at(-1).time + INTERVAL * 1000 > since * 1000 + INTERVAL * 1000 && history;
  });
  assert.equal(samples.at(-1).demand, CLIENTS);
});
