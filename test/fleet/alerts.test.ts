import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Alerts } from '../../fleet/api/problems/alerts.ts';

const problem = (kind, name, more) => ({
  id: `${kind}/${name}`,
  kind,
  severity: 'warning',
  text: name,
  since: 0,
  ...more,
});
const lost = (host, more) => problem('host-lost', host, { host, ...more });
const web = (kind, severity = 'warning') => problem(kind, 'web', { id: 'web', severity });

/** Reviews each second, and returns each message with its second. */
function play(seconds, problemsAt, told = []) {
  const alerts = new Alerts(told, 30, 0);
  const messages = [];
  for (let second = 0; second < seconds; second++) {
    alerts.observe(problemsAt(second), second * 1000, second * 1000);
    const alert = alerts.due(second * 1000);
    if (!alert) continue;
    alerts.sent(alert, second * 1000);
    messages.push([second, ...alert.began.map(({ text }) => `+${text}`), ...alert.ended.map(({ text }) => `-${text}`)]);
  }
  return messages;
}
const lines = (...args) => play(...args).map((message) => message.join(' '));

test('a problem is told once it has lasted, and so is its end', () => {
  assert.deepEqual(
    lines(900, (second) => (second < 100 ? [lost('a')] : [])),
    ['5 +a', '105 -a'],
  );
  assert.deepEqual(
    lines(900, (second) => (second < 4 ? [lost('a')] : [])),
    [],
  );
});

test('a host that keeps coming and going makes four messages', () => {
  const flapping = (second) => (second < 3600 && second % 60 < 30 ? [lost('a')] : []);
  assert.deepEqual(lines(7200, flapping), ['5 +a', '35 -a', '65 +a', '4170 -a']);
});

test('a slow start is not told, but a crash loop is, and its restarts are no end', () => {
  assert.deepEqual(
    lines(900, (second) => (second < 500 ? [web('service-starting')] : [])),
    [],
  );
  const looping = (second) => [second % 4 === 0 ? web('service-down', 'danger') : web('service-starting')];
  assert.deepEqual(lines(900, looping), ['20 +web']);
});

test('a warning that becomes a danger is told again, but only once', () => {
  const worsening = (second) => [second % 200 < 100 ? web('service-short') : web('service-down', 'danger')];
  assert.deepEqual(lines(900, worsening), ['20 +web', '120 +web']);
});

test('an outage of 200 hosts is one message, or a few if it creeps', () => {
  const hosts = Array.from({ length: 200 }, (_, index) => lost(`h${index}`));
  assert.deepEqual(
    play(60, (second) => hosts.slice(0, 100 * (second + 1))).map(({ length }) => length - 1),
    [200],
  );
  const creeping = play(600, (second) => hosts.slice(0, second));
  assert.ok(creeping.length < 10, String(creeping.length));
  assert.equal(creeping.flatMap((message) => message.slice(1)).length, 200);
});

test('a lost host’s full disk has not ended', () => {
  const disk = problem('disk-full', 'disk', { host: 'a' });
  assert.deepEqual(
    lines(300, (second) => [second < 100 || second > 200 ? disk : lost('a')]),
    ['20 +disk', '105 +a', '206 -a'],
  );
});

test('a new process repeats nothing while it finds problems again, and tells of those that ended', () => {
  const told = [lost('a'), lost('b'), problem('predictor', 'web'), problem('stale', 'api')];
  const found = (second) => [...(second >= 5 ? [told[0]] : []), ...(second >= 90 ? [told[2]] : [])];
  assert.deepEqual(lines(900, found, told), ['10 -b', '125 -api']);
});
