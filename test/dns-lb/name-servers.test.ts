import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { test } from 'node:test';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { NameServers } from '../../fleet/name-servers.ts';
import { asleep, pool, tableOf } from './client.ts';

function fleetSide(t) {
  const servers = new NameServers();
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
