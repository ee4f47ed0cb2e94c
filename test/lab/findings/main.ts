// Runs `edgetide experiment run` with the given arguments in the Docker lab, for docs/internals/benchmarks.md.
// Needs root.
//
// The hosts are a Flask core and four edges, in network namespaces of one machine, so CPU per host cannot be
// measured. The cycle, the 5 MB of content, the 30 s period and the links are the paper's. The Flask image is padded
// to the paper's 89.2 MB, and nginx, at 9.3 MB, stands in for its ClickOS image of 9.4 MB. The paper's 30 and 10
// repetitions would take over a day.
//
// The results differ from the paper's in three ways:
// - The paper's EMA has no edge in the first round. Ours has one, since after three batches of 20, EMA(3) still
//   forecasts 30.
// - Even with SARIMA, the paper's Flask misses the first batch at 100 Mbit/s, and its ClickOS misses it at 10. Our
//   batch comes 15 s after the order, which is enough in both cases.
// - The paper's Flask delivers faster than ClickOS once it runs. Here the 200 Mbit/s links set the pace for both
//   builds.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { programPath } from '../../../lib/support/paths.ts';
import { startDockerAgent, startOrchestrator } from '../harness/deployment.ts';
import { type DockerHost, startLab } from '../harness/lab.ts';

const BIN = programPath('cli/bin');
/** Brings the Flask sample with 5 MB of content to the paper's 89.2 MB. */
const PADDING_BYTES = 74_100_000;

async function pushPadded({ docker, dir }: DockerHost, from: string, to: string): Promise<void> {
  await writeFile(join(dir, 'padding'), randomBytes(PADDING_BYTES));
  await docker('create', '--name', 'padded', from);
  await docker('cp', join(dir, 'padding'), 'padded:/padding');
  await docker('commit', 'padded', to);
  await docker('push', to);
  await docker('rm', 'padded');
  await docker('rmi', to, from);
}

const lab = await startLab({ hosts: 5 });
try {
  const { core, hosts, registry } = lab;
  const orchestrator = await startOrchestrator(core, { interval: 30 });
  for (const host of hosts) await orchestrator.addHost((await startDockerAgent(host, '--allow-shaping')).started);
  await orchestrator.client.putRegistry(registry, { plainHttp: true });
  await core.output(process.execPath, [BIN, 'experiment', 'images', registry, '--plain-http'], { timeout: 600_000 });
  if (hosts[0]) await pushPadded(hosts[0], `${registry}/edgetide-flask:5mb`, `${registry}/flask-padded:5mb`);
  const flags = ['--registry', registry, '--url', orchestrator.started.editorUrl];
  const run = core.spawn(process.execPath, [BIN, 'experiment', 'run', ...process.argv.slice(2), ...flags], {
    stdio: 'inherit',
  });
  [process.exitCode] = await once(run, 'exit');
} finally {
  await lab.close();
}
