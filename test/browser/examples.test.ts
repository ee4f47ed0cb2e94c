import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { EXAMPLES, example, startMosquitto, startPrometheus } from '../flows/running.ts';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { launch } from '../support/command.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { layoutFaults, troubledNodes } from './harness/canvas.ts';

const PACKAGE = '@edgetide/node-red-edgetide';
// Its package is not a dependency. test/install/classic-dashboard.test.ts installs that, and deploys the example.
const CLASSIC = 'classic-dashboard';

/** Runs in the editor: points an example at the test's own servers and ports. */
function useOwnServers({ broker, url, sample }) {
  RED.nodes.eachConfig((node) => void (node.type === 'mqtt-broker' && Object.assign(node, { port: broker })));
  for (const node of RED.nodes.filterNodes({ type: 'http request' })) node.url = url;
  for (const node of RED.nodes.filterNodes({ type: 'edgetide-sample' })) node.port = sample;
}

/** Runs in the editor. A node that has started shows a status, if only that it waits. */
function haveAllStarted() {
  return RED.nodes.filterNodes({}).every(({ type, status }) => !type.startsWith('edgetide-') || status?.text);
}

test('every example imports from the menu, is laid out cleanly and deploys', async (t) => {
  const [orchestrator, broker, prometheus, browser] = await Promise.all([
    launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]),
    startMosquitto(t),
    startPrometheus(t),
    launchBrowser().then((browser) => {
      t.after(() => browser.close());
      return browser;
    }),
  ]);
  const url = orchestrator.started.editorUrl;
  const body = JSON.stringify([
    { id: 'fleet', type: 'edgetide-fleet' },
    { id: 'empty', type: 'tab', label: 'Empty' },
  ]);
  await fetch(`${url}flows`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  // One editor for all: loading it takes longer than everything else that an example needs.
  const editor = await Editor.open(browser, url);
  const { page } = editor;
  // Those of earlier examples would pile up over the import dialog.
  await page.addStyleTag({ content: '#red-ui-notifications { opacity: 0; pointer-events: none }' });
  t.afterEach(() => editor.undoAll());

  for (const name of EXAMPLES.filter((each) => each !== CLASSIC)) {
    await t.test(name, async () => {
      await editor.importExample(PACKAGE, name);
      await page.evaluate(useOwnServers, { broker, url: prometheus, sample: sparePort() });
      await editor.deploy();
      await editor.showTab(example(name)[0].label);
      await until('its nodes have started', () => page.evaluate(haveAllStarted));
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `flow-${name}.png`) });
      assert.deepEqual(await page.evaluate(layoutFaults), []);
      assert.deepEqual(await page.evaluate(troubledNodes), []);
      assert.deepEqual(await page.locator('.red-ui-debug-msg-level-20').allTextContents(), []);
      assert.deepEqual(editor.scriptErrors, []);
    });
  }

  await t.test(`${CLASSIC} names the package that it needs, when that is not installed`, async () => {
    await editor.chooseExample(PACKAGE, CLASSIC);
    await page.locator('.red-ui-notification', { hasText: 'node-red-dashboard' }).waitFor();
  });
});
