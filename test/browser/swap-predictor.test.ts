import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances, startDemo } from '../cli/demo-driver.ts';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { lookUp } from '../support/bench.ts';
import { until } from '../support/until.ts';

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

  // The paper's SARIMA only adds and subtracts counts, so a fraction is EMA's.
  await lookUp((await demo.client.status()).nameServers[0].port);
  await until('EMA forecasts', async () => (await demo.client.status()).services[0].decision?.forecast % 1 > 0);
  const [after] = await readyInstances(demo.client, 1);
  assert.deepEqual([after.id, after.readyAt], [before.id, before.readyAt]);
  assert.deepEqual(editor.scriptErrors, []);
});
