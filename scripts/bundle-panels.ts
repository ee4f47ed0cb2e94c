import { build } from 'esbuild';

/** Node-RED serves resources/ under the editor's root. */
export async function bundlePanels(): Promise<void> {
  await build({
    entryPoints: [{ in: 'panels/shell/main.tsx', out: 'panels' }],
    outdir: 'resources',
    bundle: true,
    format: 'esm',
    minify: true,
    legalComments: 'eof',
    logLevel: 'warning',
  });
}
