import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { shippedFlows } from '../../cli/server/flows.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { call } from './requests.ts';

/** Node-RED's own launcher, with `more` as source text in its settings.js. */
export async function stockNodeRed(t, more = '', uiPort = sparePort()) {
  const userDir = scratchDir();
  const settings = {
    uiHost: '127.0.0.1',
    uiPort,
    nodesDir: [packagePath()],
    flowFile: 'flows.json',
    edgetide: { dns: { port: 0 } },
  };
  writeFileSync(join(userDir, 'settings.js'), `module.exports = { ...${JSON.stringify(settings)}, ${more} };`);
  writeFileSync(join(userDir, 'flows.json'), JSON.stringify(shippedFlows('loop')));
  const launcher = createRequire(import.meta.url).resolve('node-red/red.js');
  const env = { ...process.env, DASHBOARD_LOGIN: 'ops:secret' };
  const child = spawn(process.execPath, [launcher, '--userDir', userDir, '--no-telemetry'], { env });
  const stop = () => child.kill() && once(child, 'exit');
  t.after(stop);
  let log = '';
  child.stdout.on('data', (chunk) => {
    log += chunk;
  });
  await until('Node-RED has started', () => log.includes('Started flows') && log.includes('now running'), 60_000);
  const url = `http://127.0.0.1:${uiPort}/`;
  const statuses = (headers) =>
    Promise.all(['api/v1/status', 'metrics'].map(async (path) => (await call(url, 'GET', path, headers)).status));
  return { url, log, statuses, stop };
}
