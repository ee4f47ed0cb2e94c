// The commands that only talk to an orchestrator spend most of their time in starting, so each is bundled with just
// the code that it uses. cli/bin.ts runs a bundle in place of the modules, never beside them, so no state is doubled.
//
// The bundles use `require`, because importing node:http as an ES module also loads all of fetch and WebSocket.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import type { Command } from 'commander';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import ts from 'typescript';
import { applyCommand } from '../../cli/commands/apply.ts';
import { certificateCommand } from '../../cli/commands/certificate.ts';
import { hostLabelCommand, plainHostCommands } from '../../cli/commands/host.ts';
import { recordCommand } from '../../cli/commands/record.ts';
import { countCommands, pauseCommands } from '../../cli/commands/scaling.ts';
import { secretCommand } from '../../cli/commands/secret.ts';
import { serviceCommands } from '../../cli/commands/service.ts';
import { siteCommand } from '../../cli/commands/site.ts';
import { statusCommands } from '../../cli/commands/status.ts';
import { volumeCommand } from '../../cli/commands/volume.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import { zodInEnglish } from './bundles.ts';

/** By file in cli/commands/, the functions that make its commands. Each function has a bundle of its own. */
const CLIENT_COMMANDS: Record<string, (() => Command | Command[])[]> = {
  apply: [applyCommand],
  certificate: [certificateCommand],
  host: [hostLabelCommand, plainHostCommands],
  record: [recordCommand],
  scaling: [countCommands, pauseCommands],
  secret: [secretCommand],
  service: [serviceCommands],
  site: [siteCommand],
  status: [statusCommands],
  volume: [volumeCommand],
};

/** Each takes milliseconds to load, and a plain query needs none of them. */
const SLOW_MODULES = /^(zod|ipaddr\.js|node:(child_process|crypto|fs\/promises|https|os|readline|tls))$/;

const COMMON: BuildOptions = {
  bundle: true,
  platform: 'node',
  target: 'node22.19',
  format: 'cjs',
  minify: true,
  logLevel: 'warning',
};

/** Stands in for each slow module with a proxy, which loads it when one of its exports is first read. */
const loadedOnUse: Plugin = {
  name: 'loaded-on-use',
  setup(bundler): void {
    bundler.onResolve({ filter: /./, namespace: 'on-use' }, ({ path }) =>
      path === 'ipaddr.js' ? { path: fileURLToPath(import.meta.resolve(path)) } : { path, external: true },
    );
    bundler.onResolve({ filter: SLOW_MODULES }, ({ path }) => ({ path, namespace: 'on-use' }));
    bundler.onLoad({ filter: /./, namespace: 'on-use' }, ({ path }) => {
      const from = path === 'zod' ? './zod.bundle.cjs' : path;
      // esbuild copies a module's own properties for each importer, but keeps its prototype.
      const contents = `let loaded;
        const get = (_, name) => (name === '__esModule' ? undefined : (loaded ??= require('${from}'))[name]);
        module.exports = Object.create(new Proxy({}, { get }));`;
      return { contents };
    });
  },
};

/** Marks our modules' constants as free of side effects. esbuild would otherwise keep, and build, every schema. */
const withoutUnusedConstants: Plugin = {
  name: 'without-unused-constants',
  setup(bundler): void {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      let contents = readFileSync(path, 'utf8');
      const source = ts.createSourceFile(path, contents, ts.ScriptTarget.Latest);
      const values = source.statements
        .filter(ts.isVariableStatement)
        .flatMap(({ declarationList }) => declarationList.declarations.flatMap(({ initializer }) => initializer ?? []));
      for (const { pos, end } of values.reverse()) {
        contents = `${contents.slice(0, pos)} /* @__PURE__ */ (() => (${contents.slice(pos, end)}))()${contents.slice(end)}`;
      }
      return { contents, loader: 'ts' };
    });
  },
};

/**
 * Writes the bundle's bytecode beside it, so that a command need not compile it. Bytecode suits only the Node.js that
 * made it, so the file is named for that one, and any other compiles the source.
 */
function writeBytecode(filename: string): void {
  // V8 otherwise compiles a function only when it is first called.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(filename, 'utf8'), { filename });
  setFlagsFromString('--lazy');
  writeFileSync(`${filename}.${process.version}-${process.platform}-${process.arch}`, script.createCachedData());
}

/** Writes `NAME.command` or `GROUP.NAME.command` for each client command, which names its bundle. */
export async function bundleClientCommands(folder: string): Promise<void> {
  const entry = (contents: string): BuildOptions['stdin'] => ({ contents, resolveDir: process.cwd() });
  const zod = { stdin: entry("export * from 'zod';"), outfile: join(folder, 'zod.bundle.cjs') };
  await build({ ...COMMON, ...zod, plugins: [zodInEnglish] });
  const makers = Object.entries(CLIENT_COMMANDS).flatMap(([file, each]) => each.map((make) => ({ file, make })));
  for (const { file, make } of makers) {
    const maker = make.name;
    const bundle = `${maker}.bundle.js`;
    await build({
      ...COMMON,
      stdin: entry(`import { ${maker} } from './cli/commands/${file}.ts';
        import { programOf, runProgram } from './cli/support/process.ts';
        runProgram(programOf([${maker}]));`),
      outfile: join(folder, bundle),
      // cli/bin.ts runs the bundle as a script, which has no `import()`, and calls the function that is its value.
      banner: { js: '(function (require, __dirname, __filename) {' },
      footer: { js: '})' },
      supported: { 'dynamic-import': false },
      // lib/support/paths.ts finds the package from its own folder, which lies as deep in dist/ as this one.
      define: {
        EDGETIDE_VERSION: JSON.stringify(packageVersion()),
        'import.meta.dirname': '__dirname',
        'import.meta.filename': '__filename',
      },
      plugins: [loadedOnUse, withoutUnusedConstants],
    });
    writeBytecode(join(folder, bundle));
    for (const name of [make()].flat().flatMap(namesOf)) writeFileSync(join(folder, `${name}.command`), bundle);
  }
}

function namesOf(command: Command): string[] {
  const below = command.commands.map((subcommand) => `${command.name()}.${subcommand.name()}`);
  return below.length > 0 ? below : [command.name()];
}
