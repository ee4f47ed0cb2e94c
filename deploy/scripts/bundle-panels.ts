import { build, type Plugin } from 'esbuild';

/** zod's `z` holds its messages in every language, which would double the size of the service form. */
const zodInEnglish: Plugin = {
  name: 'zod-in-english',
  setup(bundle): void {
    bundle.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};

/** Node-RED serves resources/ under the editor's root. */
export async function bundlePanels(): Promise<void> {
  await build({
    entryPoints: [{ in: 'dashboards/panels/shell/main.tsx', out: 'panels' }],
    outdir: 'resources',
    bundle: true,
    format: 'esm',
    minify: true,
    // Chunks stay beside panels.js, since the API is found from their own URL.
    splitting: true,
    chunkNames: 'panels-[name]-[hash]',
    plugins: [zodInEnglish],
    legalComments: 'eof',
    logLevel: 'warning',
  });
}
