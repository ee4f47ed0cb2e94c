import assert from 'node:assert/strict';
import { globSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { launch } from '../support/command.ts';
import { GUEST, GUEST_PORT } from '../support/samples.ts';
import { pidOfInstance, scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { pollingClient, readyInstances } from './demo-driver.ts';
import { runCommand } from './in-process.ts';

const [FIRST, SECOND] = ['first $(HOME) "hunter2"', 'second-hunter2'];
const KEY = Buffer.from([0, 255, 10, 13, 10]);

test('secrets and files reach an instance, roll it when they change, and show nowhere else', async (t) => {
  const [home, fleetDir, agentDir] = [scratchDir(), scratchDir(), scratchDir()];
  const agent = await launch(t, ['agent', '--data-dir', agentDir, '--port', 0, '--runtime', 'process', '--ephemeral']);
  const start = await launch(t, ['start', '--data-dir', fleetDir, '--port', 0, '--dns-port', 0, '--ttl', 0]);
  const url = start.started.editorUrl;
  const client = pollingClient(t, url);
  const shown = [];
  const run = async (args, input = '') => {
    const { code, stdout, stderr } = await runCommand([...args, '--url', url], { input });
    shown.push(code === 0 ? stdout : `failed: ${stderr}`);
    return shown.at(-1);
  };
  const file = (name, content) => writeFileSync(join(home, name), content) ?? join(home, name);
  const service = (command) =>
    file(
      'web.yaml',
      `name: web
port: ${GUEST_PORT}
capacity: 20
rollout: { stepTime: 0 }
env: { GREETING: { secret: password } }
files:
  etc/app.conf: { from: app.conf }
  version: 1.10
  key: { secret: key, mode: 0600 }
builds:
  main: { runtime: process, command: ${JSON.stringify(command)} }`,
    );
  file('app.conf', 'a = "b"\r\n');
  await run(['host', 'add', agent.started.url, '--token-file', agent.started.tokenFile]);

  assert.match(await run(['apply', service(GUEST)]), /^failed: There is no secret password\. Run `edgetide secret set/);
  assert.match(await run(['secret', 'set', 'password']), /^failed: The secret is empty/);
  assert.match(await run(['secret', 'set', 'password', '--file', '/dev/zero']), /^failed: .* limit of 64 KiB/);
  assert.equal(await run(['secret', 'set', 'password'], `${FIRST}\n`), 'password is set.\n');
  await run(['secret', 'set', 'key', '--file', file('key.bin', KEY)]);
  await run(['apply', service(GUEST)]);

  const greetingOf = ({ id }) =>
    /GREETING=([^\0]*)/.exec(readFileSync(`/proc/${pidOfInstance(id)}/environ`, 'utf8'))[1];
  const [first] = await readyInstances(client, 1);
  const placed = (path) => `/proc/${pidOfInstance(first.id)}/cwd/${path}`;
  assert.equal(greetingOf(first), FIRST);
  assert.deepEqual(
    ['etc/app.conf', 'version', 'key'].map((path) => readFileSync(placed(path))),
    [Buffer.from('a = "b"\r\n'), Buffer.from('1.10'), KEY],
  );
  assert.deepEqual(
    ['key', 'version', ''].map((path) => statSync(placed(path)).mode & 0o777),
    [0o600, 0o644, 0o700],
  );
  assert.match(await run(['logs', first.id]), /GREETING=\[secret\]/);

  assert.match(await run(['secret', 'rm', 'password']), /^failed: password is used by web/);
  assert.match(await run(['secret', 'set', 'password'], KEY), /^failed: .* can hold only text/);
  assert.equal(await run(['secret', 'set', 'password'], FIRST), 'password is unchanged.\n');
  assert.match(await run(['secret', 'set', 'password'], SECOND), /New instances of web are starting/);
  await until('the first has gone', () => pidOfInstance(first.id) === undefined);
  assert.equal(greetingOf((await readyInstances(client, 1))[0]), SECOND);

  await run(['apply', service(['sh', '-c', 'echo "cannot log in with $GREETING"; exit 1'])]);
  const problem = await until('it says why', async () => (await client.status()).services[0].rollout.reason);
  assert.match(problem, /cannot log in with \[secret\]/);
  assert.match(await run(['secret', 'ls']), /password +\S+Z +web/);

  const answers = await Promise.all([
    client.status(),
    client.service('web'),
    client.history('web', 99),
    client.secrets(),
  ]);
  const everything = JSON.stringify([answers, shown, start.lines, start.errors(), agent.lines, agent.errors()]);
  const encoded = Buffer.from(SECOND).toString('base64');
  assert.ok(!everything.includes('hunter2') && !everything.includes(encoded));
  const holders = globSync([join(fleetDir, '*'), join(agentDir, '*')]).filter(
    (path) => statSync(path).isFile() && readFileSync(path).includes(encoded),
  );
  assert.ok(holders.length >= 2);
  for (const path of holders) assert.equal(statSync(path).mode & 0o777, 0o600, path);

  await run(['delete', 'web']);
  assert.equal(await run(['secret', 'rm', 'password']), 'password is removed.\n');
});
