import assert from 'node:assert/strict';
import { manifest } from './source.ts';

export async function get(base, path, accept = 'application/json') {
  const response = await fetch(new URL(path, base), { headers: { accept } });
  assert.equal(response.status, 200, `GET ${response.url}`);
  return accept === 'application/json' ? response.json() : response.text();
}

/** Resolves to their IDs. */
export async function readyInstances(editorUrl, name) {
  const response = await fetch(new URL('api/v1/status', editorUrl));
  // The API refuses until the flows have started a fleet.
  const { services = [] } = await response.json();
  const instances = services.find((service) => service.name === name)?.instances ?? [];
  return instances.filter(({ state }) => state === 'ready').map(({ id }) => id);
}

export async function assertNodesLoadedOnce(editorUrl) {
  const sets = await get(editorUrl, 'nodes');
  const broken = sets.filter(({ err, enabled }) => err || !enabled);
  assert.deepEqual(broken, []);
  const types = sets.filter(({ module }) => module === manifest.name).flatMap(({ types }) => types);
  assert.deepEqual(types.toSorted(), Object.keys(manifest['node-red'].nodes).toSorted());
  for (const type of types) assert.match(type, /^edgetide-/);
  const everyType = sets.flatMap(({ types }) => types);
  assert.deepEqual(everyType, [...new Set(everyType)]);
}
