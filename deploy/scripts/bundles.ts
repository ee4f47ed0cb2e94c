import { build, type Plugin } from 'esbuild';
import { packageVersion } from '../../lib/support/package-version.ts';

/** dockerode loads these for BuildKit and for engines reached by SSH. The agent uses neither, and ssh2 is native. */
const withoutUnused: Plugin = {
  name: 'without-unused',
  setup(bundler): void {
    bundler.onResolve({ filter: /^(ssh2|protobufjs|@grpc\/.*|tar-fs)$/ }, ({ path, importer }) =>
      /node_modules\/(dockerode|docker-modem)\//.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** The Kubernetes client is many times the size of all the rest, and only a cluster's agent needs it. */
const withoutKubernetes: Plugin = {
  name: 'without-kubernetes',
  setup(bundler): void {
    bundler.onLoad({ filter: /drivers\/kubernetes\/index\.ts$/ }, () => ({
      contents: "export { default } from './left-out.ts';",
    }));
  },
};

/** Importing node:http reads all its exports, which loads fetch and WebSocket. The agent uses neither. */
const requiringHttp: Plugin = {
  name: 'requiring-http',
  setup(bundler): void {
    bundler.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'require-call' ? undefined : { path: 'node:http', namespace: 'required' },
    );
    bundler.onLoad({ filter: /./, namespace: 'required' }, () => ({
      contents: 'module.exports = require("node:http");',
    }));
  },
};

export async function bundleAgent(outfile: string): Promise<void> {
  await build({
    entryPoints: ['cli/agent-main.ts'],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node22.19',
    format: 'esm',
    minify: true,
    define: { EDGETIDE_VERSION: JSON.stringify(packageVersion()) },
    // The CommonJS packages inside it still call require() for Node's own modules.
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
    plugins: [withoutUnused, withoutKubernetes, zodInEnglish, requiringHttp],
    logLevel: 'warning',
  });
}

/** zod's `z` holds its messages in every language, which would double the size of the service form. */
export const zodInEnglish: Plugin = {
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
  // The editor loads this one as a plain script.
  const entryPoints = [{ in: 'dashboards/panels/login/main.ts', out: 'edgetide-login' }];
  await build({ entryPoints, outdir: 'resources', bundle: true, minify: true, logLevel: 'warning' });
}
