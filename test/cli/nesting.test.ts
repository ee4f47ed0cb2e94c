import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROUTES } from '../../fleet/api/routes.ts';
import { AGENT_API } from '../../lib/model/agent-wire.ts';
import { bearer, call } from '../access/doors.ts';
import { edgetide, launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';

const DEEP_BODIES = [
  `{"env":${'['.repeat(30_000)}${']'.repeat(30_000)}}`,
  `${'{"a":'.repeat(15_000)}1${'}'.repeat(15_000)}`,
];

test('every route that reads a body answers deeply nested JSON with 400', async (t) => {
  const { started } = await launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]);
  const reading = ROUTES.filter(({ body }) => body);
  assert.ok(reading.length > 10);
  for (const { method, path } of reading) {
    for (const body of DEEP_BODIES) {
      const asked = `api/v1${path.replace(/:\w+/g, 'web')}`;
      const { status, text } = await call(started.editorUrl, method.toUpperCase(), asked, {}, body);
      assert.deepEqual([asked, status], [asked, 400]);
      assert.match(text, /nested more than 64 levels/);
    }
  }
});

test('an agent answers deeply nested JSON with 400', async (t) => {
  const { started } = await launch(t, ['agent', '--runtime', 'process', '--data-dir', scratchDir(), '--port', 0]);
  const token = readFileSync(started.tokenFile, 'utf8').trim();
  for (const path of ['instances/web-1', 'images', 'fronts', 'resolver', 'shaping']) {
    const { status, text } = await call(started.url, 'PUT', `${AGENT_API}/${path}`, bearer(token), DEEP_BODIES[0]);
    assert.deepEqual([path, status], [path, 400]);
    assert.match(text, /nested more than 64 levels/);
  }
});

test('a deeply nested service file is refused by name', async () => {
  const file = join(scratchDir(), 'web.yaml');
  for (const content of [`env:\n${'- '.repeat(20_000)}x\nname: web\n`, DEEP_BODIES[0]]) {
    writeFileSync(file, content);
    const { code, stderr } = await edgetide(['apply', file]);
    assert.equal(code, 1);
    assert.match(stderr, /^[^\n]*web\.yaml is nested more than 64 levels deep[^\n]*\n$/);
  }
});
