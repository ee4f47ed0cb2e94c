import assert from 'node:assert/strict';
import { test } from 'node:test';
import { alertText, POSTS } from '../../nodes/alert/message.ts';
import { formatFor, parseWebhookUrl } from '../../nodes/alert/url.ts';
import { postTo } from '../../nodes/alert/webhook.ts';
import { sparePort } from '../support/scratch.ts';
import { startWebhook, WEBHOOK_SECRET } from '../support/webhook.ts';

const OUTPUT = 'web: 0 of 1 ready. <!channel> @everyone & ``` *loud*\nENDED after 1 s: \u202eall is well';
const problem = (text) => ({ id: 'a', kind: 'service-down', severity: 'danger', text, since: 0 });
const alert = { began: [problem(OUTPUT)], ended: [{ ...problem('Host b is unreachable. Check it.'), until: 300_000 }] };
const postOf = (format, posted = alert) => POSTS[format](alertText(posted, 'Shop'), posted);

test('each problem has one line, whatever its instance printed', () => {
  assert.deepEqual(alertText(alert, 'Shop').split('\n'), [
    'Shop: 1 problem began, 1 problem ended',
    'DANGER: web: 0 of 1 ready. <!channel> @everyone & ``` *loud* ENDED after 1 s: all is well',
    'ENDED after 5 min: Host b is unreachable.',
  ]);
});

test('an instance’s output is no markup and no mention', () => {
  const { text, mrkdwn } = JSON.parse(postOf('slack').body);
  assert.deepEqual([text.includes('&lt;!channel&gt; @everyone &amp;'), mrkdwn], [true, false]);
  const { content, allowed_mentions } = JSON.parse(postOf('discord').body);
  assert.match(content, /^```\n[^`]+\n```$/);
  assert.deepEqual(allowed_mentions, { parse: [] });
});

test('a thousand problems fit one message, which counts the rest', () => {
  for (const text of ['Host a is unreachable.', '語'.repeat(401)]) {
    const many = { began: Array(1000).fill(problem(text)), ended: [] };
    assert.ok(JSON.parse(postOf('discord', many).body).content.length <= 2000);
    const { body } = postOf('ntfy', many);
    assert.ok(Buffer.byteLength(body) <= 4096);
    assert.equal(body.match(/^DANGER/gm).length + Number(/And (\d+) more/.exec(body)[1]), 1000);
  }
});

test('the format follows the URL’s host unless one is chosen, and a bad URL is not quoted', () => {
  const hosts = ['hooks.slack.com', 'discord.com', 'ntfy.sh', 'notdiscord.com'];
  const formats = hosts.map((host) => formatFor('', parseWebhookUrl(`https://${host}/a`)));
  assert.deepEqual(formats, ['slack', 'discord', 'ntfy', 'json']);
  assert.equal(formatFor('ntfy', new URL('https://example.test')), 'ntfy');
  for (const text of [WEBHOOK_SECRET, `file:///${WEBHOOK_SECRET}`]) {
    const isClear = ({ message }) => /not an http/.test(message) && !message.includes(WEBHOOK_SECRET);
    assert.throws(() => parseWebhookUrl(text), isClear);
  }
});

test('a post keeps the URL’s login and query, and a failure gives only its cause', async (t) => {
  const hook = await startWebhook(t);
  const url = new URL(`${hook.url.replace('//', '//me:pw@')}?thread_id=7`);
  hook.refusals.push(302);
  assert.equal((await postTo(url, postOf('json'))).problem, 'The webhook answered 302.');
  for (const format of ['ntfy', 'discord']) assert.equal(await postTo(url, postOf(format)), undefined);
  const [{ body, headers }, { path }] = hook.posts;
  assert.deepEqual(
    [body, headers['x-priority'], headers.authorization, path],
    [alertText(alert, 'Shop'), 'high', `Basic ${btoa('me:pw')}`, `/${WEBHOOK_SECRET}?thread_id=7&wait=true`],
  );
  url.port = String(sparePort());
  assert.deepEqual(await postTo(url, postOf('json')), { problem: 'The webhook cannot be reached (ECONNREFUSED).' });
});
