import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, createServer, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRecord } from '../../agent/lifecycle.ts';
import { Forwarder } from '../../agent/network/forwarder.ts';
import { sum } from '../../lib/support/counts.ts';
import { guestSpec, readyCommand } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { requirePrograms } from './harness/requirements.ts';

/** A forwarder and its HAProxy, in front of instances that hold each request for `/held` until they are told. */
async function startHost(t, count: number) {
  requirePrograms('haproxy');
  const [folder, facts, port] = [scratchDir(), new Map(), sparePort()];
  const [records, instances] = [[], []];
  const agent = new Agent({ keepAlive: true });
  const open = () => {
    const forwarder = new Forwarder({ folder, facts, advertise: '127.0.0.1', onWaiting() {}, warn: assert.fail });
    forwarder.start(
      () => records,
      () => (host.queued = forwarder.takeServiceFigures().queued?.web ?? 0),
    );
    return forwarder;
  };
  const host = {
    forwarder: open(),
    open,
    records,
    instances,
    queued: 0,
    held: () => instances.map(({ held }) => held.length),
    holds: (...counts) => until(`they hold ${counts}`, () => String(host.held()) === String(counts)),
    hasQueued: (queued) => until(`${queued} are queued`, () => host.queued === queued),
    ration: (limit, patienceMs = 60_000) => host.forwarder.setRations({ web: { limit, patienceMs } }),
    sync: () => host.forwarder.ttlRanOut('none'),
    answer(at) {
      for (const response of instances[at].held.splice(0)) response.end(String(at));
    },
    /** It answers what it holds, so that only requests which had not reached it are at stake. */
    die(at) {
      instances[at].server.close();
      for (const response of instances[at].held) response.setHeader('Connection', 'close');
      host.answer(at);
    },
    async add() {
      const [at, held] = [instances.length, []];
      const server = createServer(({ url }, response) =>
        url === '/held' ? held.push(response) : response.end(`${at}`),
      );
      server.on('upgrade', (_, socket) =>
        socket.end('HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: test\r\n\r\n'),
      );
      const address = `127.0.0.${at + 2}`;
      await once(server.listen(port, address), 'listening');
      instances.push({ server, held });
      const spec = { ...guestSpec(), service: 'web', port, mode: 'http' };
      records.push({ ...createRecord(`web-${at}`, readyCommand(spec), 0), stage: 'ready', readyAt: 0, address });
      await host.sync();
    },
    async ask(path = '/') {
      const [response] = await once(get({ host: '127.0.0.1', port, path, agent }), 'response');
      return { status: response.statusCode, connection: response.headers.connection, by: await text(response) };
    },
    async upgrade() {
      const headers = { connection: 'Upgrade', upgrade: 'test' };
      const [response, socket] = await once(get({ host: '127.0.0.1', port, headers, agent: false }), 'upgrade');
      socket.destroy();
      return response.headers.connection.toLowerCase();
    },
    hold: (requests) => Array.from({ length: requests }, () => host.ask('/held')),
    async statuses(asked) {
      const answering = setInterval(() => instances.forEach((_, at) => void host.answer(at)), 5);
      const replies = await Promise.all(asked).finally(() => clearInterval(answering));
      return [...new Set(replies.map(({ status }) => status))];
    },
    read: () => host.forwarder.countConnections(records),
  };
  t.after(async () => {
    agent.destroy();
    for (const { server } of instances) server.close().closeAllConnections();
    await host.forwarder.close('nothing');
  });
  for (let at = 0; at < count; at++) await host.add();
  return host;
}

test('a request goes to the least busy instance, but unequal weights or releases give shares at any load', async (t) => {
  const host = await startHost(t, 2);
  const sharesOf = async (requests) => {
    const shares = [0, 0];
    for (let sent = 0; sent < requests; sent++) shares[(await host.ask()).by] += 1;
    return shares;
  };
  assert.deepEqual(await sharesOf(10), [5, 5]);
  const held = host.hold(1);
  await until('one is busy', () => sum(host.held()) === 1);
  assert.deepEqual(await sharesOf(10), host.held()[0] ? [0, 10] : [10, 0]);

  host.records[1].spec.release = 'next';
  await host.sync();
  assert.deepEqual(await sharesOf(10), [5, 5]);
  host.records[1].weight = 10;
  await host.sync();
  const [, canary] = await sharesOf(110);
  assert.ok(canary >= 9 && canary <= 11, `The canary got ${canary}.`);
  assert.deepEqual(await host.statuses(held), [200]);
});

test('rationed requests wait in one queue, which outlasts a new instance, a drain and a death', async (t) => {
  const host = await startHost(t, 2);
  await host.ration(2);
  // These leave idle connections, which must take up no room.
  assert.deepEqual(await host.statuses(host.hold(8)), [200]);
  const asked = host.hold(20);
  await Promise.all([host.holds(2, 2), host.hasQueued(16)]);
  await host.add();
  await Promise.all([host.holds(2, 2, 2), host.hasQueued(14)]);
  await host.ration(3);
  await host.holds(3, 3, 3);

  host.records[0].stage = 'draining';
  await host.sync();
  assert.equal(await host.forwarder.isUnused(host.records[0]), false);
  host.answer(0);
  await until('it is unused', () => host.forwarder.isUnused(host.records[0]));
  assert.deepEqual(host.held(), [0, 3, 3]);
  host.records[0].stage = 'ready';
  await host.sync();
  await Promise.all([host.holds(3, 3, 3), host.hasQueued(8)]);
  const readings = [...(await host.read()).values()];
  assert.deepEqual(
    readings.map(({ open }) => open),
    [3, 3, 3],
  );
  assert.equal(sum(readings.map(({ requests }) => requests)), 8 + 12);

  // It refuses connections for longer than HAProxy lets a request queue by default, before the agent knows.
  host.die(2);
  await sleep(2200);
  host.records.pop();
  await host.sync();
  assert.deepEqual(await host.statuses(asked), [200]);
});

test('a queue that lasts sheds keep-alive clients, and then lifts the limit until the backlog has gone', async (t) => {
  const host = await startHost(t, 2);
  await host.ration(1, 3000);
  assert.equal((await host.ask()).connection, undefined);
  const asked = host.hold(11);
  await host.hasQueued(9);
  await sleep(2300);
  host.answer(0);
  assert.equal((await Promise.race(asked)).connection, 'close');
  await host.holds(5, 5);
  assert.equal((await host.ask()).connection, 'close');
  assert.equal(await host.upgrade(), 'upgrade');
  assert.deepEqual(await host.statuses(asked), [200]);

  await until('clients may stay', async () => (await host.ask()).connection !== 'close');
  const again = host.hold(5);
  await host.hasQueued(3);
  assert.deepEqual(await host.statuses(again), [200]);
});

test('an agent clears the limits that an earlier one left, and a queue with no instance left is refused', async (t) => {
  const host = await startHost(t, 1);
  await host.ration(1);
  const asked = host.hold(4);
  await host.hasQueued(3);
  const earlier = host.forwarder;
  host.forwarder = host.open();
  await host.holds(4);
  await earlier.close('all');
  host.queued = 0;
  assert.deepEqual(await host.statuses(asked), [200]);

  await host.ration(1);
  const stranded = host.hold(4);
  await Promise.all([host.holds(1), host.hasQueued(3)]);
  host.die(0);
  host.records[0].stage = 'warm';
  await host.sync();
  assert.deepEqual((await Promise.all(stranded)).map(({ status }) => status).sort(), [200, 503, 503, 503]);
  await until('the proxy’s own errors are counted', async () => {
    host.errors = (host.errors ?? 0) + (host.forwarder.takeServiceFigures().responses?.web.errors ?? 0);
    return host.errors >= 3;
  });
});

test('an instance’s time leaves out the queue, and a response’s includes it', async (t) => {
  const host = await startHost(t, 1);
  await host.ration(1);
  await host.read();
  const asked = host.hold(2);
  await host.hasQueued(1);
  await sleep(500);
  host.forwarder.start(
    () => host.records,
    () => undefined,
  );
  await host.statuses(asked);
  const total = { answered: 0, servedMs: 0 };
  await until('both are counted', async () => {
    const { work } = (await host.read()).get('web-0');
    total.answered += work.answered;
    total.servedMs += work.servedMs;
    return total.answered === 2;
  });
  const { counts, totalMs, errors } = host.forwarder.takeServiceFigures().responses.web;
  assert.deepEqual([sum(counts), errors], [2, 0]);
  assert.ok(total.servedMs >= 499 && totalMs - total.servedMs >= 499, `${total.servedMs} of ${totalMs} ms`);
});
