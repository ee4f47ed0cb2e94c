import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import * as fc from 'fast-check';

// Express hides a mounted app inside a closure, so mounts are noted as they happen. Import this before any is made.
const mounts = new Map();
const copies = ['@node-red/editor-api', '@node-red/runtime'].map((name) =>
  createRequire(import.meta.resolve(name))('express'),
);
for (const { application } of new Set(copies)) {
  const { use } = application;
  application.use = function (...args) {
    const path = typeof args[0] === 'string' ? args[0].replace(/\/$/, '') : '';
    for (const child of args.flat().filter((part) => part?.handle))
      mounts.set(this, [...(mounts.get(this) ?? []), { path, child }]);
    return use.apply(this, args);
  };
}

async function exampleOf(pattern) {
  if (typeof pattern === 'string') return pattern.replace(/:\w+\((\w+)[^)]*\)/g, '$1').replace(/:\w+|\??\*/g, 'x');
  const examples = await fc.sample(fc.stringMatching(new RegExp(pattern.source.replace(/\$?$/, '$'))), { seed: 1 });
  const plain = examples.map((path) => path.replace(/[^\w/@]/g, 'x')).find((path) => pattern.test(path));
  assert.ok(plain, `No path was found for ${pattern}.`);
  return plain;
}

function patternsOf(app, prefix) {
  const own = ((app._router ?? app).stack ?? []).flatMap(({ route }) => {
    if (!route) return [];
    const methods = Object.keys(route.methods).map((name) => (name === '_all' ? 'POST' : name.toUpperCase()));
    return [route.path].flat().flatMap((path) => methods.map((method) => ({ method, prefix, path })));
  });
  return [...own, ...(mounts.get(app) ?? []).flatMap(({ path, child }) => patternsOf(child, prefix + path))];
}

/** A `[method, path]` for every route of a running Express app and of the apps inside it. */
export function routesOf(app, root) {
  return Promise.all(
    patternsOf(app, root).map(async ({ method, prefix, path }) => [method, prefix + (await exampleOf(path))]),
  );
}
