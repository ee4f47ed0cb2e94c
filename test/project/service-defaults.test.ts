// Some `@default` tags in the service's schema repeat a value that other code applies. This test keeps the two equal.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { filesOf } from '../../agent/configuration.ts';
import { shapeAt } from '../../deploy/scripts/reference/fields.ts';
import { judge, stepAfter } from '../../fleet/control/rollout/steps.ts';
import { wantsOf } from '../../fleet/hosts/pull-ahead.ts';
import { rankerFor } from '../../fleet/scheduler/ranks.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { parseService, SERVICE_DEFAULTS } from '../../lib/model/service.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { hostNamed } from '../support/samples.ts';

const schema = JSON.parse(readFileSync(packagePath('docs/reference/service.schema.json'), 'utf8'));
const documented = (...path) => shapeAt(schema, ...path).default;
const builds = { main: { runtime: 'docker', image: 'registry.example/web:1' } };
const entryWith = (fields) => ({
  service: parseService({ name: 'web', port: 80, capacity: 20, builds, ...fields }),
  revision: 1,
});

test('a service that omits a field behaves as the field’s documented default says', () => {
  const entry = entryWith({ files: { '/note': 'text' } });

  const steps = [];
  for (let share = 0; share < 1; steps.push(share * 100)) share = stepAfter(share, entry.service.rollout);
  assert.deepEqual(steps, documented('rollout', 'steps'));

  const failed = { id: 'web-1', host: 'edge', state: 'failed' };
  const afterFailure = (failedStarts) => judge({ state: 'running', failedStarts }, failed, [], entry.service.rollout);
  const retries = documented('rollout', 'retries');
  assert.deepEqual([afterFailure(retries - 1).state, afterFailure(retries).state], ['running', 'rolled-back']);

  // Every strategy but `spread` has a ranker of its own.
  assert.equal(rankerFor(entry), rankerFor(entryWith({ placement: documented('placement') })));

  const host = hostNamed('edge', { runtimes: [{ name: 'docker', architecture: 'amd64' }] });
  assert.equal(wantsOf(host, [entry], new Map()).list.images.length > 0, documented('pullAhead'));

  const [{ mode, owner }] = filesOf({ spec: specsOf(entry)[0] });
  const file = shapeAt(schema, 'files', '*').anyOf.find((form) => form.properties);
  assert.deepEqual([mode, owner], [Number.parseInt(file.properties.mode.default, 8), file.properties.owner.default]);

  assert.deepEqual([SERVICE_DEFAULTS.restartAfter, documented('restartAfter')], [300, 300]);
});
