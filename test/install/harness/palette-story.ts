import assert from 'node:assert/strict';
import { globSync } from 'node:fs';
import { assertNodesLoadedOnce, readyInstances } from './api.ts';
import { assertSeesAgentsAndInstances } from './demo.ts';
import { Editor, launchBrowser } from './editor.ts';
import { requireExamplePorts } from './ports.ts';
import { manifest } from './source.ts';
import { installNodeRed } from './stock-node-red.ts';

function untilReady({ program, url }, count, ignored = []) {
  return program.until(`the sample had ${count} ready`, async () => {
    const ready = (await readyInstances(url, 'sample')).filter((id) => !ignored.includes(id));
    return ready.length === count && ready;
  });
}

async function assertStopsCleanly(workspace, { program }) {
  assertSeesAgentsAndInstances(workspace);
  assert.equal(await program.pressCtrlC(), 0);
  // Node-RED does not wait for the agents: they end by themselves when it has gone.
  await workspace.untilIdle();
  // A stock Node-RED has no login, which is the one thing to warn of.
  const complaints = program.stdout.match(/(\[error\]|\[warn\] \[|already registered).*/g) ?? [];
  assert.equal(complaints.length, 1, program.stdout);
  assert.match(complaints[0], /This Node-RED has no login/);
  assert.equal(program.stderr, '');
}

/** Each step needs the one before it, so the first to fail ends the test. */
export async function scaleSampleInStockNodeRed(workspace, tarball) {
  await using browser = await launchBrowser();
  const nodeRed = await installNodeRed(workspace);
  const first = await nodeRed.start();
  const editor = await Editor.open(browser, first.url);

  await editor.uploadToPalette(tarball);
  await assertNodesLoadedOnce(first.url);
  assert.deepEqual(globSync('node_modules/**/build/Release/*.node', { cwd: nodeRed.userDir }), []);

  await editor.importExample(manifest.name, 'local-sample');
  await editor.showTab('Local sample');
  await requireExamplePorts();
  await Promise.all([editor.deploy(), untilReady(first, 1)]);
  const stopped = await untilReady(first, 5);
  await editor.untilStatusShows('5 of 5 ready');
  assert.deepEqual(editor.scriptErrors, []);
  await browser.close();
  await assertStopsCleanly(workspace, first);

  const second = await nodeRed.start();
  // Until its agents report, the fleet lists the instances that it had stored.
  await untilReady(second, 5, stopped);
  await assertNodesLoadedOnce(second.url);
  await assertStopsCleanly(workspace, second);
  nodeRed.assertSettingsUnedited();
}
