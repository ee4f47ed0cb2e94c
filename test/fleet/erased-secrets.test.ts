import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Store } from '../../fleet/state/store/store.ts';
import { settled, startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

function holders(dataDir, value) {
  const files = readdirSync(dataDir).filter((name) => statSync(join(dataDir, name)).isFile());
  return files.filter((name) => readFileSync(join(dataDir, name)).includes(value));
}

for (const kind of ['secrets', 'registries', 'hosts', 'certificates', 'acme_accounts', 'ssh_keys']) {
  test(`a value that is replaced in or removed from ${kind} stays in no file of the store`, async (t) => {
    const dataDir = scratchDir();
    const store = new Store(dataDir);
    t.after(() => store.close());
    const write = (value) => store.writeShared([{ kind, key: 'a', value }], () => undefined);
    await write({ hidden: 'first-value' });
    assert.notDeepEqual(holders(dataDir, 'first-value'), []);
    await write({ hidden: 'second-value' });
    assert.deepEqual(holders(dataDir, 'first-value'), []);
    // As a standby stores what its leader has removed.
    store.record(() => store.shared.put([{ kind, key: 'a' }]));
    store.commit();
    assert.deepEqual(holders(dataDir, 'second-value'), []);
  });
}

test('a secret that an instance has used stays in no file of the fleet once it is removed', async (t) => {
  const { fleet } = await startBench(t);
  const value = 'correct-horse-battery-staple';
  const base64 = Buffer.from(value).toString('base64');
  await fleet.secrets.set('key', Buffer.from(value));
  await fleet.apply(guestService({ env: { KEY: { secret: 'key' } } }));
  await settled(fleet, 1);
  assert.notDeepEqual(holders(fleet.dataDir, base64), []);
  await fleet.deleteService('web');
  await fleet.secrets.remove('key');
  assert.deepEqual([...holders(fleet.dataDir, value), ...holders(fleet.dataDir, base64)], []);
});
