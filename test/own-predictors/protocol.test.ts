import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { lineSplitter, replyOf } from '../../lib/forecast/command/protocol.ts';
import { startRecord, unsentValues, withGap, withValue } from '../../lib/forecast/command/record.ts';
import { splitCommand } from '../../lib/forecast/command/settings.ts';
import { pauseAfter } from '../../lib/forecast/command.ts';
import { EdgetideError } from '../../lib/model/errors.ts';

const SEEDED = { seed: 7, numRuns: 300 };

test('a command is split into the words that a shell would give', () => {
  const text = String.raw`a  'b "c' "d \" \\ \e" f\ g '' h'|''$'`;
  const fromShell = execFileSync('/bin/sh', ['-c', `printf '%s\\n' ${text}`], { encoding: 'utf8' });
  assert.deepEqual(splitCommand(text), fromShell.split('\n').slice(0, -1));
});

test('any words survive being quoted', async () => {
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const property = fc.property(fc.array(fc.string()), (words) => {
    assert.deepEqual(splitCommand(['run', ...words.map(quoted)].join(' ')), ['run', ...words]);
  });
  await fc.assert(property, SEEDED);
});

test('what needs a shell is refused', () => {
  for (const [text, expected] of [
    ['a | b', /has \|, but no shell runs it/],
    ['a $HOME', /has \$/],
    ['python3 ~/a.py', /has ~/],
    ['a "b', /not closed/],
    ['a \\', /ends in a backslash/],
    [' ', /names no program/],
    ['a\0', /NUL/],
    ['a'.repeat(10_001), /over 10000 characters/],
  ]) {
    assert.throws(() => splitCommand(text), expected);
  }
});

test('lines come out the same however the text is cut', async () => {
  const property = fc.property(fc.array(fc.string({ unit: fc.constantFrom('a', ' ', '\n') })), (pieces) => {
    const complete = pieces.join('').split('\n').slice(0, -1);
    assert.deepEqual(
      pieces.flatMap(lineSplitter()),
      complete.filter((line) => line.trim()),
    );
  });
  await fc.assert(property, SEEDED);
});

test('any other line is refused with a remedy', async () => {
  const property = fc.property(fc.oneof(fc.string(), fc.json()), (line) => {
    assert.throws(() => replyOf(line, 1), EdgetideError);
  });
  await fc.assert(property, SEEDED);
});

test('a command that follows the requests always holds the latest demand', async () => {
  const step = fc.record({ missing: fc.oneof(fc.constant(0), fc.nat(200)), value: fc.nat(), isAsked: fc.boolean() });
  const property = fc.property(
    fc.array(step, { maxLength: 150, size: 'max' }),
    fc.integer({ min: 1, max: 90 }),
    (steps, size) => {
      let [record, sent, heard] = [startRecord(), undefined, []];
      const all = [];
      for (const { missing, value, isAsked } of steps) {
        record = withValue(missing ? withGap(record, missing, size) : record, value, undefined, size);
        all.push(...new Array(missing).fill(null), value);
        if (!isAsked) continue;
        const { reset, values } = unsentValues(record, sent, size);
        [heard, sent] = [reset ? values : [...heard, ...values], record];
        assert.ok(values.length <= size);
        assert.deepEqual(heard, all.slice(-heard.length));
        assert.ok(all.slice(-size, -heard.length).every((each) => each === null));
      }
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 40 });
});

test('the pause before a restart doubles, up to a minute', () => {
  assert.deepEqual([1, 2, 3, 4, 8, 2000].map(pauseAfter), [0, 1000, 2000, 4000, 60_000, 60_000]);
});
