import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { probeFlow } from '../access/probe-flow.ts';
import { bearer, call, logIn, setLogin } from '../access/requests.ts';
import { submitLogin } from '../browser/harness/login.ts';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('in a browser, with a login and a path prefix', async (t) => {
  const dataDir = scratchDir();
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = { httpRoot: "/edge" };');
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(probeFlow()));
  const { started } = await launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  const { editorUrl, dashboardUrl } = started;
  await Promise.all([setLogin(dataDir, 'admin'), setLogin(dataDir, 'viewer', ['--read-only'])]);
  const admin = bearer((await logIn(editorUrl, 'admin')).token);
  const touched = async () => JSON.parse((await call(editorUrl, 'GET', 'context/global/touched', admin)).text).msg;
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const newPage = async (t) => {
    const context = await browser.newContext({ viewport: { width: 1500, height: 850 }, locale: 'en-US' });
    t.after(() => context.close());
    context.setDefaultTimeout(60_000);
    return context.newPage();
  };

  await t.test('a read-only user logs in for the dashboard, and sees it', async (t) => {
    const page = await newPage(t);
    await page.goto(dashboardUrl);
    await submitLogin(page, 'viewer');
    await page.getByRole('button', { name: 'Press me' }).click();
  });

  await t.test('an admin logs in once, deploys, uses the dashboard, and logs out', async (t) => {
    const page = await newPage(t);
    const editor = new Editor(page);
    const refused = [];
    page.on('response', (response) => response.status() >= 400 && refused.push(new URL(response.url()).pathname));
    await page.goto(editorUrl);
    await submitLogin(page, 'admin');
    await editor.untilLoaded();
    // A node's status comes by the editor's socket.
    await editor.untilStatusShows('edge.test on port');
    await editor.importExample('@edgetide/node-red-edgetide', 'paper-ema');
    const deployed = page.waitForResponse(
      (response) => response.request().method() === 'POST' && response.url().endsWith('/flows'),
    );
    await page.locator('#red-ui-header-button-deploy').click();
    // The probes leave out settings that the editor's forms ask for.
    await page.getByRole('button', { name: 'Confirm deploy' }).click();
    assert.equal((await deployed).status(), 200);
    assert.deepEqual([refused, editor.scriptErrors], [['/edge/settings'], []]);

    const dashboard = await page.context().newPage();
    await dashboard.goto(dashboardUrl);
    await dashboard.getByRole('button', { name: 'Press me' }).click();
    await until('the press has reached the flow', async () => (await touched()).includes('widget'));
    assert.equal(await touched(), '["widget"]');
    await dashboard.getByText('There is no service yet.').waitFor();
    await dashboard.close();

    await page.locator('#red-ui-header-button-user').click();
    await page.locator('#usermenu-item-logout').click();
    await page.locator('#node-dialog-login-username').waitFor();
    assert.equal((await page.request.get(dashboardUrl)).status(), 401);
  });
});
