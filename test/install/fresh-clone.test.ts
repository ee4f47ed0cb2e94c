import { test } from 'node:test';
import { assertDemoRuns } from './harness/demo.ts';
import { systemEnvironment } from './harness/environment.ts';
import { run } from './harness/program.ts';
import { snapshot } from './harness/source.ts';
import { Workspace } from './harness/workspace.ts';

test('a fresh clone runs the demo with the system’s Node.js, and Ctrl-C leaves nothing behind', async (t) => {
  using workspace = new Workspace();
  const place = { cwd: workspace.folder('clone'), env: systemEnvironment(workspace) };
  t.diagnostic(`The system has Node.js ${(await run('node', ['--version'], place)).trim()}.`);
  await run('git', ['clone', '--quiet', await snapshot(workspace), '.'], place);
  await run('npm', ['ci'], place);
  await assertDemoRuns(workspace, ['npm', 'start', '--'], place);
});
