import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { shippedFlows } from '../../cli/server/flows.ts';
import { basic, bearer, call, logIn, manage, openDashboardSocket, PASSWORD, setLogin } from '../access/requests.ts';
import { PATIENCE_MS } from '../install/harness/program.ts';
import { launchWithThirdPartyCookies } from '../support/chromium.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { Editor, launchBrowser, screenshots } from './harness/dashboard.ts';
import { loginForm, statusWithoutToken, submitLogin } from './harness/login.ts';

const browser = await launchBrowser();
after(() => browser.close());

/** `settings` is the source of an object. */
function start(t, dataDir, settings, flags = ['--port', 0]) {
  writeFileSync(join(dataDir, 'settings.js'), `module.exports = ${settings};`);
  return launch(t, ['start', '--data-dir', dataDir, '--dns-port', 0, ...flags]);
}

/** Opens a browser profile, and returns the function that opens a tab in it. */
async function newProfile(t, options = {}) {
  const context = await browser.newContext({ locale: 'en-US', ignoreHTTPSErrors: true, ...options });
  t.after(() => context.close());
  context.setDefaultTimeout(PATIENCE_MS);
  return async (url) => {
    const page = await context.newPage();
    await page.goto(String(url));
    return page;
  };
}

const button = (page, name) => page.getByRole('button', { name, exact: true });
const isLoggedIn = (page, user) => page.getByText(`Logged in as ${user}.`).waitFor();
const formSays = (page, text) => loginForm(page).getByText(text).waitFor();
const tokenOf = (page) => page.evaluate(() => JSON.parse(localStorage['auth-tokens-edge']).access_token);

async function logOutInEditor(page) {
  await page.locator('#red-ui-header-button-user').click();
  await page.locator('#usermenu-item-logout').click();
}

test('one login for the dashboard and the editor, with TLS and a path prefix', async (t) => {
  const dataDir = scratchDir();
  const { started } = await start(t, dataDir, '{ httpRoot: "/edge" }', ['--port', 0, '--tls']);
  const { editorUrl, dashboardUrl } = started;
  const link = new URL('services?range=24+h', dashboardUrl).href;

  await t.test('with no login, the owner needs no step, and learns when one is set', async (t) => {
    const page = await (await newProfile(t))(link);
    await button(page, 'Add a service').click({ trial: true });
    assert.equal(await page.getByRole('region', { name: 'Login' }).count(), 0);
    const body = JSON.stringify(guestService());
    const headers = { 'content-type': 'application/json' };
    const put = async ([url, init]) => (await fetch(url, { method: 'PUT', ...init })).status;
    assert.equal(await page.evaluate(put, [`${editorUrl}api/v1/services/web`, { body, headers }]), 200);

    await Promise.all([setLogin(dataDir, 'admin'), setLogin(dataDir, 'viewer', ['--read-only'])]);
    await page.getByText('You are not logged in.').first().waitFor();
    await button(page, 'Log in').click();
    await submitLogin(page, 'admin');
    await isLoggedIn(page, 'admin');
  });

  await t.test('a link leads to the form and back, and a logout in either place ends both', async (t) => {
    const open = await newProfile(t);
    const page = await open(link);
    await submitLogin(page, 'admin', 'a wrong guess');
    await formSays(page, 'Wrong user or password.');
    await screenshots(page, 'login-form');
    await submitLogin(page, 'admin');
    await isLoggedIn(page, 'admin');
    assert.ok(page.url().startsWith(link), page.url());
    for (const path of ['flows', 'api/v1/status']) assert.equal(await statusWithoutToken(page, editorUrl + path), 401);

    const editor = await open(editorUrl);
    await new Editor(editor).untilLoaded();
    await logOutInEditor(editor);
    await formSays(page, 'Your login has ended.');
    assert.equal(await statusWithoutToken(page, dashboardUrl), 401);

    await loginForm(editor).waitFor();
    await submitLogin(page, 'admin');
    await isLoggedIn(page, 'admin');
    await new Editor(editor).untilLoaded();
    await editor.evaluate(() => RED.nodes.dirty(true));
    await button(page, 'Log out').click();
    await Promise.all([formSays(page, 'Your login has ended.'), formSays(editor, 'Your login has ended.')]);
    await screenshots(editor, 'login-ended-editor');

    await submitLogin(editor, 'admin');
    await isLoggedIn(page, 'admin');
    assert.ok(await editor.evaluate(() => RED.nodes.dirty()), 'the editor has kept its undeployed changes');

    await setLogin(dataDir, 'admin');
    await page.locator('.et-logged-out').getByText('Your login has ended.').waitFor();
    assert.equal(await button(page, 'Add a service').count(), 0);
    await screenshots(page, 'login-ended');
  });

  await t.test('a read-only user’s buttons are disabled and say why, but for those that only show', async (t) => {
    const page = await (await newProfile(t))(link);
    await submitLogin(page, 'viewer');
    await isLoggedIn(page, 'viewer');
    for (const name of ['Add a service', 'Pin', 'Pause scaling', 'Change', 'Copy', 'Delete']) {
      assert.ok(await button(page, name).isDisabled(), name);
      assert.equal(await button(page, name).getAttribute('title'), 'This login may only read.');
    }
    for (const name of ['Refresh', 'Log out']) assert.ok(await button(page, name).isEnabled(), name);
    await screenshots(page, 'read-only');
  });

  await t.test('a wall screen enters with a token in its link', async (t) => {
    const token = (await manage(dataDir, ['token', 'create', 'wall', '--read-only'])).stdout;
    const page = await (await newProfile(t))('about:blank');
    // On a slow network the editor starts after its page has loaded, and a reload then adds to the history.
    await page.route('**/locales/**', (route) => page.waitForLoadState().then(() => route.continue()));
    await page.goto(`${editorUrl}?access_token=${token}&next=/edge/dashboard/overview`);
    await isLoggedIn(page, 'token:wall');
    const { entries } = await (await page.context().newCDPSession(page)).send('Page.getNavigationHistory');
    const holders = entries.map(({ url }) => url).filter((url) => url.includes(token));
    assert.deepEqual(holders, [], 'Back would show the token, and log in again after a logout');
    await button(page, 'Log out').click();
    await loginForm(page).waitFor();
    assert.equal(await statusWithoutToken(page, dashboardUrl), 401);
  });

  await t.test('a login does not lead to another site', async (t) => {
    const page = await (await newProfile(t))(`${editorUrl}?next=//127.0.0.1:${sparePort()}/`);
    await submitLogin(page, 'admin');
    await new Editor(page).untilLoaded();
    assert.ok(page.url().startsWith(editorUrl));
  });
});

test('a dashboard in the frame of a listed site logs in and out there', async (t) => {
  const [dataDir, port] = [scratchDir(), sparePort()];
  // To a browser, one address with and without TLS is two sites.
  const site = `http://127.0.0.1:${port}`;
  await setLogin(dataDir, 'admin');
  const settings = JSON.stringify({ edgetide: { origins: [site] } });
  const { editorUrl, dashboardUrl } = (await start(t, dataDir, settings, ['--port', 0, '--tls'])).started;
  const framer = createServer((_request, response) => {
    response.setHeader('content-type', 'text/html');
    response.end(`<iframe name="fleet" src="${dashboardUrl}" width="1200" height="650"></iframe>`);
  });
  await once(framer.listen(port, '127.0.0.1'), 'listening');
  t.after(() => framer.close().closeAllConnections());

  const profile = await launchWithThirdPartyCookies(scratchDir());
  t.after(() => profile.close());
  profile.setDefaultTimeout(PATIENCE_MS);
  const page = await profile.newPage();
  await page.goto(site);
  const frame = page.frame('fleet');
  await submitLogin(frame, 'admin');
  await isLoggedIn(frame, 'admin');
  const [sent, status] = await Promise.all([
    page.waitForRequest(dashboardUrl),
    statusWithoutToken(frame, dashboardUrl),
  ]);
  assert.equal(status, 200);
  assert.match((await sent.allHeaders()).cookie, /^edgetide-\d+-framed=[\w-]+$/, 'only the partitioned cookie is sent');
  assert.equal(await statusWithoutToken(frame, `${editorUrl}api/v1/status`), 401);
  await button(frame, 'Log out').click();
  await formSays(frame, 'Your login has ended.');
  assert.equal(await statusWithoutToken(frame, dashboardUrl), 401);
});

test('a browser that holds an HTTP Basic password from before', async (t) => {
  const [dataDir, flags] = [scratchDir(), ['--port', sparePort()]];
  await setLogin(dataDir, 'admin');
  // A dashboard that can be installed has a service worker.
  const flows = shippedFlows('loop').map((node) => (node.type === 'ui-base' ? { ...node, allowInstall: true } : node));
  writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(flows));
  // Without the editor there is no form, so the browser is asked for the password.
  const first = await start(t, dataDir, '{ httpRoot: "/edge", disableEditor: true }', flags);
  const { editorUrl, dashboardUrl } = first.started;
  const open = await newProfile(t, { httpCredentials: { username: 'admin', password: PASSWORD } });
  const page = await open(`${editorUrl}api/v1/status`);
  const service = `${editorUrl}api/v1/services/web`;
  assert.equal((await call(service, 'PUT', '', basic('admin'), guestService())).status, 200);
  assert.equal(await statusWithoutToken(page, service), 200);
  await first.stop();
  await start(t, dataDir, '{ httpRoot: "/edge" }', flags);

  await t.test('can no longer use it, though a script can', async () => {
    const [sent, status] = await Promise.all([
      page.waitForRequest(service),
      statusWithoutToken(page, service, 'DELETE'),
    ]);
    assert.equal((await sent.allHeaders()).authorization, basic('admin').authorization);
    assert.equal(status, 401);
    assert.equal((await call(service, 'GET', '', basic('admin'))).status, 200);
  });

  await t.test('is sent to the form and back, even from the dashboard’s cache', async () => {
    await page.goto(dashboardUrl);
    await submitLogin(page, 'admin');
    await isLoggedIn(page, 'admin');
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    await button(page, 'Log out').click();
    await loginForm(page).waitFor();

    const link = new URL('cycles?service=web', dashboardUrl).href;
    assert.ok((await page.goto(link, { waitUntil: 'commit' })).fromServiceWorker());
    await submitLogin(page, 'admin');
    await isLoggedIn(page, 'admin');
    assert.ok(page.url().startsWith(link), page.url());
  });

  await t.test('is told how long to wait after too many wrong passwords', async () => {
    await button(page, 'Log out').click();
    await loginForm(page).waitFor();
    await Promise.all(Array.from({ length: 10 }, (_, n) => logIn(editorUrl, 'admin', `guess ${n}`)));
    await submitLogin(page, 'admin');
    await formSays(page, /Too many wrong passwords\. Try again in \d+ s\./);
  });
});

test('with Node-RED’s adminAuth, a logout closes the sockets, and its wait is shown', async (t) => {
  const users = [{ username: 'ann', password: hashSync(PASSWORD, 4), permissions: '*' }];
  const settings = JSON.stringify({ httpRoot: '/edge', adminAuth: { type: 'credentials', users } });
  const { editorUrl, dashboardUrl } = (await start(t, scratchDir(), settings)).started;
  const page = await (await newProfile(t))(dashboardUrl);
  await submitLogin(page, 'ann');
  await isLoggedIn(page, 'ann');
  const socket = await openDashboardSocket(t, dashboardUrl, bearer(await tokenOf(page)));
  await button(page, 'Log out').click();
  await formSays(page, 'Your login has ended.');
  await socket.closes();

  for (let guess = 0; guess < 5; guess++) await logIn(editorUrl, 'ann', `guess ${guess}`);
  await submitLogin(page, 'ann');
  await formSays(page, 'Wait 10 minutes');
});

test('a visitor whom adminAuth lets read can log in by its strategy, and comes back to the page', async (t) => {
  const settings = `{
    adminAuth: {
      type: 'strategy',
      default: { permissions: 'read' },
      users: [{ username: 'ann', permissions: '*' }],
      strategy: {
        name: 'provider',
        label: 'Use the provider',
        options: {},
        strategy: function (_options, verify) {
          this.name = 'provider';
          this.authenticate = function ({ query }) {
            if (query.user) verify({ username: query.user }, (_error, user) => this.success(user));
            else this.redirect('/auth/strategy/callback?user=ann');
          };
        },
      },
    },
  }`;
  const { dashboardUrl } = (await start(t, scratchDir(), settings)).started;
  const page = await (await newProfile(t))(new URL('services', dashboardUrl));
  await page.getByText('This login may only read.').waitFor();
  assert.ok(await button(page, 'Add a service').isDisabled());
  await button(page, 'Log in').click();
  await page.getByText('Use the provider').click();
  await isLoggedIn(page, 'ann');
  await button(page, 'Add a service').click({ trial: true });
});
