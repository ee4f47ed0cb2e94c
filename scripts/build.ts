import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { buildForms } from './build-forms.ts';
import { bundleAgent } from './bundle-agent.ts';
import { bundlePanels } from './bundle-panels.ts';

// For suites that run side by side.
if (process.env.EDGETIDE_KEEP_BUILD) process.exit();

process.chdir(join(import.meta.dirname, '..'));
for (const folder of ['dist', 'examples', 'resources']) rmSync(folder, { recursive: true, force: true });

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
// `npm run typecheck` does the checking; an install only needs the output.
execFileSync(process.execPath, [compiler, '--noCheck'], { stdio: 'inherit' });
for (const folder of ['dist/scripts', 'dist/bench', 'dist/test']) rmSync(folder, { recursive: true, force: true });
chmodSync('dist/cli/bin.js', 0o755);
await bundleAgent('dist/agent.mjs');
cpSync('provision/control.sh', 'dist/provision/control.sh');
cpSync('experiment/samples/files', 'dist/experiment/samples/files', { recursive: true });

await buildForms();
await bundlePanels();
// Node-RED's import menu looks in examples/.
for (const folder of ['flows', 'dashboards']) cpSync(folder, 'examples', { recursive: true });
