import assert from 'node:assert/strict';
import { test } from 'node:test';
import { edgetide, launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';

test('site set keeps what it is not told to change', async (t) => {
  const { started } = await launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]);
  const set = async (...flags) => {
    const { stdout } = await edgetide(['site', 'set', 'north', '--json', '--url', started.editorUrl, ...flags]);
    const { networks, fallback } = JSON.parse(stdout);
    return [...networks, ...fallback];
  };
  await set('--network', '10.1.0.0/16');
  assert.deepEqual(await set('--fallback', 'default'), ['10.1.0.0/16', 'default']);
  assert.deepEqual(await set('--network', '10.2.0.0/16'), ['10.2.0.0/16', 'default']);
  assert.deepEqual(await set('--no-fallback'), ['10.2.0.0/16']);
  assert.deepEqual(await set('--no-network'), []);
});
