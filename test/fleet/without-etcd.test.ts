import assert from 'node:assert/strict';
import { registerHooks } from 'node:module';
import { test } from 'node:test';
import { scratchDir } from '../support/scratch.ts';

test('nothing of etcd is loaded until it is configured, and bad settings never give a fleet on its own', async () => {
  const loaded = [];
  registerHooks({
    load(url, context, next) {
      if (url.includes('/fleet/ha/')) loaded.push(url);
      return next(url, context);
    },
  });
  await Promise.all([import('../../cli/commands/start.ts'), import('../../nodes/fleet/fleet.ts')]);
  const { fleets, takeFleet, useEtcd } = await import('../../fleet/registry.ts');
  assert.ok(takeFleet(scratchDir(), 'test').leadership.leads);
  await fleets().closeAll();
  assert.deepEqual(loaded, []);

  await useEtcd(Promise.reject(new Error('No member of etcd is named.')));
  assert.throws(() => takeFleet(scratchDir(), 'test'), /No member/);
  await import('../../fleet/ha/failover.ts');
  assert.notDeepEqual(loaded, []);
});
