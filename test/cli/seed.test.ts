import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { MOST_SEED_ROWS } from '../../lib/model/seed.ts';
import { edgetide, launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

test('edgetide seed', async (t) => {
  const dataDir = scratchDir();
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = {};');
  const { editorUrl } = (await launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0])).started;
  const client = new Client(editorUrl);
  await client.apply(guestService());
  const path = join(scratchDir(), 'trace.csv');
  writeFileSync(path, 'time,requests\n2020-01-06T09:00Z,10\n2020-01-06T09:01Z,30\n');

  await t.test('moves an old trace into the history, and says so', async () => {
    const { code, stdout, stderr } = await edgetide(['seed', 'web', path, '--url', editorUrl]);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /Added 4 samples of 30 s.*\n.*moved forward by \d+ weeks.*\n.*rows of 60 s were spread/);
    const samples = (await client.history('web', 100)).samples.slice(0, 4);
    assert.deepEqual(
      samples.map(({ demand }) => demand),
      [5, 5, 15, 15],
    );
    assert.match(new Date(samples[0].time).toUTCString(), /^Mon.* 09:00:00/);
  });

  await t.test('names a service that does not exist', async () => {
    const { code, stderr } = await edgetide(['seed', 'shop', path, '--url', editorUrl]);
    assert.equal(code, 1);
    assert.match(stderr, /There is no service "shop"/);
  });

  await t.test('sends the newest rows of a long trace in one request', async () => {
    await client.apply({ ...guestService(), name: 'long' });
    writeFileSync(path, `${'1234.5678901234567\n'.repeat(MOST_SEED_ROWS + 1)}`);
    const { stdout, stderr } = await edgetide(['seed', 'long', path, '--url', editorUrl, '--json']);
    assert.match(stderr, /Only the newest 200000 of 200001 rows/);
    const { added, cut } = JSON.parse(stdout);
    assert.ok(cut && Math.abs(added - 35 * 2880) < 5, stdout);
  });
});
