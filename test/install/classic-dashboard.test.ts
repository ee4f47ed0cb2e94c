import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { basic, bearer, call, logIn, manage, openSocket, setLogin } from '../access/requests.ts';
import { layoutFaults, troubledNodes } from '../browser/harness/canvas.ts';
import { openPage, screenshots, startDemo } from '../browser/harness/dashboard.ts';
import { loginForm, submitLogin } from '../browser/harness/login.ts';
import { guestService } from '../support/samples.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { Editor, launchBrowser } from './harness/editor.ts';
import { fitEnvironment } from './harness/environment.ts';
import { run } from './harness/program.ts';
import { manifest } from './harness/source.ts';
import { Workspace } from './harness/workspace.ts';

const WEBSOCKET = 'socket.io/?EIO=4&transport=websocket';
// Markup, and an expression for the classic dashboard's Angular.
const MARKUP = '<img src=x>{{6*7}}';
const POLLING = 'socket.io/?EIO=4&transport=polling';

/** A button whose clicks the flow counts, to see whose reach it. */
function probeFlow(group) {
  const [z, place] = ['probe', { x: 1, y: 1 }];
  return {
    label: 'Probe',
    nodes: [
      { id: 'button', type: 'ui_button', group, label: 'Probe', payloadType: 'str', wires: [['count']], z, ...place },
      { id: 'count', type: 'function', func: "global.set('clicks', (global.get('clicks') ?? 0) + 1)", z, ...place },
    ],
  };
}

test('the overview on the classic dashboard', async (t) => {
  const workspace = new Workspace();
  const dataDir = workspace.folder('data-dir');
  writeFileSync(join(dataDir, 'package.json'), '{}');
  await run('npm', ['install', 'node-red-dashboard@3'], { cwd: dataDir, env: fitEnvironment(workspace) });
  const demo = await startDemo(t, ['--data-dir', dataDir, '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { editorUrl } = demo.started;
  const ui = `${editorUrl}ui/`;

  await t.test('imports from the menu, and deploys', async () => {
    const editor = await Editor.open(browser, editorUrl);
    await editor.importExample(manifest.name, 'classic-dashboard');
    await editor.deploy();
    await editor.showTab('Classic dashboard');
    assert.deepEqual(await editor.page.evaluate(layoutFaults), []);
    assert.deepEqual(await editor.page.evaluate(troubledNodes), []);
    await editor.page.close();
  });

  await t.test('opened late, shows what was counted before, in bounded points and as text', async () => {
    await until('there is history', async () => (await demo.client.history('web', 20)).samples.length >= 12);
    const { page, problems } = await openPage(browser, 'about:blank');
    const missing = new Set();
    page.on('response', (response) => response.ok() || missing.add(response.url()));
    const opened = Date.now();
    const isSeries = (response) => new URL(response.url()).pathname.endsWith('/web/series');
    const [answer] = await Promise.all([page.waitForResponse(isSeries), page.goto(ui)]);
    const { time, demand } = await answer.json();
    assert.ok(demand.filter((count, at) => count > 0 && time[at] < opened).length >= 5);
    await page.locator('.et-chart canvas').waitFor();
    const figures = () => page.locator('.et-tiles').textContent();
    const atFirst = await figures();
    await until('the figures move', async () => (await figures()) !== atFirst);
    await screenshots(page, 'classic');
    await page.setViewportSize({ width: 390, height: 700 });
    await page.locator('.et-tiles').hover();
    await page.mouse.wheel(0, 3000);
    const last = page.getByRole('heading', { name: 'Latest changes' });
    await until('a phone has scrolled to the end', async () => (await last.boundingBox()).y < 700);

    await page.getByLabel('Time range').selectOption('7 d');
    const week = await page.waitForResponse((response) => isSeries(response) && response.url().includes('last='));
    assert.ok((await week.json()).time.length <= 1000);

    const builds = { main: { runtime: 'process', command: ['/bin/sh', '-c', `echo '${MARKUP}'; exit 3`] } };
    await demo.client.apply(guestService({ name: 'broken', port: sparePort(), builds }));
    await page.locator('.et-panel').getByText(MARKUP).first().waitFor();

    // The classic dashboard's own, with any flow: it looks for an optional page, and for a menu that one tab lacks.
    assert.deepEqual([...missing], [`${ui}loading.html`]);
    assert.deepEqual(
      problems.filter((problem) => !/status of 404|^SideNav 'left'/.test(problem)),
      [],
    );
    await page.close();
    await demo.client.deleteService('broken');
  });

  await t.test('with a login on', async (t) => {
    const added = await call(editorUrl, 'POST', 'flow', {}, probeFlow('edgetide-classic-dashboard-group'));
    assert.equal(added.status, 200);
    async function connect(headers) {
      const socket = await openSocket(t, ui + WEBSOCKET, headers);
      socket.send('40');
      await socket.hears('ui-controls');
      return socket;
    }
    const early = await connect();
    await setLogin(dataDir, 'admin');
    await setLogin(dataDir, 'viewer', ['--read-only']);
    await until('the login is on', async () => (await call(ui, 'GET', '')).status === 401);

    await t.test('a stranger gets neither the page nor its socket, and loses one opened before', async () => {
      for (const headers of [{}, basic('admin', 'a wrong guess')]) {
        assert.equal(await openSocket(t, ui + WEBSOCKET, headers), undefined);
        assert.equal((await call(ui, 'GET', POLLING, headers)).status, 401);
      }
      assert.equal((await call(editorUrl, 'GET', 'api/v1/services/web/series')).status, 401);
      await early.closes();
    });

    await t.test('a read-only user logs in, sees the overview, and logs out', async () => {
      const { page } = await openPage(browser, ui);
      await submitLogin(page, 'viewer');
      await page.locator('.et-chart canvas').waitFor();
      await page.getByText('Logged in as viewer.').waitFor();
      await page.getByRole('button', { name: 'Log out' }).click();
      await loginForm(page).getByText('Your login has ended.').waitFor();
      await page.close();
    });

    await t.test('only a full user’s click enters a flow, and a removed user’s socket closes', async () => {
      const token = bearer((await logIn(editorUrl, 'admin')).token);
      const clicks = async () => JSON.parse((await call(editorUrl, 'GET', 'context/global', token)).text);
      const [viewer, admin] = [await connect(basic('viewer')), await connect(basic('admin'))];
      for (const socket of [viewer, admin]) {
        socket.send('42["update-value",{"id":"button","value":"x"}]');
        // Answered after the click has been dealt with.
        socket.send('42["ui-replay-state"]');
        await socket.hears('ui-replay-done');
      }
      assert.equal((await until('a click is counted', async () => (await clicks()).memory?.clicks)).msg, '1');
      assert.equal((await manage(dataDir, ['login', 'rm', 'viewer'])).code, 0);
      await viewer.closes();
    });
  });
});
