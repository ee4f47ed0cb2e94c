import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { asleep, tableOf } from '../dns-lb/client.ts';
import { dig } from './harness/dig.ts';
import { startNameServer } from './harness/remote-name-server.ts';
import { startSandbox } from './harness/sandbox.ts';
import { startUnbound } from './harness/unbound.ts';

const [STARTING, READY] = ['192.0.2.1', '192.0.2.2'];
let sandbox, machine, server;

before(async () => {
  sandbox = await startSandbox();
  machine = await sandbox.addMachine('dns');
  server = await startNameServer(machine, DNS_DEFAULTS, tableOf({}));
});
after(() => sandbox?.close());

// Unbound repeats a query after 376 ms at first, and after 50 ms once it has learnt that the server is quick.
for (const [title, lessons] of [
  ['that is new to the server', 0],
  ['that expects quick answers', 40],
]) {
  describe(`through an Unbound ${title}`, () => {
    async function sleeping(t, starting) {
      await server.setTable(asleep('web', starting));
      const unbound = await startUnbound(machine, { zone: 'edge.test', server });
      t.after(() => unbound.close());
      const misses = Array.from({ length: lessons }, (_, index) => `missing${index}.edge.test`);
      if (lessons > 0) await dig(machine, unbound, misses.join(' '));
      await server.takeCounts();
      return async () => {
        const { status, answers } = await dig(machine, unbound, 'web.edge.test A');
        return [status, ...answers.map(({ data, ttl }) => `${data} ${ttl > 0 ? 'cached' : 'uncached'}`)];
      };
    }

    test('an address that comes in time is the answer, and the repeats count once', async (t) => {
      const ask = await sleeping(t, [STARTING]);
      await server.wakeTo(tableOf({ web: [READY] }), 500);
      assert.deepEqual(await ask(), ['NOERROR', `${READY} cached`]);
      assert.deepEqual(await server.takeCounts(), { web: 1 });
    });

    for (const [what, starting] of [
      ['the starting address', [STARTING]],
      ['an empty answer', []],
    ]) {
      test(`when none does, the client gets ${what}, and the next one finds the ready instance`, async (t) => {
        const ask = await sleeping(t, starting);
        assert.deepEqual(await ask(), ['NOERROR', ...starting.map((address) => `${address} uncached`)]);
        assert.deepEqual(await server.takeCounts(), { web: 1 });
        await server.setTable(tableOf({ web: [READY] }));
        assert.deepEqual(await ask(), ['NOERROR', `${READY} cached`]);
      });
    }
  });
}
