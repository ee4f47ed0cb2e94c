import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { shippedFlows } from '../../cli/orchestrator/flows.ts';
import { packagePath } from '../../support/paths.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { bearer, call, openDashboardSocket, openSocket } from './doors.ts';

const WARNING = /\[warn\] \[edgetide-fleet:.*dashboard’s socket is unguarded/;

/** Node-RED's own launcher, with `more` as source text in its settings.js. */
async function stockNodeRed(t, more = '') {
  const [userDir, uiPort] = [scratchDir(), sparePort()];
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
  t.after(() => child.kill() && once(child, 'exit'));
  let log = '';
  child.stdout.on('data', (chunk) => {
    log += chunk;
  });
  await until('Node-RED has started', () => log.includes('Started flows') && log.includes('now running'), 60_000);
  const url = `http://127.0.0.1:${uiPort}/`;
  const statuses = (headers) =>
    Promise.all(['api/v1/status', 'metrics'].map(async (path) => (await call(url, 'GET', path, headers)).status));
  return { url, log, statuses };
}

test('in a Node-RED with no login, our routes refuse pages from elsewhere, and the fleet node warns', async (t) => {
  const { log, statuses } = await stockNodeRed(t);
  assert.match(log, WARNING);
  assert.deepEqual(await statuses({}), [200, 200]);
  assert.deepEqual(await statuses({ origin: 'https://elsewhere.example' }), [403, 403]);
  assert.deepEqual(await statuses({ host: 'rebound.example' }), [403, 403]);
});

test('our routes obey its adminAuth, and the guard in the docs closes its dashboard', async (t) => {
  const adminAuth = {
    type: 'credentials',
    users: [{ username: 'viewer', permissions: 'read' }],
    tokens: [{ token: 'watch', user: 'viewer', scope: 'read' }],
  };
  const [, guard] = /```js\n(dashboard: .*?)```/s.exec(readFileSync(packagePath('docs/access.md'), 'utf8'));
  const { url, log, statuses } = await stockNodeRed(t, `adminAuth: ${JSON.stringify(adminAuth)}, ${guard}`);
  assert.doesNotMatch(log, WARNING);
  assert.deepEqual(await statuses({}), [401, 401]);
  assert.deepEqual(await statuses(bearer('watch')), [200, 200]);
  assert.equal((await call(url, 'DELETE', 'api/v1/services/web', bearer('watch'))).status, 401);

  assert.equal((await call(url, 'GET', 'dashboard/_debug/datastore/x')).status, 401);
  const stranger = await openSocket(t, `${url}dashboard/socket.io/?EIO=4&transport=websocket`);
  stranger.send('40');
  await stranger.hears('44{"message":"Log in first');
  assert.ok(await openDashboardSocket(t, `${url}dashboard/`, { authorization: `Basic ${btoa('ops:secret')}` }));
});
