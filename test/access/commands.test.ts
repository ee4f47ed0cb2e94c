import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readAccounts } from '../../cli/auth/accounts.ts';
import { edgetide } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { manage, PASSWORD, setLogin } from './requests.ts';

const set = (name) => ['login', 'set', name, '--password-stdin'];
const ADMIN_AUTH = { 'settings.js': 'module.exports = { adminAuth: { type: "credentials", users: [] } };' };

for (const [mistake, args, input, message, files = {}] of [
  ['a short password', set('ann'), 'short', /8 to 256 characters/],
  ['a long password', set('ann'), 'x'.repeat(257), /8 to 256 characters/],
  ['a long name', set('a'.repeat(65)), PASSWORD, /1 to 64 letters/],
  ['both roles', [...set('ann'), '--admin', '--read-only'], PASSWORD, /--admin.*cannot be used with.*--read-only/],
  ['a token in the wrong directory', ['token', 'create', 'ci'], '', /no orchestrator’s data in .* Check --data-dir/],
  ['revoking an unknown token', ['token', 'revoke', 'ci'], '', /no token "ci" .* `edgetide token ls`/],
  ['a login beside adminAuth', set('ann'), PASSWORD, /sets adminAuth/, ADMIN_AUTH],
  [
    'starting with both',
    ['start', '--port', '0', '--dns-port', '0'],
    '',
    /both in .* by adminAuth/,
    { ...ADMIN_AUTH, 'access.json': '' },
  ],
  ['a newer file', set('ann'), PASSWORD, /has format 2.* Upgrade/, { 'access.json': '{"version":2}' }],
]) {
  test(`${mistake} is refused with a remedy, and changes nothing`, async () => {
    const dataDir = scratchDir();
    for (const [name, content] of Object.entries(files)) writeFileSync(join(dataDir, name), content);
    const { code, stderr } = await manage(dataDir, args, input);
    assert.match(stderr, message);
    assert.deepEqual([code, readdirSync(dataDir).sort()], [1, Object.keys(files).sort()]);
  });
}

test('a new password keeps the role, and commands that run together lose no change', async () => {
  const dataDir = scratchDir();
  await setLogin(dataDir, 'ann', ['--read-only']);
  await Promise.all([
    setLogin(dataDir, 'ann'),
    ...['a', 'b', 'c'].map((name) => edgetide(['token', 'create', name, '--data-dir', dataDir])),
  ]);
  assert.match((await manage(dataDir, ['login', 'ls'])).stdout, /^ann +read-only/m);
  assert.equal(readAccounts(dataDir).tokens.length, 3);
  await setLogin(dataDir, 'ann', ['--admin']);
  assert.equal(readAccounts(dataDir).users[0].readOnly, false);
});
