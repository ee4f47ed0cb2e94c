import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import express from 'express';
import { fleetEntries } from '../../cli/log/entries.ts';
import { statusText } from '../../cli/support/status-text.ts';
import { LocalClient } from '../../fleet/api/local-client.ts';
import { fleets, serveApi } from '../../fleet/registry.ts';
import { Client } from '../../lib/client/client.ts';
import { roleStatus } from '../../nodes/common/status-line.ts';
import { settled } from '../support/bench.ts';
import { startPair } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';

async function serve(t, listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${server.address().port}/prefix` };
}

test('an orchestrator’s API', async (t) => {
  const { one, two } = await startPair(t, guestService());
  fleets().take('one', 'test', () => one.fleet.facade);
  const api = express.Router().use(express.json());
  const permit = (permission) => (request, response, next) => {
    const isReader = request.get('authorization') === 'Bearer reader' && permission === 'edgetide.read';
    return isReader || request.get('authorization') === 'Bearer peer' ? next() : response.sendStatus(401);
  };
  serveApi(api, permit, () => undefined);
  const { url } = await serve(t, express().use('/prefix', api));
  const leader = { name: 'one', url, token: 'peer' };
  const standby = new LocalClient(two.fleet.modules);

  await t.test('on a standby has the leader make changes, and give demand and decisions', async () => {
    two.election.set({ leader });
    assert.equal((await standby.scale('web', 2)).after, 2);
    await settled(one.fleet, 2);
    await assert.rejects(standby.scale('none', 2), { kind: 'not-found' });
    assert.equal((await standby.history('web', 1)).decisions[0].after, 2);
    const status = await standby.status();
    assert.deepEqual([status.problem, status.leadership.role, status.services[0].desired], [undefined, 'standby', 2]);
    assert.deepEqual(status.nameServers, two.fleet.nameServers.status());
    assert.match(statusText(status), /^This is two, a standby. one leads/);
    assert.match(String(await two.fleet.metrics.encoded(true)), /edgetide_role\{role="standby"\} 1/);
    assert.doesNotMatch(String(await two.fleet.metrics.encoded(true)), /^edgetide_leader_epoch/m);
  });

  await t.test('checks the caller’s permission first, and passes nothing on twice', async () => {
    one.election.set({ leader });
    await assert.rejects(new Client(url, 'reader').scale('web', 3), { kind: 'unauthorized' });
    await assert.rejects(new Client(url, 'peer').scale('web', 3), /lead is changing hands/);
    assert.equal((await new Client(url, 'reader').status()).services.length, 1);
  });

  await t.test('gives up on a leader that hangs as soon as it is deposed, and still gives status', async () => {
    const hanging = await serve(t, () => undefined);
    two.election.set({ leader: { ...leader, url: hanging.url } });
    const status = await standby.status();
    assert.match(status.problem, /The leader, one, does not answer/);
    assert.equal(status.services[0].instances.length, 2);
    const change = standby.scale('web', 3);
    await once(hanging.server, 'request');
    two.election.set({});
    await assert.rejects(change, /it lost the lead.*may have been made/);
  });

  await t.test('sends no token across a network in the clear', async () => {
    two.election.set({ leader: { ...leader, url: 'http://leader.invalid:1880' } });
    await assert.rejects(standby.scale('web', 3), /will not send a token/);
  });

  await t.test('with no leader says why, in each refusal, in status, in the log and under the nodes', async () => {
    const shown = [];
    const line = { show: (_, text) => shown.push(text), showIdle: (text) => shown.push(text) };
    const node = roleStatus(line, two.fleet.leadership);
    node.showIdle('waiting');
    two.election.set({ problem: 'etcd has lost its quorum.' });
    node.roleChanged();
    await assert.rejects(standby.scale('web', 3), /etcd has lost its quorum/);
    assert.deepEqual((await standby.history('web', 1)).decisions, []);
    assert.equal((await standby.service('web')).name, 'web');
    assert.match(
      statusText(await standby.status()),
      /^This is two, which knows of no.*problems?:\n {2}Scaling has stopped. etcd has lost its quorum./s,
    );
    const { level, msg } = fleetEntries(() => undefined)(two.events.findLast(({ type }) => type === 'leadership'));
    assert.deepEqual([level, msg], ['warn', 'Scaling has stopped. etcd has lost its quorum.']);
    two.election.set({ epoch: 2 });
    node.roleChanged();
    assert.deepEqual(shown, ['standby, one leads', 'Scaling has stopped. etcd has lost its quorum.', 'waiting']);
  });
});
