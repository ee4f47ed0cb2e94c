import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { environmentWithoutCompiler } from './environment.ts';
import { freePort } from './ports.ts';
import { Program, run } from './program.ts';

/** Node-RED as its own project ships it, on a machine that cannot compile. */
export async function installNodeRed(workspace) {
  const place = { cwd: workspace.folder('node-red'), env: environmentWithoutCompiler(workspace) };
  writeFileSync(join(place.cwd, 'package.json'), '{}');
  await run('npm', ['install', 'node-red@5'], place);
  const home = join(place.cwd, 'node_modules/node-red');
  const userDir = workspace.folder('user');

  return {
    userDir,
    async start() {
      const port = await freePort();
      const flags = ['--userDir', userDir, '--port', `${port}`, '-D', 'uiHost=127.0.0.1', '--no-telemetry'];
      const program = new Program('node', [join(home, 'red.js'), ...flags], place);
      await program.until('Node-RED listened', () => program.stdout.includes('Server now running'));
      return { program, url: `http://127.0.0.1:${port}/` };
    },
    assertSettingsUnedited() {
      const [used, shipped] = [userDir, home].map((folder) => readFileSync(join(folder, 'settings.js'), 'utf8'));
      assert.equal(used, shipped);
    },
  };
}
