import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { until } from '../support/until.ts';
import { loadFrom, startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';

let lab;
let orchestrator;
before(async () => {
  lab = await startLab({ hosts: 1 });
  orchestrator = await startOrchestrator(lab.core);
  await orchestrator.addHost((await startDockerAgent(lab.hosts[0], '--advertise', lab.hosts[0].address)).started);
});
after(() => lab.close());

const web = async () => (await orchestrator.client.status()).services[0];
const outcome = () =>
  until(
    'the rollout ends',
    async () => ((await web()).rollout?.state ?? 'running') !== 'running' && web(),
    90_000,
    200,
  );

/** Real nginx, with no probe named, that answers probes with one status and clients with another. */
function apply({ probe, client }, changes) {
  const server = `listen 80; if ($http_user_agent = edgetide-probe) { return ${probe}; } return ${client};`;
  const files = {
    '/etc/nginx/nginx.conf': `daemon off; pid /tmp/pid; events {} http { access_log off; server { ${server} } }`,
  };
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  return orchestrator.client.apply(
    parseService({ name: 'web', port: 80, capacity: '1000/s', files, builds, ...changes }),
  );
}

test('a release that answers 500 gets no client, and one that does so only to clients is rolled back', async (t) => {
  await apply({ probe: 404, client: 200 });
  const { id } = await until('it is ready', async () => (await web()).instances.find(({ state }) => state === 'ready'));
  const stillServes = async () => assert.equal((await web()).instances.find((each) => each.id === id).state, 'ready');

  await apply({ probe: 500, client: 500 }, { startTimeout: 2 });
  assert.match((await outcome()).rollout.reason, /did not start.*answered 500/);
  await stillServes();

  const stop = await loadFrom(lab.client, { nameServer: orchestrator.nameServer, perSecond: 30 });
  t.after(stop);
  await apply({ probe: 200, client: 500 });
  const { state, reason } = (await outcome()).rollout;
  t.diagnostic(reason);
  assert.equal(state, 'rolled-back');
  assert.match(reason, /It answered \d+% of \d+ requests with a status of 500 or more, against 0%/);
  await stillServes();

  await apply({ probe: 200, client: 200 });
  assert.equal((await outcome()).rollout.state, 'done');
});
