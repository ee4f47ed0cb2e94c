import assert from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inPageWords } from '../../dashboards/panels/predictors/trace-words.ts';
import { packagePath } from '../../lib/support/paths.ts';

test('a message names the page’s fields in place of flags', () => {
  for (const [message, words] of [
    ['Add --date-order ymd if it is a date.', 'Choose “Date order: year first” if it is a date.'],
    ['If they are local, add --time-zone.', 'If they are local, set “Time zone”.'],
    ['Such as --time-zone Europe/Athens.', 'Such as “Time zone: Europe/Athens”.'],
    ['Or add them up with --series sum.', 'Or add them up with “Series: sum”.'],
    ['Make it a gap with --max-silence SECONDS.', 'Make it a gap with “Longest silence”.'],
    ['Give --interval in whole seconds.', 'Give “Interval” in whole seconds.'],
    ['a--series.csv: "--values" is no --constructor here.', 'a--series.csv: "--values" is no --constructor here.'],
  ])
    assert.equal(inPageWords(message), words);
});

test('the page has a field for every flag that the trace reader names', () => {
  const sources = globSync(packagePath('evaluation/backtest/trace/*.ts')).map((path) => readFileSync(path, 'utf8'));
  const flags = new Set(sources.join().match(/(?<=[ '`])--[a-z][a-z-]+/g));
  assert.ok(flags.has('--series'));
  for (const flag of flags) assert.doesNotMatch(inPageWords(flag), /--/);
});
