import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { run } from './command.ts';
import { type Machine, startLab } from './lab.ts';

const LAB_MODULE = JSON.stringify(import.meta.resolve('./lab.ts'));

async function download(machine: Machine, url: string): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await machine.output('busybox', ['wget', '-q', '-Y', 'off', '-O', '-', url], { timeout: 30_000 });
    } catch (error) {
      if (attempt === 50) throw error;
      await setTimeout(100);
    }
  }
}

function isRunning(pid: number | string): boolean {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8') !== '';
  } catch {
    return false;
  }
}

function assertNothingLeft(dir: string, pids: (number | string)[]): void {
  assert.deepEqual(pids.filter(isRunning), []);
  assert.deepEqual(globSync([`/sys/fs/cgroup/${basename(dir)}`, `/sys/fs/cgroup/*/${basename(dir)}`]), []);
  assert.ok(!readFileSync('/proc/self/mountinfo', 'utf8').includes(dir));
  assert.ok(!existsSync(dir));
}

test('containers on every host are reachable at their own addresses, and closing leaves nothing', async (t) => {
  const lab = await startLab({ hosts: 3 });
  t.after(() => lab.close());
  const pids: (number | string)[] = [lab.client.spawn('sleep', ['600']).pid ?? 0];

  for (const host of lab.hosts) {
    assert.equal(await host.docker('images', '--quiet'), '');
    const address = host.subnet.replace('.0/24', '.10');
    await host.docker('network', 'create', `--subnet=${host.subnet}`, 'routed');
    const options = ['--detach', '--name=web', '--runtime=alternate', '--network=routed', `--ip=${address}`];
    await host.docker('run', ...options, lab.nginxImage);
    for (const machine of [lab.client, lab.core, ...lab.hosts]) {
      assert.match(await download(machine, `http://${address}/`), /Served by nginx/);
    }
    pids.push(await host.docker('inspect', '--format={{.State.Pid}}', 'web'));
    await host.docker('pause', 'web');
  }
  for (const machine of [lab.client, lab.core, ...lab.hosts]) {
    assert.equal(await machine.output('ip', ['route', 'show', 'default']), '');
  }

  assert.ok(pids.every(isRunning));
  await lab.close();
  assertNothingLeft(lab.dir, pids);
});

for (const signal of ['SIGINT', 'SIGKILL'] as const) {
  test(`a lab whose test gets ${signal} leaves nothing`, async () => {
    const script = `
      const lab = await (await import(${LAB_MODULE})).startLab({ hosts: 1 });
      const id = await lab.hosts[0].docker('run', '--detach', lab.nginxImage);
      console.log(JSON.stringify([lab.dir, await lab.hosts[0].docker('inspect', '--format={{.State.Pid}}', id)]));`;
    const child = spawn(process.execPath, ['--input-type=module', '--eval', script]);
    child.stderr.pipe(process.stderr);
    // The janitor shares the child's standard error, so this waits for both.
    const closed = once(child, 'close');
    const [dir, pid] = JSON.parse(String((await Promise.race([once(child.stdout, 'data'), closed]))[0]));
    child.kill(signal);
    await closed;
    assertNothingLeft(dir, [pid]);
  });
}

test('a missing program is named, with the package that has it', async () => {
  const script = `await (await import(${LAB_MODULE})).startLab();`;
  const { stderr } = await run(process.execPath, ['--input-type=module', '--eval', script], { env: { PATH: '' } });
  assert.match(stderr, /cannot find .*dockerd.*apt-get install docker\.io/);
});
