import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { example, startMosquitto, startPrometheus } from '../flows/running.ts';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { launch } from '../support/command.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';

const PACKAGE = '@edgetide/node-red-edgetide';
const EXAMPLES = readdirSync(new URL('../../flows', import.meta.url)).map((file) => file.replace('.json', ''));

/** Runs in the editor, on the tab that it shows. */
function layoutFaults() {
  const z = RED.workspaces.active();
  const boxOf = ({ id }, part) => document.getElementById(id).querySelector(part).getBoundingClientRect();
  const nodes = RED.nodes.filterNodes({ z }).map((node) => ({ ...node, box: boxOf(node, '.red-ui-flow-node') }));
  const groups = RED.nodes.groups(z).map((group) => ({ ...group, box: boxOf(group, '.red-ui-flow-group-body') }));
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const holds = (a, b) => a.left <= b.left && a.right >= b.right && a.top <= b.top && a.bottom >= b.bottom;
  const overlaps = (items) =>
    items.flatMap((a, i) => items.slice(i + 1).flatMap((b) => (meet(a.box, b.box) ? `${a.id} covers ${b.id}` : [])));
  const strays = nodes.filter(({ g, box }) => !groups.some((group) => group.id === g && holds(group.box, box)));
  return [...overlaps(nodes), ...overlaps(groups), ...strays.map(({ id }) => `${id} is outside its group`)];
}

/** Runs in the editor: points an example at the test's own servers and ports. */
function useOwnServers({ broker, url, sample }) {
  RED.nodes.eachConfig((node) => void (node.type === 'mqtt-broker' && Object.assign(node, { port: broker })));
  for (const node of RED.nodes.filterNodes({ type: 'http request' })) node.url = url;
  for (const node of RED.nodes.filterNodes({ type: 'edgetide-sample' })) node.port = sample;
}

/** Runs in the editor. */
function troubledNodes() {
  const nodes = RED.nodes.filterNodes({});
  const troubled = nodes.filter(({ type, valid, status }) => type === 'unknown' || !valid || status?.fill === 'red');
  return troubled.map(({ id, status }) => `${id} ${status?.text ?? ''}`);
}

test('every example imports from the menu, is laid out cleanly and deploys', async (t) => {
  const orchestrator = await launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]);
  const url = orchestrator.started.editorUrl;
  const servers = { broker: await startMosquitto(t), url: await startPrometheus(t), sample: sparePort() };
  const browser = await launchBrowser();
  t.after(() => browser.close());

  for (const name of EXAMPLES) {
    await t.test(name, async (t) => {
      const body = JSON.stringify([{ id: 'fleet', type: 'edgetide-fleet' }]);
      await fetch(`${url}flows`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
      const editor = await Editor.open(browser, url);
      const { page } = editor;
      t.after(() => page.close());
      await editor.importExample(PACKAGE, name);
      await page.evaluate(useOwnServers, servers);
      await editor.deploy();
      await editor.showTab(example(name)[0].label);
      assert.deepEqual(await page.evaluate(layoutFaults), []);
      assert.deepEqual(await page.evaluate(troubledNodes), []);
      assert.deepEqual(await page.locator('.red-ui-debug-msg-level-20').allTextContents(), []);
      assert.deepEqual(editor.scriptErrors, []);
    });
  }
});
