#!/usr/bin/env node
// This file must load on any Node.js, so it imports nothing until it has checked the version.

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
if (major < 22 || (major === 22 && minor < 19)) {
  console.error(
    `Edgetide needs Node.js 22.19 or later, and this is ${process.versions.node}. Install a newer one from nodejs.org,` +
      ' or run `npm run -s edgetide -- ...` in a checkout, which brings its own.',
  );
  process.exit(1);
}

// Node.js 22 calls node:sqlite experimental at every start, which a user can do nothing about.
const printers = process.listeners('warning');
process.removeAllListeners('warning').on('warning', (warning) => {
  if (!warning.message.startsWith('SQLite is an experimental')) for (const print of printers) print(warning);
});

// An agent stays in memory for months, so once built it runs from the bundle, which has only what it needs. The bundle
// lacks the Kubernetes client, so a cluster's agent runs unbundled.
const namesCluster = process.argv.some((word) => /^--(kubeconfig|in-cluster)(=|$)/.test(word));
const runBundled = bundledCommand(process.argv.slice(2));
if (runBundled) runBundled();
else if (process.argv[2] !== 'agent') void import('./main.ts').then(({ main }) => main());
else if (namesCluster || import.meta.url.endsWith('.ts')) void import('./agent-main.ts');
else void import(new URL('../agent.mjs', import.meta.url).href);

/** A client command starts much sooner from its own bundle, which has neither the manual nor the installer of hosts. */
function bundledCommand(words: string[]): (() => void) | undefined {
  if (words.some((word) => /^(help$|--help|-\w*h)/.test(word))) return undefined;
  // deploy/scripts/client-bundles.ts writes these files. They are read here, since Node.js's own loader keeps no bytecode.
  const folder = `${import.meta.dirname}/bundled`;
  const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
  const pointer = [words.slice(0, 1), words.slice(0, 2)]
    .filter((names) => names.every((name) => /^[a-z]+$/.test(name)))
    .map((names) => `${folder}/${names.join('.')}.command`)
    .find(existsSync);
  if (!pointer) return undefined;
  const filename = `${folder}/${readFileSync(pointer, 'utf8')}`;
  const compiled = `${filename}.${process.version}-${process.platform}-${process.arch}`;
  const cachedData = existsSync(compiled) ? readFileSync(compiled) : undefined;
  const { Script } = process.getBuiltinModule('node:vm');
  const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
  const load = (id: string): unknown =>
    process.getBuiltinModule(id) ?? process.getBuiltinModule('node:module').createRequire(filename)(id);
  return () => script.runInThisContext()(load, folder, filename);
}
