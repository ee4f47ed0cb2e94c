import { readFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';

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

export async function bundleAgent(outfile: string): Promise<void> {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8')) as { version: string };
  await build({
    entryPoints: ['cli/agent-main.ts'],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node22.19',
    format: 'esm',
    minify: true,
    define: { EDGETIDE_VERSION: JSON.stringify(version) },
    // The CommonJS packages inside it still call require() for Node's own modules.
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
    plugins: [withoutUnused, withoutKubernetes],
    logLevel: 'warning',
  });
}
