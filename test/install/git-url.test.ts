import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { assertDemoRuns } from './harness/demo.ts';
import { environmentWithoutCompiler } from './harness/environment.ts';
import { run } from './harness/program.ts';
import { snapshot } from './harness/source.ts';
import { Workspace } from './harness/workspace.ts';

test('installed from a git URL, the package builds itself and runs the demo', async () => {
  using workspace = new Workspace();
  const place = { cwd: workspace.folder('project'), env: environmentWithoutCompiler(workspace) };
  writeFileSync(join(place.cwd, 'package.json'), '{}');
  await run('npm', ['install', `git+${pathToFileURL(await snapshot(workspace))}`], place);
  assert.equal(await assertDemoRuns(workspace, ['node_modules/.bin/edgetide', 'demo'], place), 0);
});
