import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import form from '../../nodes/alert/form.ts';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startWebhook, WEBHOOK_SECRET } from '../support/webhook.ts';
import { Editor, launchBrowser, openPage, screenshots } from './harness/dashboard.ts';
import { NodeDialog } from './node-dialog.ts';

const ALERT = 'edgetide-alerts-alert';

test('problems reach the Overview and a webhook', async (t) => {
  const dataDir = scratchDir();
  const flags = ['--data-dir', dataDir, '--port', 0, '--dns-port', 0, '--interval', 1, '--log-level', 'trace'];
  const [running, browser, hook] = await Promise.all([
    launch(t, ['start', ...flags]),
    launchBrowser(),
    startWebhook(t),
  ]);
  t.after(() => browser.close());
  const { editorUrl, dashboardUrl } = running.started;
  const client = new Client(editorUrl);
  let agent = await localAgent();
  t.after(() => agent?.close({ removeInstances: true }));
  await client.addHost({ url: agent.url, token: agent.token });
  const { page, problems } = await openPage(browser, dashboardUrl);
  const flows = async () => (await fetch(`${editorUrl}flows`)).json();
  const deploy = (nodes) =>
    fetch(`${editorUrl}flows`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(nodes),
    });
  const allIsWell = page.getByText('Nothing is wrong');

  await t.test('a service with no ready instance is a problem, though nothing has failed', async () => {
    const builds = { main: { runtime: 'process', command: ['/bin/sleep', '600'] } };
    await client.apply(guestService({ name: 'slow', port: sparePort(), startTimeout: 600, stopTimeout: 1, builds }));
    await page.getByText('slow: 0 of 1 ready. It is waiting for instances to start.').waitFor();
    assert.equal(await allIsWell.count(), 0);
  });

  await t.test('a predictor that sends NaN is a problem until it is mended', async () => {
    const shipped = await flows();
    const broken = { type: 'function', func: 'msg.payload = NaN; return msg;', outputs: 1 };
    await deploy(shipped.map((node) => (node.type === 'edgetide-auto' ? { ...node, ...broken } : node)));
    const notice = page.getByText('slow: Its predictor is failing. The forecast was NaN, not a number.');
    await notice.waitFor();
    await screenshots(page, 'overview-problems');
    await deploy(shipped);
    await notice.waitFor({ state: 'detached' });
    assert.deepEqual(problems, []);
  });

  await t.test('the shipped alert node takes a URL, and its button sends a test and shows a failure', async () => {
    const editor = await Editor.open(browser, editorUrl);
    await editor.showTab('Alerts');
    await editor.untilStatusShows('set a webhook URL');
    const dialog = new NodeDialog(editor.page, form, ALERT);
    await dialog.open();
    await dialog.input('url').fill(hook.url);
    await dialog.save();
    await editor.deploy();
    await editor.untilStatusShows('ready, as json');

    // A form that is saved again keeps the secret, which the editor never gets back.
    await editor.page.reload();
    await editor.untilLoaded();
    await editor.showTab('Alerts');
    await dialog.open();
    assert.deepEqual([await dialog.input('url').inputValue(), await dialog.problem('url')], ['__PWRD__', '']);
    await dialog.input('title').fill('Shop');
    if (process.env.SCREENSHOTS)
      await editor.page.screenshot({ path: join(process.env.SCREENSHOTS, 'alert-form.png') });
    await dialog.save();
    await editor.deploy();

    const button = editor.page.locator(`[id="${ALERT}"] .red-ui-flow-node-button-button`);
    hook.refusals.push(404);
    await button.click();
    await editor.untilStatusShows('The webhook answered 404.');
    await button.click();
    await editor.untilStatusShows('test sent');
    assert.deepEqual(
      hook.posts.map(({ body }) => JSON.parse(body).text),
      ['Shop: This is a test. Alerts will arrive here.'],
    );
    assert.deepEqual(editor.scriptErrors, []);
    await editor.page.close();
  });

  await t.test('with no host up, the Overview never says that nothing is wrong', async () => {
    await client.deleteService('slow');
    await until('its instance has stopped', async () => (await client.status()).hosts[0].instances === 0);
    await page.getByText('Nothing is wrong: 0 services, 1 host up.').waitFor();
    await agent.close();
    agent = undefined;
    const shown = page.getByText(/0 hosts up|Host a is unreachable/);
    assert.match(await shown.first().innerText(), /Host a is unreachable/);
  });

  await t.test('the lost host is posted, after a failure too, and the URL is in no log or plain file', async () => {
    hook.refusals.push(503);
    const { began } = await until('it is posted', () => hook.posts[1] && JSON.parse(hook.posts[1].body));
    assert.deepEqual(
      began.map(({ id }) => id),
      ['host-lost/a'],
    );
    assert.match(running.errors(), /The webhook answered 404.*The webhook answered 503/s);
    const files = readdirSync(dataDir, { withFileTypes: true }).filter((entry) => entry.isFile());
    const stored = files.map(({ name }) => readFileSync(join(dataDir, name), 'latin1'));
    for (const text of [running.errors(), JSON.stringify(await flows()), ...stored])
      assert.ok(!text.includes(WEBHOOK_SECRET));
  });
});
