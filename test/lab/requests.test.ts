import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { keyPairFor } from './harness/front-bench.ts';
import { startLab } from './harness/lab.ts';
import { requirePrograms } from './harness/requirements.ts';

const [CLIENTS, PER_SECOND, INTERVAL] = [10, 1000, 2];
const KEEP_ALIVE = join(import.meta.dirname, 'harness', 'keep-alive-main.ts');

let lab;
let orchestrator;
before(async () => {
  requirePrograms('haproxy');
  lab = await startLab({ hosts: 1 });
  const [started, agent] = await Promise.all([
    startOrchestrator(lab.core, { interval: INTERVAL }),
    startDockerAgent(lab.hosts[0], '--advertise', lab.hosts[0].address),
  ]);
  orchestrator = started;
  await orchestrator.addHost(agent.started);
});
after(() => lab.close());

function apply(changes) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const service = { name: 'web', port: 80, capacity: `${2 * PER_SECOND}/s`, health: { path: '/healthz' }, builds };
  return orchestrator.client.apply(parseService({ ...service, ...changes }));
}
const status = async (name = 'web') => (await orchestrator.client.status()).services.find((each) => each.name === name);
const samples = async (name) => (await orchestrator.client.history(name, 1000)).samples;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function loadOf(changes) {
  const load = {
    url: `http://${lab.hosts[0].address}/`,
    host: 'web.edge.test',
    clients: CLIENTS,
    perSecond: PER_SECOND,
  };
  return [KEEP_ALIVE, JSON.stringify({ ...load, ...changes })];
}

/** Resolves once whole intervals are being counted, with the function that gives all the demand from then on. */
async function countFromNow(name = 'web') {
  const { time } = await until('an interval is counted', async () =>
    (await samples(name)).findLast(({ demand }) => demand !== null),
  );
  return async () => {
    const stopped = Date.now();
    const all = await until('the load is all counted', async () => {
      const since = (await samples(name)).filter((sample) => sample.time > time);
      return since.at(-1)?.time > stopped && since.at(-1).demand === 0 && since;
    });
    return sum(all.map(({ demand }) => demand));
  };
}

test('ten keep-alive clients that send 1,000 requests a second scale the service as 1,000, and lose none as it shrinks', async (t) => {
  await apply({ replicas: { min: 1, max: 5 } });
  await readyInstances(orchestrator.client, 1);
  const demandSince = await countFromNow();
  const load = follow(lab.client.spawn(process.execPath, loadOf({})));
  t.after(() => load.stop());

  // A slow machine sends fewer, so all is held against what the clients say they sent.
  function rateNow() {
    const [from, to] = [load.lines.at(-9), load.lines.at(-1)];
    return from && (1000 * (to.sent - from.sent)) / (to.at - from.at);
  }
  const capacity = Math.ceil(0.3 * (await until('the clients have a pace', rateNow)));
  await apply({ capacity: `${capacity}/s`, replicas: { min: 1, max: 5 } });
  const { rate, ready } = await until('it has the instances for what the clients send', async () => {
    const rate = rateNow();
    const ready = (await status()).instances.filter(({ state }) => state === 'ready');
    return ready.length >= Math.min(Math.max(Math.ceil(rate / capacity), 2), 5) && { rate, ready };
  });
  t.diagnostic(`${Math.round(rate)} requests a second brought ${ready.length} instances of ${capacity}/s`);
  const served = async () => {
    const { instances } = await status();
    return ready.map(({ id }) => instances.find((each) => each.id === id).connections?.requests ?? 0);
  };
  const earlier = await until('each has served', async () => (await served()).every(Boolean) && served());
  const shares = await until('they have served more', async () => {
    const more = (await served()).map((count, at) => count - earlier[at]);
    return sum(more) >= rate && more;
  });
  assert.ok(Math.min(...shares) > sum(shares) / shares.length / 2, `the load is spread: ${shares}`);
  const { stdout } = await orchestrator.command('status');
  assert.match(stdout, /Demand in the last interval: \d+ requests \(lookups 0, requests \d+\)/);

  await apply({ replicas: { min: 1, max: 1 } });
  await until('the others are gone', async () => (await status()).instances.length === 1);
  // The signal at which it prints its last totals.
  await load.stop('SIGTERM');
  const { sent, connections, failures } = load.lines.at(-1);
  assert.deepEqual({ connections, failures }, { connections: CLIENTS, failures: [] });
  // An instance's requests before its first reading, and after its last, are missed.
  const demand = await demandSince();
  t.diagnostic(`${demand} counted of ${sent} sent`);
  assert.ok(demand > 0.9 * sent && demand <= sent + CLIENTS, `${demand} counted of ${sent}`);
});

test('each request on an HTTP/2 connection counts, and no probe does', async () => {
  const host = 'secure.edge.test';
  const { chain, key } = await keyPairFor(host, [host]);
  await orchestrator.client.setSecret('crt', Buffer.from(chain));
  await orchestrator.client.setSecret('key', Buffer.from(key));
  const tls = { certificate: { secret: 'crt' }, key: { secret: 'key' } };
  await apply({ name: 'secure', port: 443, targetPort: 80, tls, replicas: { min: 1, max: 1 } });
  await until('it is counted', async () => (await status('secure')).instances[0]?.connections);
  const demandSince = await countFromNow('secure');
  const load = { url: `https://${lab.hosts[0].address}/`, host, ca: chain, http2: true, requests: 1000 };
  const output = await lab.client.output(process.execPath, loadOf(load));
  const { sent, connections, failures } = JSON.parse(output.split('\n').at(-1));
  assert.deepEqual({ sent, connections, failures }, { sent: 1000, connections: CLIENTS, failures: [] });
  const demand = await demandSince();
  assert.ok(demand >= sent && demand <= sent + CLIENTS, `${demand} counted`);
});
