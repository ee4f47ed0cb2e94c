import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';
import { cruise } from 'dependency-cruiser';
import { packagePath } from '../../lib/support/paths.ts';
import { scratchDir } from '../support/scratch.ts';

const { forbidden, options } = createRequire(import.meta.url)(packagePath('.dependency-cruiser.cjs'));

test('the linter refuses an import that breaks the layers, even one of a type', async () => {
  const imports = [
    ['fleet/control/a.ts', 'fleet/state/index.ts', undefined],
    ['fleet/state/b.ts', 'fleet/control/index.ts', 'fleet-layers'],
    ['fleet/api/c.ts', 'fleet/index.ts', 'fleet-layers'],
    ['fleet/control/d.ts', 'fleet/state/store.ts', 'fleet-entries'],
    ['fleet/scheduler/e.ts', 'lib/support/clock.ts', 'clockless-scheduler'],
    ['agent/f.ts', 'fleet/index.ts', 'layers'],
    ['lib/model/g.ts', 'nodes/node.ts', 'layers'],
    ['cli/h.ts', 'cli/h.ts', 'no-circle'],
  ];
  const baseDir = scratchDir();
  const write = (path, text) => {
    mkdirSync(join(baseDir, dirname(path)), { recursive: true });
    writeFileSync(join(baseDir, path), text);
  };
  for (const [from, to] of imports) {
    write(to, 'export type Thing = 1;');
    write(from, `import type { Thing } from './${relative(dirname(from), to)}';`);
  }
  const { output } = await cruise(['.'], { ...options, baseDir, validate: true, ruleSet: { forbidden } });
  assert.deepEqual(
    output.summary.violations.map(({ from, rule }) => `${from} ${rule.name}`).sort(),
    imports.flatMap(([from, , rule]) => (rule ? `${from} ${rule}` : [])).sort(),
  );
});
