import assert from 'node:assert/strict';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { showPush } from '../../cli/commands/image.ts';
import { readLogins, writeLogins } from '../../cli/support/logins.ts';
import { ProgressLine } from '../../cli/support/output.ts';
import { scratchDir } from '../support/scratch.ts';

test('logins are stored for their owner alone', () => {
  const path = join(scratchDir(), 'edgetide/registries.json');
  assert.equal(readLogins(path).size, 0);
  const logins = new Map([['r.example', { username: 'me', password: 'hunter2' }]]);
  writeLogins(logins, path);
  assert.deepEqual(readLogins(path), logins);
  assert.equal(statSync(path).mode & 0o777, 0o600);
  assert.deepEqual(readdirSync(dirname(path)), ['registries.json']);
});

test('a damaged or newer file of logins is refused without being quoted', () => {
  const path = join(scratchDir(), 'registries.json');
  writeFileSync(path, '{"password": hunter2');
  assert.throws(() => readLogins(path), { problem: `${path} is damaged.` });
  writeFileSync(path, '{"version": 2}');
  assert.throws(() => readLogins(path), /has format 2.*Upgrade/);
});

function progressOn(isTTY) {
  let text = '';
  const lines = new ProgressLine({ isTTY, write: (more) => (text += more) }, 0);
  const steps = [
    [200, 'sending', 256],
    [210, 'sending', 300],
    [6000, 'sending', 512],
    [6001, 'sent', 1024],
  ];
  for (const [now, stage, done] of steps) showPush(lines, { part: 'disk', stage, done, size: 1024 }, now);
  lines.clear();
  return text.replaceAll('disk        1Ki  ', '');
}

test('progress redraws one line on a terminal, and gives a few plain lines to a pipe', () => {
  assert.equal(progressOn(true), 'sending 25%\r\x1b[Ksending 50%\r\x1b[Ksent\n');
  assert.equal(progressOn(false), 'sending 50%\nsent\n');
});
