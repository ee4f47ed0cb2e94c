import assert from 'node:assert/strict';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parseScenario } from '../../evaluation/experiment/scenario/file.ts';
import { parseServiceFile } from '../../lib/model/service-file.ts';
import { packagePath } from '../../lib/support/paths.ts';

const pages = [packagePath('README.md'), ...globSync(packagePath('docs/*.md'))].map((path) => ({
  path,
  text: readFileSync(path, 'utf8'),
}));

test('every service and scenario in the docs is valid', () => {
  const examples = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml]) => [yaml, path]),
  );
  assert.ok(examples.length > 0);
  for (const [yaml, path] of examples) {
    assert.ok(/^kind:/m.test(yaml) ? parseScenario(yaml, path).scenario : parseServiceFile(yaml, path, () => '').name);
  }
});

test('every link in the docs leads to a file', () => {
  for (const { path, text } of pages) {
    for (const [, link] of text.matchAll(/\]\((?!https?:)([^)#]+)/g))
      assert.ok(existsSync(join(dirname(path), link)), `${link} in ${path}`);
  }
});

test('every path of the source that the docs name exists', () => {
  const named = /`((?:agent|cli|dashboards|deploy|dns-lb|evaluation|fleet|lib|nodes|repository|test)\/[\w./-]*)`/g;
  // A placeholder, and a resource of Kubernetes.
  const notOurs = /NAME|^nodes\/metrics$/;
  const paths = pages.flatMap(({ text }) => [...text.matchAll(named)].map(([, path]) => path));
  assert.deepEqual(
    paths.filter((path) => !notOurs.test(path) && !existsSync(packagePath(path))),
    [],
  );
});
