import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { agentEntries } from '../../cli/log/entries.ts';
import { hideCredentials, openLog } from '../../cli/log/log.ts';
import { logOrchestrator, nodeRedEntry } from '../../cli/server/logging.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { pollingClient, predictorBecomes, readyInstances, redeploy } from './demo-driver.ts';
import { runCommand } from './in-process.ts';

function written(flags, isTTY, ...entries) {
  const lines = [];
  const log = openLog({ logLevel: 'info', ...flags }, { isTTY, write: (line) => lines.push(line) });
  for (const entry of entries) log({ level: 'info', event: 'test', ...entry });
  return lines;
}

/** Fails on any whole line that is not JSON. */
const entriesOf = (running) => running.errors().split('\n').slice(0, -1).map(JSON.parse);
const logged = (running, fields) =>
  until(`the log has ${JSON.stringify(fields)}`, () =>
    entriesOf(running).find((entry) => Object.entries(fields).every(([name, value]) => entry[name] === value)),
  );

test('a terminal gets text and anything else JSON, unless a flag says otherwise', () => {
  const isJson = (flags, isTTY) => written(flags, isTTY, { msg: 'hello' })[0].startsWith('{');
  assert.deepEqual([isJson({}, true), isJson({}, undefined)], [false, true]);
  assert.deepEqual([isJson({ logFormat: 'json' }, true), isJson({ logFormat: 'text' }, undefined)], [true, false]);
  assert.equal(written({ logLevel: 'warn' }, false, { msg: 'no' }, { level: 'error', msg: 'yes' }).length, 1);
});

test('quoted output can neither steer a terminal nor pass for an entry', () => {
  const [line] = written({}, true, { msg: '100%s \u001b[2J\n2026 error forged' });
  assert.match(line, /^\S+Z info {2}100%s \uFFFD\[2J\n {4}2026 error forged\n$/);
});

test('credentials in URLs and headers are hidden, and prose is left alone', () => {
  assert.equal(
    hideCredentials('GET https://me:p@ss@a.example/x?token=abc&b=1 with Bearer abc123._-xyz or Basic bWU6cGFzcw=='),
    'GET https://me:[secret]@a.example/x?token=[secret]&b=1 with Bearer [secret] or Basic [secret]',
  );
  const prose = 'Basic authentication failed for admin@host at http://[::1]:5000/web@sha256:ab.';
  assert.equal(hideCredentials(prose), prose);
  assert.doesNotMatch(written({}, false, { msg: '', reason: 'at ftp://a:hunter2@b' })[0], /hunter2/);
});

test('of a node’s error only the message is logged, and any other value is shown', () => {
  const error = Object.assign(new Error('refused'), { headers: { authorization: 'hunter2' } });
  assert.equal(
    nodeRedEntry({ level: 20, msg: error, type: 'http request', id: 'n1' }).msg,
    '[http request:n1] refused',
  );
  assert.equal(nodeRedEntry({ level: 30, msg: { a: 1 } }).msg, '{ a: 1 }');
  assert.equal(nodeRedEntry({ level: 30, msg: null }).msg, 'null');
});

test('an agent logs a long download once', () => {
  const entryOf = agentEntries();
  const pulling = (done) => ({ id: 'web-1', state: 'starting', phase: 'pulling', progress: { done } });
  const levels = [1, 2].map((done) => entryOf({ type: 'instance', instance: pulling(done) }).level);
  assert.deepEqual(levels, ['info', 'debug']);
});

test('a fault is logged once, and the owner’s own handler stays', () => {
  const [entries, listeners] = [[], []];
  const own = { console: { level: 'info' }, remote: { handler: () => () => {} } };
  const fleet = { subscribe: (listener) => listeners.push(listener) };
  const { logging } = logOrchestrator({ log: (entry) => entries.push(entry), level: 'info' }, fleet, { logging: own });
  listeners[0]({ type: 'fault', message: 'The disk is full.' });
  logging.edgetide.handler()({ level: 20, type: 'edgetide-fleet', id: 'f', msg: 'The disk is full.' });
  assert.deepEqual(entries, [{ level: 'error', event: 'fault', msg: 'The disk is full.' }]);
  assert.deepEqual(Object.keys(logging), ['remote', 'edgetide']);
});

test('a wrong level is refused with the choices', async () => {
  const { code, stderr } = await runCommand(['start', '--log-level', 'loud']);
  assert.equal(code, 1);
  assert.match(stderr, /error, warn, info, debug, trace/);
});

test('the orchestrator and the agent log what happens, with fields and without secrets', async (t) => {
  const dataDir = scratchDir();
  writeFileSync(join(dataDir, 'settings.js'), 'process.on("SIGUSR2", () => console.warn("bare %d", 1));');
  const flags = ['--data-dir', dataDir, '--port', 0, '--dns-port', 0, '--interval', 0.5, '--ttl', 0];
  const start = await launch(t, ['start', ...flags, '--log-level', 'trace']);
  const agentFlags = ['--data-dir', scratchDir(), '--runtime', 'process', '--port', 0, '--name', 'edge-1'];
  const agent = await launch(t, ['agent', ...agentFlags, '--ephemeral', '--log-level', 'trace']);
  const client = pollingClient(t, start.started.editorUrl);
  const token = readFileSync(agent.started.tokenFile, 'utf8').trim();
  await client.addHost({ url: agent.started.url, token });
  await client.putRegistry('registry.example', { username: 'me', password: 'hunter2-registry' });
  await client.setSecret('password', Buffer.from('hunter2-secret'));
  const env = { GREETING: { secret: 'password' } };
  await client.apply(guestService({ env }));
  await redeploy(start.started.editorUrl, predictorBecomes('node.warn("guessing"); msg.payload = 40; return msg;'));
  const [{ id, address }] = await readyInstances(client, 2);

  await logged(start, { level: 'info', event: 'host', host: 'edge-1', state: 'up' });
  await logged(start, { event: 'service', service: 'web', change: 'applied' });
  await logged(start, { level: 'info', event: 'decision', service: 'web', forecast: 40, before: 1, after: 2 });
  await logged(start, { level: 'debug', event: 'decision', before: 2, after: 2 });
  assert.match((await logged(start, { level: 'warn', event: 'node-red', nodeType: 'function' })).msg, /guessing$/);
  start.child.kill('SIGUSR2');
  await logged(start, { level: 'warn', event: 'console', msg: 'bare 1' });

  const command = ['sh', '-c', 'echo "no luck with $GREETING"; exit 1'];
  await client.apply(guestService({ name: 'bad', env, builds: { main: { runtime: 'process', command } } }));
  for (const running of [start, agent]) {
    await logged(running, { event: 'instance', instance: id, host: 'edge-1', state: 'ready', address });
    const { reason } = await logged(running, { level: 'warn', service: 'bad', state: 'failed' });
    assert.match(reason, /no luck with \[secret\]/);
  }
  await agent.stop();
  await logged(start, { level: 'warn', event: 'host', state: 'unreachable' });
  const localToken = JSON.parse(readFileSync(join(dataDir, 'running.json'), 'utf8')).token;
  await start.stop();
  for (const running of [start, agent]) {
    assert.equal(entriesOf(running).at(-1).event, 'stopped');
    for (const secret of ['hunter2', token, localToken]) assert.ok(!running.errors().includes(secret));
  }
  assert.equal(start.lines.length, 1);
});
