import assert from 'node:assert/strict';
import { test } from 'node:test';
import { repositoryImages } from '../../fleet/api/images.ts';
import { parseService } from '../../lib/model/service.ts';
import { SURVEY_LIMITS, surveyRegistry } from '../../repository/list.ts';
import { fakeRegistry, PLAIN, serve } from '../repository/fake-registry.ts';

function catalogueOf(images, logins = []) {
  const builds = Object.fromEntries(images.map((image, index) => [`b${index}`, { runtime: 'docker', image }]));
  const service = parseService({ name: 'web', port: 80, capacity: 20, builds });
  return { services: new Map([['web', { service }]]), registries: new Map(logins.map((name) => [name, PLAIN])) };
}

test('a registry with no list of repositories still shows those in use, once for readers who ask together', async (t) => {
  const registry = await fakeRegistry(t);
  const image = registry.tag('1', registry.container({ os: 'linux', architecture: 'amd64' }));
  registry.stored.set('list', Buffer.from('{"tags": ["1"]}'));
  const catalogue = catalogueOf([image], [registry.host]);
  const [{ registries }] = await Promise.all([repositoryImages(catalogue), repositoryImages(catalogue)]);
  assert.deepEqual(
    registries[0].images.map(({ name, kind }) => [name, kind]),
    [[image, 'container']],
  );
  assert.match(registries[0].problem, /no such list/);
  assert.equal(registry.requests.filter(({ url }) => url.endsWith('_catalog')).length, 1);
});

test('an image that names no registry is listed as used, and no registry is asked', async () => {
  const { used, registries } = await repositoryImages(catalogueOf(['nginx:1.27', 'Not/A/Reference']));
  assert.deepEqual([used.map(({ inUse }) => inUse), registries], [[true, false], []]);
});

test('only ten registries are asked', async (t) => {
  const all = await Promise.all(Array.from({ length: 11 }, () => fakeRegistry(t)));
  const logins = all.map(({ host }) => host);
  const { registries } = await repositoryImages(catalogueOf([`${logins[0]}/web:1`], logins));
  assert.deepEqual(
    all.flatMap(({ requests }, index) => (requests.length === 0 ? index : [])),
    [10],
  );
  assert.match(registries[10].problem, /Only 10 registries/);
});

test('a silent registry is given up on', async (t) => {
  const host = await serve(t, () => {});
  const { problem } = await surveyRegistry(host, PLAIN, [], { ...SURVEY_LIMITS, ms: 100 });
  assert.match(problem, /took too long/);
});
