import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, globSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { SAMPLE_SERVER } from '../../lib/support/paths.ts';
import { buildForms } from './build-forms.ts';
import { bundleAgent, bundlePanels } from './bundles.ts';
import { bundleClientCommands } from './client-bundles.ts';

// Test suites that run side by side set this, so that none deletes the build that another uses.
if (process.env.EDGETIDE_KEEP_BUILD) process.exit();

process.chdir(join(import.meta.dirname, '../..'));
for (const folder of ['dist', 'examples', 'resources']) rmSync(folder, { recursive: true, force: true });

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
// `npm run typecheck` does the checking; an install only needs the output.
execFileSync(process.execPath, [compiler, '--noCheck'], { stdio: 'inherit' });
for (const folder of ['dist/deploy', 'dist/test']) rmSync(folder, { recursive: true, force: true });
chmodSync('dist/cli/bin.js', 0o755);
await bundleAgent('dist/agent.mjs');
await bundleClientCommands('dist/cli/bundled');
for (const file of ['cli/provision/control.sh', 'cli/server/unrecorded-dashboard.json'])
  cpSync(file, join('dist', file));
cpSync('evaluation/experiment/samples/files', 'dist/evaluation/experiment/samples/files', { recursive: true });
const sampleServer = { entryPoints: ['evaluation/experiment/sample-server.ts'], outfile: SAMPLE_SERVER };
await build({ ...sampleServer, bundle: true, platform: 'node', format: 'esm' });

await buildForms();
await bundlePanels();
// Node-RED's import menu looks in examples/.
for (const flow of globSync('{flows,dashboards}/*.json')) cpSync(flow, join('examples', basename(flow)));
