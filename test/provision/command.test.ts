import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { runCommand } from '../cli/in-process.ts';
import { follow } from '../support/command.ts';
import { scratchDir, takenPort } from '../support/scratch.ts';

test('the bundle runs alone, as doctor and as agent', async (t) => {
  const cwd = scratchDir();
  copyFileSync(packagePath('dist/agent.mjs'), join(cwd, 'agent.mjs'));
  const flags = ['--runtime', 'process', '--json'];
  const env = { ...process.env, XDG_CONFIG_HOME: cwd };
  const examined = execFileSync(process.execPath, ['agent.mjs', 'doctor', ...flags], { cwd, env });
  assert.deepEqual(JSON.parse(examined).usable, ['process']);
  const own = ['--port', '0', '--data-dir', cwd];
  const agent = follow(spawn(process.execPath, ['agent.mjs', 'agent', ...flags, ...own], { cwd }));
  t.after(() => agent.stop());
  assert.equal((await fetch((await agent.line('it has started')).url)).status, 401);
});

test('host add refuses wrong flags before it touches anything', async (t) => {
  const url = `http://127.0.0.1:${await takenPort(t)}`;
  for (const [args, reason] of [
    [[url], /needs its token/],
    [[url, '--jump', 'gate'], /--jump is only for a host that is added over SSH/],
    [['127.0.0.1', '--token-file', 'token'], /--token-file is only for an agent’s URL/],
    [['127.0.0.1', '--host-key', 'abc'], /must be SHA256:/],
    [['127.0.0.1', '--max-instances', '0'], /whole number from 1/],
    [['127.0.0.1', '--network', 'mesh'], /routed, forwarded/],
    [['127.0.0.1', '--name', 'A B'], /name is not valid/],
    [['127.0.0.1'], /No orchestrator answers/],
  ]) {
    const { code, stderr } = await runCommand(['host', 'add', ...args, '--url', url]);
    assert.match(stderr, reason);
    assert.equal(code, 1);
  }
});
