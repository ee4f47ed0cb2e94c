import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { bearer, call, openDashboardSocket, openSocket } from './requests.ts';
import { stockNodeRed } from './stock-node-red.ts';

const WARNING = /\[warn\] \[edgetide-fleet:.*dashboard’s socket is unguarded/;

test('in a Node-RED with no login, our routes refuse pages from elsewhere, and the fleet node warns', async (t) => {
  const { log, statuses } = await stockNodeRed(t);
  assert.match(log, WARNING);
  assert.match(log, /This Node-RED has no login/);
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
  const [, guard] = /```js\n(dashboard: .*?)```/s.exec(readFileSync(packagePath('docs/guides/operations.md'), 'utf8'));
  const { url, log, statuses } = await stockNodeRed(t, `adminAuth: ${JSON.stringify(adminAuth)}, ${guard}`);
  assert.doesNotMatch(log, WARNING);
  assert.doesNotMatch(log, /has no login/);
  assert.deepEqual(await statuses({}), [401, 401]);
  assert.deepEqual(await statuses(bearer('watch')), [200, 200]);
  assert.equal((await call(url, 'DELETE', 'api/v1/services/web', bearer('watch'))).status, 401);

  assert.equal((await call(url, 'GET', 'dashboard/_debug/datastore/x')).status, 401);
  const stranger = await openSocket(t, `${url}dashboard/socket.io/?EIO=4&transport=websocket`);
  stranger.send('40');
  await stranger.hears('44{"message":"Log in first');
  assert.ok(await openDashboardSocket(t, `${url}dashboard/`, { authorization: `Basic ${btoa('ops:secret')}` }));
});
