import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { predictorBecomes, redeploy } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { Editor, launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const shadow = (role) => `edgetide-shadow-predictors-${role}`;
const TAB = { z: 'edgetide-shadow-predictors', x: 200, y: 600 };

async function add(editorUrl, nodes, change) {
  const flows = await (await fetch(`${editorUrl}flows`)).json();
  const body = JSON.stringify([...flows.map(change), ...nodes]);
  const headers = { 'content-type': 'application/json' };
  assert.ok((await fetch(`${editorUrl}flows`, { method: 'POST', headers, body })).ok);
}

test('deploys and failing predictors, in the editor and on the Predictors page', async (t) => {
  const demo = await startDemo(t, ['--load', 'none', '--predictor', 'auto', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { editorUrl, dashboardUrl } = demo.started;
  const { page, problems } = await openPage(browser, new URL('predictors', dashboardUrl));
  const row = (name) => page.locator('.et-ranking tr', { has: page.getByText(name, { exact: true }) });
  const board = async () => (await (await fetch(`${editorUrl}api/v1/boards`)).json()).boards[0];
  const statusOf = ({ page }, id) => page.locator(`[id="${id}"] .red-ui-flow-node-status-label`);
  await row('ema').waitFor();

  await t.test('the scores and the predictor in charge go on after an unrelated node is renamed', async () => {
    const props = [{ p: 'inCharge', v: 'ema', vt: 'str' }];
    const hand = { id: 'hand', type: 'inject', ...TAB, props, repeat: '', crontab: '', once: false, onceDelay: 0.1 };
    await add(editorUrl, [{ ...hand, topic: '', wires: [[shadow('scoreboard')]] }], (node) => node);
    const editor = await Editor.open(browser, editorUrl);
    await until('some are scored', async () => (await board())?.intervals >= 5);
    await fetch(`${editorUrl}inject/hand`, { method: 'POST' });
    await row('ema').getByText('in charge').waitFor();

    await editor.page.evaluate((id) => {
      Object.assign(RED.nodes.node(id), { name: 'another name', changed: true });
      RED.nodes.dirty(true);
    }, shadow('note'));
    const before = await board();
    await editor.deploy();
    const deployed = Date.now();
    const after = await until('more is scored', async () => {
      const now = await board();
      return now?.updated > deployed + 1000 && now;
    });
    assert.ok(after.intervals > before.intervals, `${before.intervals} became ${after.intervals}`);
    await page.reload();
    assert.match(await row('ema').textContent(), /in charge/);
    await editor.page.close();
  });

  await t.test('a predictor that sends NaN has the fault under its own node', async () => {
    await redeploy(editorUrl, predictorBecomes('msg.payload = NaN; return msg'));
    const editor = await Editor.open(browser, editorUrl);
    await editor.page.evaluate(() => RED.workspaces.show('edgetide-loop'));
    const fault = 'The forecast was NaN, not a number';
    await statusOf(editor, 'edgetide-loop-optimizer').getByText(/→/).waitFor();
    assert.equal(await statusOf(editor, 'edgetide-loop-optimizer').textContent(), `web → 1: ${fault}`);
    await statusOf(editor, 'edgetide-loop-predictor').getByText(`web: ${fault}`).waitFor();
    await screenshots(editor.page, 'editor-fault');
    await editor.page.close();
  });

  await t.test('shadow predictors that always throw are ranked with their faults', async () => {
    const example = JSON.parse(readFileSync(new URL('../../flows/predictor-subflow.json', import.meta.url), 'utf8'));
    const { id } = example.find(({ type }) => type === 'subflow');
    const throwing = (node, text) => ({ ...node, func: `throw new Error('${text}')` });
    const subflow = example.filter((node) => node.id === id || node.z === id);
    const instance = { id: 'mine', type: `subflow:${id}`, name: 'mine', ...TAB, wires: [[shadow('scoreboard')]] };
    await add(editorUrl, [...subflow.map((node) => throwing(node, 'no weights')), instance], (node) => {
      if (node.id === shadow('counts')) return { ...node, wires: [[...node.wires[0], 'mine']] };
      return node.id === shadow('own') ? throwing(node, '<b>no model</b>') : node;
    });
    await row('recent peak').getByText('<b>no model</b>').waitFor();
    await row('mine').getByText('no weights').waitFor();
    assert.doesNotMatch(await row('mine').textContent(), /meets goal/);
    await screenshots(page, 'predictors-fault');
    const editor = await Editor.open(browser, editorUrl);
    await editor.showTab('Shadow predictors');
    await statusOf(editor, 'mine').getByText('web: no weights').waitFor();
    await editor.page.close();

    await redeploy(editorUrl, (node) => (node.z === id ? { ...node, func: 'return msg' } : node));
    await row('mine').getByText('meets goal').waitFor();
  });

  await t.test('two scoreboards with no name are told apart', async () => {
    const second = { id: 'second', type: 'edgetide-scoreboard', ...TAB, wires: [[], []] };
    await add(editorUrl, [second], (node) =>
      node.id === shadow('ema') ? { ...node, wires: [[...node.wires[0], 'second']] } : node,
    );
    const options = () => page.getByLabel('Scores of').locator('option').allTextContents();
    await until('both are offered', async () => (await options()).length === 2);
    assert.equal(new Set(await options()).size, 2);
    assert.deepEqual(problems, []);
  });
});
