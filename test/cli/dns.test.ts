import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { manage, setLogin } from '../access/requests.ts';
import { lookUp } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort, takenPort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { readyInstances } from './demo-driver.ts';
import { runCommand } from './in-process.ts';

/** The URL of a server that drops every connection. */
const deadUrl = async (t) => `http://127.0.0.1:${await takenPort(t)}`;

test('dns follows the orchestrator, answers without it after its own restart, and is forgotten', async (t) => {
  const home = scratchDir();
  const options = { env: { ...process.env, XDG_DATA_HOME: home } };
  const dataDir = join(home, 'edgetide/orchestrator');
  await setLogin(dataDir, 'admin');
  const [admin, follower] = await Promise.all(
    [['admin'], ['two', '--name-server']].map(async (args) =>
      (await manage(dataDir, ['token', 'create', ...args])).stdout.trim(),
    ),
  );
  const asFollower = { env: { ...options.env, EDGETIDE_TOKEN: follower } };
  const start = ['start', '--port', sparePort(), '--dns-port', 0, '--interval', 1];
  const [orchestrator, agent] = await Promise.all([
    launch(t, start, options),
    launch(t, ['agent', '--runtime', 'process', '--port', 0, '--ephemeral'], options),
  ]);
  const url = orchestrator.started.editorUrl;
  const client = new Client(url, admin);
  await client.addHost({ url: agent.started.url, token: readFileSync(agent.started.tokenFile, 'utf8').trim() });
  await client.apply(guestService({ replicas: { min: 2, max: 2 } }));
  const addresses = (await readyInstances(client, 2)).map(({ address }) => address).sort();

  const dns = ['dns', '--name', 'two', '--dns-port', sparePort(), '--url', await deadUrl(t), '--url', url];
  const first = await launch(t, dns, asFollower);
  const { port, hostname } = first.started;
  assert.equal(hostname, 'two.ns.edge.test');
  assert.deepEqual(await lookUp(port), addresses);
  await until('it is listed', async () => (await client.status()).followers?.[0].listeners.length);
  const run = (...args) => runCommand([...args, '--url', url], { env: { XDG_DATA_HOME: home } });
  const { stdout } = await run('status');
  assert.match(stdout, new RegExp(`two +live +127.0.0.1:${port} +two.ns.edge.test`));
  const ask = (method, path, token) =>
    fetch(new URL(path, url), { method, headers: { authorization: `Bearer ${token}` } });
  const metrics = await (await ask('GET', 'metrics', admin)).text();
  assert.match(metrics, /edgetide_follower_state\{name="two",kind="dns",state="live"\} 1/);
  for (const call of ['GET flows', 'POST flows', 'GET api/v1/status', 'DELETE api/v1/name-servers/two']) {
    assert.match(await (await ask(...call.split(' '), follower)).text(), /only for running `edgetide dns`/, call);
  }
  const stranger = { env: { XDG_DATA_HOME: home, EDGETIDE_TOKEN: 'unknown' } };
  const turnedAway = await runCommand(['dns', '--url', url, '--dns-port', 0, '--data-dir', scratchDir()], stranger);
  assert.deepEqual([turnedAway.code, /does not know that token/.test(turnedAway.stderr)], [1, true]);
  const refused = await run('dns', 'forget', 'two');
  assert.match(refused.stderr, /two is live, and would join again/);

  const file = join(home, 'edgetide/dns/table.json');
  await until('the table is stored', () => readFileSync(file, 'utf8').includes('two.ns.edge.test'));
  await Promise.all([orchestrator.stop('SIGKILL'), first.stop('SIGKILL')]);
  const second = await launch(t, dns, asFollower);
  assert.deepEqual(await lookUp(port), addresses);

  await launch(t, start, options);
  await client.addRecord({ name: 'mail', type: 'A', value: '192.0.2.9' });
  await until('it follows again', () => lookUp(port, 'mail.edge.test').catch(() => undefined));
  assert.equal(await second.stop(), 0);
  assert.match((await run('status')).stdout, /The name server two has stopped/);
  assert.match((await run('dns', 'forget', 'two')).stdout, /Forgot the name server two/);
  assert.equal((await client.status()).followers, undefined);
});

test('dns says what is wrong with its flags, its port or its stored table', async (t) => {
  const storing = (content: object): string => {
    const dataDir = scratchDir();
    writeFileSync(join(dataDir, 'table.json'), JSON.stringify(content));
    return dataDir;
  };
  const table = { serial: 1, names: [], records: [] };
  const stored = { version: 1, epoch: 0, settings: { zone: 'edge.test', ttl: 5 }, table };
  const cases = [
    [['--name', 'Two words'], /Choose another with --name/],
    [['--public-address', 'here'], /must be an IP address/],
    [['--url', 'ftp://127.0.0.1'], /is not an http or https URL/],
    [['--data-dir', storing({ ...stored, version: 2 })], /has format 2, and this Edgetide reads up to 1/],
    [['--data-dir', storing(stored), '--dns-port', await takenPort(t)], /--dns-port/],
  ];
  const check = async ([flags, message]) => {
    const { code, stderr } = await runCommand(['dns', '--url', await deadUrl(t), '--data-dir', scratchDir(), ...flags]);
    assert.equal(code, 1);
    assert.match(stderr, message);
  };
  await Promise.all(cases.map(check));
});
