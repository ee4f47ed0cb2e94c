import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { assertDemoRuns } from './harness/demo.ts';
import { environmentWithoutCompiler } from './harness/environment.ts';
import { scaleSampleInStockNodeRed } from './harness/palette-story.ts';
import { Program, run } from './harness/program.ts';
import { pack } from './harness/source.ts';
import { Workspace } from './harness/workspace.ts';

const packing = new Workspace();
let tarball = '';
before(async () => {
  tarball = await pack(packing);
});
after(() => packing[Symbol.dispose]());

test('installed in a project, the tarball runs the demo', async () => {
  using workspace = new Workspace();
  const place = { cwd: workspace.folder('project'), env: environmentWithoutCompiler(workspace) };
  writeFileSync(join(place.cwd, 'package.json'), '{}');
  await run('npm', ['install', tarball], place);
  assert.equal(await assertDemoRuns(workspace, ['node_modules/.bin/edgetide', 'demo'], place), 0);
});

test('installed globally, the tarball runs the demo from any folder, and finds the Kubernetes client', async () => {
  using workspace = new Workspace();
  const prefix = workspace.folder('prefix');
  const place = { cwd: workspace.folder('elsewhere'), env: environmentWithoutCompiler(workspace) };
  await run('npm', ['install', '--global', '--prefix', prefix, tarball], place);
  assert.equal(await assertDemoRuns(workspace, [join(prefix, 'bin/edgetide'), 'demo'], place), 0);
  const flags = ['--runtime', 'kubernetes', '--kubeconfig', 'absent', '--data-dir', place.cwd];
  const agent = new Program(join(prefix, 'bin/edgetide'), ['agent', ...flags], place);
  await agent.ended();
  assert.match(agent.stderr, /Cannot read the kubeconfig absent/);
});

test('uploaded to a stock Node-RED with no compiler, the example scales, and again after a restart', async () => {
  using workspace = new Workspace();
  await scaleSampleInStockNodeRed(workspace, tarball);
});
