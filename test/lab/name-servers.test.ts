import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { launchOn } from './harness/deployment.ts';
import { dig, digWithRetries } from './harness/dig.ts';
import { startParentZone } from './harness/parent-zone.ts';
import { startSandbox } from './harness/sandbox.ts';

const ZONE = 'edge.example.com';
const [PARENT, FIRST, SECOND] = ['203.0.113.1', '203.0.113.10', '198.51.100.20'];

/** The parent zone's records in the guide: those of the first name server, and those of the extra one. */
function recordsInGuide(): string {
  const guide = readFileSync(packagePath('docs/guides/dns.md'), 'utf8');
  const blocks = [...guide.matchAll(/```zone\n(.*?)```/gs)].map(([, records]) => records.replace(/^ +/gm, ''));
  return blocks.filter((records) => records.includes(`ns.${ZONE}.`)).join('');
}

test('with the manual’s delegation, Unbound and a host’s resolver do without either name server', async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const machine = await sandbox.addMachine('dns', PARENT);
  for (const address of [PARENT, FIRST, SECOND]) {
    await machine.output('ip', ['address', 'add', `${address}/32`, 'dev', 'lo']);
  }
  const records = recordsInGuide();
  const resolver = await startParentZone(machine, { zone: 'example.com', records });
  const launch = (command: string, address: string, ...flags: string[]) =>
    launchOn(machine, [
      command,
      '--data-dir',
      join(machine.dir, command),
      '--dns-address',
      address,
      '--dns-port',
      53,
      ...flags,
    ]);
  const edgetide = async (...args: string[]) => (await machine.run(process.execPath, [BIN, ...args])).stdout;
  const doctor = () => edgetide('doctor', '--url', 'http://127.0.0.1:1880', '--resolver', `${PARENT}:${resolver.port}`);
  const data = async (server, query, ask = dig) =>
    (await ask(machine, server, query)).answers.map(({ data }) => data).sort();
  let asked = 0;
  // Each name is new to the cache, and Unbound picks its server at random.
  const assertResolves = async () => {
    for (let times = 0; times < 8; times++)
      assert.deepEqual(await data(resolver, `n${asked++}.apps.${ZONE}`, digWithRetries), ['192.0.2.9']);
  };

  const first = await launch('start', FIRST, '--zone', ZONE);
  await edgetide('record', 'add', '*.apps', 'A', '192.0.2.9');
  const second = await launch('dns', SECOND, '--name', 'two');
  await until('the stored table lists both', async () => {
    const { stdout } = await machine.run('cat', [join(machine.dir, 'dns/table.json')]);
    return stdout.includes(SECOND);
  });
  for (const address of [FIRST, SECOND]) {
    const { answers, text } = await dig(machine, { address, port: 53 }, `${ZONE} NS +norec +tcp`);
    assert.deepEqual(
      answers.map(({ data }) => data),
      [`ns.${ZONE}.`, `two.ns.${ZONE}.`],
    );
    assert.match(text, /ADDITIONAL SECTION:\nns\.\S+\s.*203\.0\.113\.10\ntwo\.ns\.\S+\s.*198\.51\.100\.20\n/);
  }
  const healthy = await doctor();
  assert.match(healthy, /name server two.*two\.ns\.edge\.example\.com follows/);
  assert.match(healthy, /198\.51\.100\.20, with authority/);
  assert.doesNotMatch(healthy, /fail|warn/i);
  await assertResolves();

  const own = ['--runtime', 'process', '--process-subnet', '127.77.0.0/24', '--resolv-conf', '/dev/null'];
  const agentDir = join(machine.dir, 'agent');
  const { started } = await launchOn(machine, ['agent', '--data-dir', agentDir, ...own]);
  await edgetide('host', 'add', started.url, '--token-file', started.tokenFile);
  await until('the host is told of both', async () => (await machine.run('grep', ['-r', SECOND, agentDir])).code === 0);
  await machine.output('ip', ['address', 'del', `${FIRST}/32`, 'dev', 'lo']);
  assert.deepEqual(await data({ address: '127.77.0.1', port: 10_053 }, `a.apps.${ZONE} +timeout=10`), ['192.0.2.9']);
  await machine.output('ip', ['address', 'add', `${FIRST}/32`, 'dev', 'lo']);

  await second.stop('SIGKILL');
  await assertResolves();
  await until('doctor misses it', async () => /The name server two is silent/.test(await doctor()));

  await first.stop('SIGKILL');
  await launch('dns', SECOND, '--name', 'two');
  assert.deepEqual(await data({ address: SECOND, port: 53 }, `a.apps.${ZONE}`), ['192.0.2.9']);
  await assertResolves();
});
