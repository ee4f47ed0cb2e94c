import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances, startDemo } from '../cli/demo-driver.ts';
import { lookUp } from '../support/bench.ts';
import { until } from '../support/until.ts';
import { Editor, launchBrowser, legendOf, openPage } from './harness/dashboard.ts';

async function drag(page, from, to) {
  await from.hover();
  await page.mouse.down();
  await page.mouse.move(to.x + to.width / 2, to.y + to.height / 2, { steps: 8 });
  await page.mouse.up();
}

test('a predictor dragged from the palette takes over the forecast, and no instance restarts', async (t) => {
  const demo = await startDemo(t, ['--load', 'none', '--predictor', 'sarima', '--interval', 1]);
  const [before] = await readyInstances(demo.client, 1);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const editor = await Editor.open(browser, demo.started.editorUrl);
  const { page } = editor;
  const shipped = (role) => page.locator(`[id="edgetide-paper-sarima-${role}"]`);
  const port = (node, side) => node.locator(`.red-ui-flow-port-${side} .red-ui-flow-port`);

  const dashboard = await openPage(browser, demo.started.dashboardUrl);
  const dnsPort = (await demo.client.status()).nameServers[0].port;
  /** Sends one client at a time, until the dashboard shows a forecast that `fits`. */
  const forecastShown = (what, fits) =>
    until(what, async () => {
      if (!(await demo.client.status()).services[0].counts?.demand) await lookUp(dnsPort);
      await dashboard.page.waitForTimeout(300);
      return fits(Number((await legendOf(dashboard.page)).Forecast));
    });
  // The paper's SARIMA only adds and subtracts counts, so a fraction is EMA's.
  await forecastShown('SARIMA’s forecast shows', Number.isInteger);

  const old = shipped('predictor').locator('.red-ui-flow-node');
  const place = await old.boundingBox();
  await old.click();
  await page.keyboard.press('Delete');
  await drag(page, page.locator('.red-ui-palette-node[data-palette-type="edgetide-ema"]'), place);
  const id = await page.evaluate(
    () => RED.nodes.filterNodes({ type: 'edgetide-ema', z: RED.workspaces.active() })[0].id,
  );
  const added = page.locator(`[id="${id}"]`);
  await drag(page, port(shipped('balancer'), 'output'), await port(added, 'input').boundingBox());
  await drag(page, port(added, 'output'), await port(shipped('optimizer'), 'input').boundingBox());
  await editor.deploy();

  await forecastShown('EMA’s forecast shows', (forecast) => forecast % 1 > 0);
  const [after] = await readyInstances(demo.client, 1);
  assert.deepEqual([after.id, after.readyAt], [before.id, before.readyAt]);
  assert.deepEqual([editor.scriptErrors, dashboard.problems], [[], []]);
});
