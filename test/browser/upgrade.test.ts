import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { upgradeDashboard } from '../../cli/server/dashboard-upgrade.ts';
import { example } from '../../cli/server/flows.ts';
import { follow, launch } from '../support/command.ts';
import { releasedCommand } from '../support/released.ts';
import { scratchDir } from '../support/scratch.ts';
import { Editor, launchBrowser, openPage } from './harness/dashboard.ts';

const pagesOf = (nodes) => nodes.filter(({ type }) => type === 'ui-page');

test('after an upgrade, the pages that the owner left alone follow the package', async (t) => {
  const dataDir = scratchDir();
  const flowFile = join(dataDir, 'flows.json');
  const readFlows = () => JSON.parse(readFileSync(flowFile, 'utf8'));
  const start = ['start', '--data-dir', dataDir, '--port', '0', '--dns-port', '0', '--dns-address', '127.0.0.1'];
  const browser = await launchBrowser();
  t.after(() => browser.close());

  const released = follow(spawn(process.execPath, [await releasedCommand(), ...start, '--json']));
  t.after(() => released.stop());
  const { editorUrl } = await released.line('the release has started', ({ editorUrl }) => editorUrl);
  // The editor writes every node anew as it deploys, and that must not count as a change.
  const editor = await Editor.open(browser, editorUrl);
  await editor.page.evaluate(() => {
    RED.nodes.node('edgetide-dashboard-hosts-page').name = 'Machines';
    for (const part of ['panel', 'group', 'page']) RED.nodes.remove(`edgetide-dashboard-cycles-${part}`);
    RED.nodes.dirty(true);
  });
  await editor.deploy();
  await editor.page.close();
  await released.stop();
  const before = readFlows();

  const { started } = await launch(t, start);
  const { page } = await openPage(browser, started.dashboardUrl);
  await page.locator('.et-panel').first().waitFor();
  const shipped = example('dashboard');
  const names = pagesOf(shipped).flatMap(({ name }) => ({ Hosts: 'Machines', Cycles: [] })[name] ?? name);
  const menu = await page.locator('.v-navigation-drawer .v-list-item-title').allTextContents();
  assert.deepEqual(menu.toSorted(), names.toSorted());

  const after = new Map(readFlows().map((node) => [node.id, node]));
  for (const node of before.filter(({ id }) => !id.startsWith('edgetide-dashboard') || id.includes('-hosts-')))
    assert.deepEqual(after.get(node.id), node);
  for (const { id, format, colors } of shipped.filter(({ id }) => !/-(hosts|cycles)-/.test(id)))
    assert.deepEqual([after.get(id).format, after.get(id).colors], [format, colors], id);

  // A later package changes every page. Each that the editor has merely rewritten must follow it.
  const later = shipped.map((node) => ({ ...node, className: 'later' }));
  assert.deepEqual(upgradeDashboard(flowFile, later), []);
  const left = readFlows().filter(({ id, className }) => id.startsWith('edgetide-dashboard') && className !== 'later');
  assert.deepEqual(left.map(({ id }) => id.replace('edgetide-dashboard-', '')).sort(), [
    'hosts-group',
    'hosts-page',
    'hosts-panel',
  ]);
});
