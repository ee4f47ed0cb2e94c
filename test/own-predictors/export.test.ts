import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import manifest from '../../package.json' with { type: 'json' };
import { scratchDir } from '../support/scratch.ts';

const project = scratchDir();
mkdirSync(join(project, 'node_modules/@edgetide'), { recursive: true });
symlinkSync(packagePath(), join(project, 'node_modules', manifest.name));
const node = (...args) => spawnSync(process.execPath, args, { cwd: project, encoding: 'utf8' });

test('the export loads one file, with import and with require', () => {
  const spy = `const loaded = [];
    require('node:module').registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
    process.on('exit', () => console.log(loaded.join()));`;
  for (const load of [
    `import('${manifest.name}/predictor')`,
    `require('${manifest.name}/predictor').definePredictor.name`,
  ]) {
    const { stdout, stderr } = node('-e', spy + load);
    assert.match(stdout, /^file:[^,]*\/dist\/nodes\/own\/predictor\.js\n$/, stderr);
  }
});

test('its types need no others, infer state and settings, and catch mistakes', () => {
  writeFileSync(
    join(project, 'typed.mts'),
    `import { definePredictor } from '${manifest.name}/predictor';
    definePredictor({}, {
      type: 'typed',
      settings: { span: { label: 'Span', value: 3, min: 1, max: 9 }, kind: { label: 'Kind', value: 'a', options: ['a', 'b'] } },
      start: ({ span }) => ({ sum: span.toFixed().length }),
      observe: ({ sum }, value, { span, kind }) => ({ sum: kind === 'b' ? sum + value : span === 4 ? 0 : value }),
      forecast(state, steps, { kind }) {
        // @ts-expect-error
        state.missing;
        // @ts-expect-error
        kind === 'c';
        return [state.sum * steps];
      },
    });
    // @ts-expect-error
    definePredictor({}, { type: 'wrong', start: () => 0, observe: () => 0, forecast: () => 'high' });`,
  );
  const flags = '--noEmit --strict --module nodenext --lib es2024 --skipDefaultLibCheck'.split(' ');
  const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const { status, stdout } = node(compiler, ...flags, 'typed.mts');
  assert.deepEqual([status, stdout], [0, '']);
});
