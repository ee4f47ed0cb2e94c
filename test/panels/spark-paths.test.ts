import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sparkPaths } from '../../dashboards/panels/fleet/spark-paths.ts';

test('a sparkline has one scale, breaks at a gap, and marks only known shortfall', () => {
  assert.deepEqual(sparkPaths([10, 40, null, 20], [20, 20, 0, null]), {
    demand: 'M0 75h1V0h1M3 50h1',
    capacity: 'M0 100V50h1V100zM1 100V50h1V100z',
    shortfall: 'M1 50V0h1V50z',
  });
});

test('a sparkline of no demand lies on its floor', () => {
  assert.deepEqual(sparkPaths([0], [0]), { demand: 'M0 100h1', capacity: '', shortfall: '' });
});
