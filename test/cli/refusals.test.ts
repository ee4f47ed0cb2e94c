import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { edgetide } from '../support/command.ts';
import { scratchDir, sparePort, takenPort } from '../support/scratch.ts';
import { runCommand } from './in-process.ts';

function fileWith(content) {
  const path = join(scratchDir(), 'web.yaml');
  writeFileSync(path, content);
  return path;
}

const apply = async (t, file) => ['apply', file, '--url', `http://127.0.0.1:${await takenPort(t)}`];
const demo = (...args) => ['demo', '--port', 0, '--dns-port', 0, '--web-port', sparePort(), ...args];

for (const [mistake, argsFor, message] of [
  [
    'a bad service file',
    (t) => apply(t, fileWith('name: web\nport: http\n')),
    /web\.yaml is not valid: port \(line 2\) must be .* Correct that/,
  ],
  [
    'a service file with a no-break space',
    (t) => apply(t, fileWith('name: web\nport:\u00a080\ncapacity: 1\n')),
    /not valid YAML: .* line 2 has a no-break space/,
  ],
  ['a service file that is too large', (t) => apply(t, fileWith('#'.repeat(200_000))), /over the limit of 128 KiB/],
  [
    'a service file that is missing',
    (t) => apply(t, 'missing.yaml'),
    /Cannot read missing\.yaml: there is no such file\. Check the path/,
  ],
  [
    'a taken editor port',
    async (t) => demo('--port', await takenPort(t)),
    /editor cannot listen .* already in use\. .*--port/,
  ],
  [
    'a taken DNS port',
    async (t) => ['start', '--port', 0, '--dns-port', await takenPort(t)],
    /already in use\. .*--dns-port/,
  ],
  ['a taken web port', async (t) => demo('--web-port', await takenPort(t, '0.0.0.0')), /already in use\. .*--web-port/],
  [
    'a taken agent port',
    async (t) => ['agent', '--runtime', 'process', '--port', await takenPort(t)],
    /agent cannot listen .* already in use/,
  ],
  [
    'a missing Docker socket',
    () => ['agent', '--runtime', 'docker', '--port', 0, '--docker-socket', join(scratchDir(), 'none.sock')],
    /no Docker socket at .*none\.sock\. Start Docker/,
  ],
  [
    'an open address with no login',
    () => ['start', '--address', '0.0.0.0', '--port', 0, '--dns-port', 0],
    /will not listen on 0\.0\.0\.0 without a login\. Set one with `edgetide login set admin/,
  ],
  [
    'an orchestrator that is not there',
    () => ['status', '--url', `http://127.0.0.1:${sparePort()}`],
    /No orchestrator answers .* `edgetide start`/,
  ],
  [
    'an unknown predictor',
    () => demo('--predictor', 'tea-leaves'),
    /no predictor "tea-leaves"\. Use auto, ema or sarima/,
  ],
  ['a bad interval', () => demo('--interval', 'often'), /interval is not valid: it must be a number .* not "often"/],
  [
    'a trace too heavy to play',
    () => demo('--load', fileWith('requests\n1\n90000\n')),
    /Row 2 needs 90000 clients.* --scale/,
  ],
]) {
  test(`${mistake} gives one message with cause and remedy, and changes nothing`, async (t) => {
    const home = scratchDir();
    const env = { XDG_DATA_HOME: home, TMPDIR: home };
    const args = await argsFor(t);
    // An agent runs from its bundle, so it needs a process. That also shows how a real process ends after an error.
    const running =
      args[0] === 'agent' ? edgetide(args, { env: { ...process.env, ...env } }) : runCommand(args, { env });
    const { code, stdout, stderr } = await running;
    assert.match(stderr, message);
    assert.deepEqual(
      { code, stdout, lines: stderr.trim().split('\n').length, made: readdirSync(home) },
      { code: 1, stdout: '', lines: 1, made: [] },
    );
  });
}
