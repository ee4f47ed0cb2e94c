import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { BURST_SECONDS } from '../../dns-lb/rate-limiter.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { tableOf } from '../dns-lb/client.ts';
import { dig } from './harness/dig.ts';
import { buildNetwork } from './harness/network.ts';
import { startNameServer } from './harness/remote-name-server.ts';
import { startSandbox } from './harness/sandbox.ts';
import { startUnbound } from './harness/unbound.ts';

const SERVICES = Array.from({ length: 50 }, (_, index) => `web${index}`);
const TABLE = tableOf(Object.fromEntries(SERVICES.map((name) => [name, ['192.0.2.1', '192.0.2.2']])));

async function lookUp(machine, { address, port }, count, patienceMs = 30_000) {
  const job = { address, port, count, patienceMs, names: SERVICES.map((name) => `${name}.edge.test`) };
  const program = join(import.meta.dirname, 'harness/lookups-main.ts');
  return JSON.parse(await machine.output(process.execPath, [program, JSON.stringify(job)], { timeout: 120_000 }));
}
const demandAt = async (server) => Object.values(await server.takeCounts()).reduce((sum, count) => sum + count, 0);

test('response rate limiting, seen from another machine at TTL 0', async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const { core, client } = await buildNetwork(sandbox, 0);
  const serve = (settings) =>
    startNameServer(core, { ...DNS_DEFAULTS, address: core.address, port: 0, ttl: 0, ...settings }, TABLE);

  async function throughUnbound(t, settings, count) {
    const server = await serve(settings);
    const unbound = await startUnbound(client, { zone: 'edge.test', server });
    t.after(() => unbound.close());
    const start = performance.now();
    assert.deepEqual(await lookUp(client, unbound, count), { answered: count, truncated: 0, failed: 0, silent: 0 });
    const [limited, demand] = [await server.limited(), await demandAt(server)];
    t.diagnostic(JSON.stringify({ count, ms: Math.round(performance.now() - start), demand, ...limited }));
    return limited;
  }

  await t.test('a busy Unbound gets every answer at the default rate', (t) => throughUnbound(t, {}, 10_000));

  await t.test('an Unbound over the rate gets every answer too, by TCP', async (t) => {
    assert.ok((await throughUnbound(t, { rateLimit: 100 }, 1000)).slipped > 0);
  });

  await t.test('a flood is cut to the rate and is not demand, while TCP and loopback are answered', async (t) => {
    const rateLimit = 10;
    const server = await serve({ rateLimit, address: '0.0.0.0' });
    const outside = { ...server, address: core.address };
    const start = performance.now();
    const seen = await lookUp(client, outside, 3000, 100);
    const allowance = rateLimit * ((performance.now() - start) / 1000 + BURST_SECONDS) + 1;
    const [{ slipped, dropped }, demand] = [await server.limited(), await demandAt(server)];
    t.diagnostic(JSON.stringify({ ...seen, demand, slipped, dropped }));
    assert.ok(seen.answered <= demand && demand <= allowance, `${demand} of ${allowance}`);
    assert.ok(seen.truncated > 0 && dropped > 0);
    // Not equal: if the server stalls, replies come too late and the kernel drops queries of its own accord.
    assert.ok(seen.truncated <= slipped && dropped <= seen.silent && demand + slipped + dropped <= 3000);

    assert.equal((await dig(client, outside, 'web0.edge.test +tcp')).answers.length, 1);
    assert.equal((await lookUp(core, { ...server, address: '127.0.0.1' }, 1000)).answered, 1000);
  });
});
