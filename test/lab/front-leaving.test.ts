import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { ClientHttp2Session } from 'node:http2';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { HTTP2_FRONTENDS } from '../../agent/network/haproxy/config.ts';
import { HaproxyControl } from '../../agent/network/haproxy/control.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { askOver, startFrontBench } from './harness/front-bench.ts';

/** Keeps a connection busy for as long as the server lets it, and resolves to the statuses that it met. */
async function askUntilSentAway(session: ClientHttp2Session, name: string): Promise<number[]> {
  const statuses = new Set<number>();
  while (!session.closed && !statuses.has(421)) statuses.add((await askOver(session, name)).status);
  return [...statuses];
}

test('a busy HTTP/2 client is sent away before its service leaves the host, and no request fails', async (t) => {
  const { run, ask, certify, http2, fleet } = await startFrontBench(t);
  const [shop, blog] = [await certify('shop'), await certify('blog')];
  await Promise.all([run('shop', { ...shop.fields, replicas: { min: 0 } }), run('blog', blog.fields)]);
  const start = async (): Promise<void> => {
    await fleet.scaling.hold('shop', { kind: 'pinned', count: 1 });
    await until('it is ready', () => fleet.instances.ofService('shop')[0]?.state === 'ready');
  };
  await start();
  const file = join(scratchDir(), 'go');
  const neighbour = http2('blog.example').request({ ':authority': 'blog.example', ':path': `/held?file=${file}` });
  await once(neighbour, 'response');
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const [busy, idle] = [http2('shop.example'), http2('shop.example')];
  await Promise.all([askOver(busy, 'shop.example'), askOver(idle, 'shop.example')]);
  await ask(443, 'shop.example', { agent });

  // A service that only slept would keep its names here.
  await fleet.scaling.hold('shop', { kind: 'pinned', count: 0 });
  assert.deepEqual(await askUntilSentAway(busy, 'shop.example'), [200]);
  await until('it has gone', () => fleet.instances.ofService('shop').length === 0);
  await until('its name has gone', async () => !(await ask(443, 'shop.example').catch(() => undefined)));

  // Those that were silent all along are refused once, and do not keep the connection.
  const refused = await ask(443, 'shop.example', { agent });
  assert.deepEqual([refused.status, refused.headers.connection], [421, 'close']);
  const sentAway = once(idle, 'goaway');
  assert.equal((await askOver(idle, 'shop.example')).status, 421);
  assert.equal((await sentAway)[0], 0);

  writeFileSync(file, '');
  assert.match((await neighbour.toArray()).join(''), /"service":"blog"/);
  await certify('shop', 'renewed');
  await start();
  assert.equal((await askOver(http2('shop.example'), 'shop.example')).echo.service, 'shop');
});

test('so are those of a name that is taken away, however often that happens', async (t) => {
  const { run, certify, http2, folder, read } = await startFrontBench(t);
  const names = ['shop.example', 'store.example', 'shop.edge.test'];
  const [shop, blog] = [await certify('shop', 'shop', names), await certify('blog')];
  await Promise.all([run('shop', shop.fields), run('blog', blog.fields)]);
  const pid = async () =>
    /^Pid: (\d+)/m.exec((await new HaproxyControl(folder, '443.sock').ask('show info')) ?? '')?.[1];
  const pids = new Set([await pid()]);
  const haveNames = async (hostnames: string[]): Promise<void> => {
    await run('shop', { ...shop.fields, hostnames });
    const isNamed = (): boolean => read('443.map').includes('store.example ');
    await until('the host knows', () => read('443.map') && isNamed() === hostnames.includes('store.example'));
  };
  for (let round = 0; round <= HTTP2_FRONTENDS.length; round++) {
    await haveNames(['shop.example', 'store.example']);
    const session = http2('store.example');
    assert.equal((await askOver(session, 'store.example')).echo.service, 'shop');
    await haveNames(['shop.example']);
    await until('it is sent away', () => session.closed || !session.ping(() => undefined));
    pids.add(await pid());
  }
  assert.equal(pids.size, 2);
});
