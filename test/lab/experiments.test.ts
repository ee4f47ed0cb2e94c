import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertMeasured } from '../experiment/outputs.ts';
import { BIN } from '../support/command.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { runScenario } from './harness/experiment.ts';
import { startLab } from './harness/lab.ts';

test('all the scenarios, on Docker hosts with nginx and Flask', async (t) => {
  const lab = await startLab({ hosts: 6 });
  t.after(() => lab.close());
  const { core, registry } = lab;
  const [orchestrator, agents] = await Promise.all([
    startOrchestrator(core),
    Promise.all(lab.hosts.map((host) => startDockerAgent(host, '--allow-shaping'))),
  ]);
  const edgetide = (...args) =>
    core.output(process.execPath, [BIN, ...args], { env: { XDG_CONFIG_HOME: lab.dir }, timeout: 300_000 });
  await orchestrator.client.putRegistry(registry, { plainHttp: true });
  await Promise.all([
    edgetide('experiment', 'images', registry, '--plain-http', '--size', '1'),
    ...agents.map(({ started }) => orchestrator.addHost(started)),
  ]);
  const run = (scenario) => runScenario(core, orchestrator, { registry, sizes: 1, ...scenario });

  async function deployment() {
    const ran = await run({ kind: 'deployment', hosts: 'host4', links: { repository: 50 } });
    assertMeasured(ran, ['allocation', 'removal', 'allocationCpuPeak', 'removalCpuPeak'], 4);
    for (const { build, bytes, reference } of ran.summary.images) {
      assert.match(reference, /@sha256:/);
      // The link, and not this machine's speed, sets this floor: nothing of the image was left on the host.
      assert.ok(ran.means('pull', { build, image: 'pulled' })[0] > (0.8 * bytes * 8) / 50e6, build);
    }
    assert.match(ran.summary.hosts[0].runtimes[0], /^docker \d/);
  }

  async function elasticity() {
    // The edges are wanted for four periods, several times what a pull and a start take.
    const load = { pattern: [30, 30, 30, 30, 10], capacity: 10, period: 5 };
    const links = { repository: 100, clients: 200 };
    const ran = await run({ kind: 'elasticity', hosts: ['host1', 'host2', 'host3'], links, ...load, edges: 'nginx' });
    assert.deepEqual(ran.means('wanted', { predictor: 'sarima' }), [3, 3, 3, 3, 1]);
    assert.deepEqual(ran.means('wanted', { predictor: 'ema' }), [2, 3, 3, 3, 3]);
    assert.deepEqual(ran.means('errors'), Array(10).fill(0));
    assertMeasured(ran, ['firstEdge'], 2);
    assert.ok(ran.summary.notes.some((note) => note.startsWith('The core is flask on host1')));
    assert.ok(ran.means('serviceCpu', { host: 'host1' }).some((cpu) => cpu > 0));
  }

  async function operation() {
    const ran = await run({ kind: 'operation', hosts: 'host5', clients: 10, links: { clients: 80 } });
    assertMeasured(ran, ['response', 'download', 'throughput', 'serviceCpuPeak'], 2);
    assert.deepEqual(ran.means('errors'), [0, 0]);
    // Ten clients share 10 MB/s, so the last cannot have its megabyte much sooner than in a second.
    for (const slowest of ran.means('totalP95')) assert.ok(slowest > 600, `${slowest} ms`);
  }

  async function density() {
    const ran = await run({ kind: 'density', hosts: 'host5', instances: 3, messages: [64, 65_536] });
    assertMeasured(ran, ['allocation', 'serviceMemory'], 2);
    assertMeasured(ran, ['total'], 4);
  }

  async function saturation() {
    const ran = await run({
      kind: 'saturation',
      hosts: 'host4',
      instances: 2,
      rates: [10, 50],
      step: 2,
      sampleEvery: 0.2,
    });
    assertMeasured(ran, ['deliveredShare', 'total', 'serviceCpu'], 4);
  }

  async function hybrid() {
    const load = { instances: 1, rate: 20, steady: 3, rollout: { steps: [50], stepTime: 1 }, sampleEvery: 0.5 };
    const ran = await run({ kind: 'hybrid', hosts: 'host6', ...load });
    for (const phase of ['1. before', '2. during', '3. after']) assertMeasured(ran, ['total', 'hostCpu'], 2, { phase });
    assert.ok(ran.means('serviceCpu').some((cpu) => cpu > 0));
    assert.deepEqual(new Set(ran.means('errors')), new Set([0]));
  }

  // Side by side where they share no host.
  await t.test('they run, and measure', { concurrency: true }, (t) =>
    Promise.all(
      [[deployment, saturation], [elasticity], [hybrid], [operation, density]].map(async (lane) => {
        for (const scenario of lane) await t.test(scenario.name, scenario);
      }),
    ),
  );

  await t.test('they leave no service, container or shaping behind', async () => {
    assert.deepEqual((await orchestrator.client.status()).services, []);
    for (const host of lab.hosts) {
      assert.equal(await host.containers('--all'), '');
      assert.doesNotMatch(await host.output('tc', ['qdisc', 'show']), /htb|tbf|ingress/);
    }
  });
});
