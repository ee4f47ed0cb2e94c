import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { assertNodesLoadedOnce, get, readyInstances } from './api.ts';
import { freePort } from './ports.ts';
import { Program } from './program.ts';

function reports(demo, type) {
  // The last piece may be half a line, and npm prints lines of its own.
  const lines = demo.stdout.split('\n').slice(0, -1);
  return lines.flatMap((line) => (line.startsWith('{') ? [JSON.parse(line)] : [])).filter((r) => r.type === type);
}

async function assertServesPage(url, title) {
  const page = await get(url, '', 'text/html');
  assert.match(page, title);
  // Node-RED's template escapes the slashes in the path of a theme's script.
  const sources = page.replaceAll('&#x2F;', '/').matchAll(/<script[^>]* src="([^"]+)"/g);
  const scripts = [...sources].map(([, source]) => new URL(source, url));
  assert.notEqual(scripts.length, 0, `${url} has no scripts`);
  for (const script of scripts) {
    assert.equal(script.hostname, '127.0.0.1');
    // The dashboard answers any unknown path with its page.
    assert.doesNotMatch(await get(script, '', '*/*'), /^\s*<!doctype/i, `${script} is missing`);
  }
}

/** Runs the demo until it has scaled up, looks at its pages, and ends it with Ctrl-C. */
export async function assertDemoRuns(workspace, [command, ...args], { cwd, env }) {
  const temporary = workspace.folder('demo-tmp');
  const flags = ['--json', '--port', '0', '--dns-port', '0', '--web-port', `${await freePort()}`, '--interval', '1'];
  const demo = new Program(command, [...args, ...flags], { cwd, env: { ...env, TMPDIR: temporary } });

  const { editorUrl, dashboardUrl } = await demo.until('the demo started', () => reports(demo, 'started')[0]);
  await demo.until('five instances served a batch', () => reports(demo, 'batch').some((b) => b.instances === 5));
  await demo.until('five instances were ready', async () => (await readyInstances(editorUrl, 'web')).length === 5);
  await assertNodesLoadedOnce(editorUrl);
  await assertServesPage(editorUrl, /<title>Edgetide/);
  await assertServesPage(dashboardUrl, /id="app"/);

  // Without these two, the checks for leftovers could pass by looking in the wrong place.
  assertSeesAgentsAndInstances(workspace);
  assert.notDeepEqual(readdirSync(temporary), []);

  const ending = await demo.pressCtrlC();
  assert.deepEqual(workspace.processes(), []);
  assert.deepEqual(readdirSync(temporary), []);
  assert.deepEqual(readdirSync(env.XDG_DATA_HOME), []);
  assert.equal(demo.stderr, '');
  return ending;
}

export function assertSeesAgentsAndInstances(workspace) {
  const commands = workspace.processes().map(({ command }) => command);
  assert.equal(commands.filter((command) => command.includes(' agent ')).length, 3, commands.join('\n'));
  assert.match(commands.join('\n'), /sample-server/);
}
