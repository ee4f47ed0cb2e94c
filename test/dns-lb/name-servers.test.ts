import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { test } from 'node:test';
import { listenUdp } from '../../dns-lb/listeners.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { NameServers } from '../../fleet/dns/name-servers.ts';
import { until } from '../support/until.ts';
import { asleep, pool, tableOf } from './client.ts';

function fleetSide(t) {
  const servers = new NameServers(Date.now());
  t.after(() => servers.close());
  const amend = (table, removed = []) => servers.amend({ ...table, removed });
  async function open(address = '127.0.0.1', bursts = undefined) {
    const port = await servers.claim(address, { ...DNS_DEFAULTS, address, port: 0 }, 'larger', bursts);
    const resolver = new Resolver({ tries: 1, timeout: 5000 });
    resolver.setServers([`${address}:${port}`]);
    return (name) => resolver.resolve4(`${name}.edge.test`).catch(({ code }) => code);
  }
  return { servers, amend, open };
}

test('a patch changes only its names, for listeners opened before it and after', async (t) => {
  const { amend, open } = fleetSide(t);
  const early = await open();
  amend(tableOf({ web: pool(2), shop: pool(1), 'a.old': pool(1) }));
  amend(tableOf({ web: ['192.0.2.9'] }), ['a.old']);
  for (const ask of [early, await open('127.0.0.2')]) {
    const found = await Promise.all(['web', 'shop', 'a.old', 'old'].map(ask));
    assert.deepEqual(found, [['192.0.2.9'], pool(1), 'ENOTFOUND', 'ENOTFOUND']);
  }
});

test('recent lookups and counts are taken apart, and a held lookup is in both when it is announced', async (t) => {
  const { servers, amend, open } = fleetSide(t);
  amend(asleep('web'));
  const ask = await open();
  servers.takeCounts();
  let announced: unknown;
  servers.onHeld = (name) => {
    announced = [name, servers.takeRecent()];
    amend(tableOf({ web: pool(1) }));
  };
  assert.deepEqual(await ask('web'), pool(1));
  assert.deepEqual(announced, ['web', new Map([['web', 1]])]);
  await ask('web');
  assert.deepEqual(servers.takeCounts(), new Map([['web', 2]]));
  assert.deepEqual([servers.takeRecent(), servers.takeRecent()], [new Map([['web', 1]]), new Map()]);
});

test('bursts are on if any open listener wants them', async (t) => {
  const { servers, open } = fleetSide(t);
  assert.deepEqual([servers.listening, servers.bursts], [false, false]);
  await open('127.0.0.1', false);
  assert.deepEqual([servers.listening, servers.bursts], [true, false]);
  await open('127.0.0.2');
  assert.equal(servers.bursts, true);
});

test('a thread that dies is reported and replaced with the amended table, and its interval is a gap', async (t) => {
  const { servers, amend, open } = fleetSide(t);
  const started = once(process, 'worker');
  const ask = await open();
  const [worker] = await started;
  const faults = [];
  servers.onFault = (problem) => faults.push(problem);
  amend(tableOf({ web: pool(1) }));
  servers.takeCounts();
  await ask('web');

  await worker.terminate();
  assert.deepEqual([servers.listening, servers.status(), servers.takeCounts()], [false, [], undefined]);
  amend(tableOf({ shop: pool(2) }));
  await until('it listens again', () => servers.listening);
  assert.match(faults.join(), /^The name server on port \d+ stopped: .* started again\.$/);
  assert.equal(servers.takeCounts(), undefined);
  assert.deepEqual([await ask('web'), await ask('shop')], [pool(1), pool(2)]);
  assert.deepEqual(Object.fromEntries(servers.takeCounts()), { web: 1, shop: 1 });
});

test('a port that is taken while the thread is down is reported, and bound once it is free', async (t) => {
  const { servers, amend, open } = fleetSide(t);
  amend(tableOf({ web: pool(1) }));
  const started = once(process, 'worker');
  const ask = await open();
  const [[worker], [{ port }]] = [await started, servers.status()];
  const faults = [];
  servers.onFault = (problem) => faults.push(problem);
  await worker.terminate();
  const squatter = await listenUdp('127.0.0.1', port, () => undefined);
  await until('it is reported', () => faults[1]).finally(() => squatter.close());
  assert.match(faults[1], /already in use/);
  await until('it listens again', () => servers.listening);
  assert.deepEqual([await ask('web'), faults.length], [pool(1), 2]);
});

test('every patch applies to the very next query, and a removed name keeps its count', async (t) => {
  const { servers, amend, open } = fleetSide(t);
  const ask = await open();
  servers.takeCounts();
  for (const address of pool(250)) {
    amend(tableOf({ web: [address] }));
    assert.deepEqual(await ask('web'), [address]);
    amend(tableOf({}), ['web']);
    assert.equal(await ask('web'), 'ENOTFOUND');
  }
  assert.deepEqual(servers.takeCounts(), new Map([['web', 250]]));
});

test('a thread that crashes while this one is blocked makes a gap before its exit is heard of', async (t) => {
  const { servers, amend, open } = fleetSide(t);
  const ask = await open();
  const fault = new Promise((resolve) => {
    servers.onFault = resolve;
  });
  servers.takeCounts();
  amend(asleep('web', null));
  for (const end = performance.now() + 30_000; servers.listening && performance.now() < end; );
  assert.equal(servers.takeCounts(), undefined);

  amend(tableOf({ web: pool(1) }));
  assert.match(await fault, /stopped: Cannot read properties of null/);
  await until('it listens again', () => servers.listening);
  assert.deepEqual(await ask('web'), pool(1));
});
