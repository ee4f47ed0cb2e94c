import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FAULTS } from './faults.ts';
import { simulate } from './simulate.ts';

const USUAL_SEEDS = 200;
const LINES_SHOWN = 150;

/** SEEDS is one seed, or a range such as 1-10000. */
function seedsIn(text: string): number[] {
  assert.match(text, /^\d+(-\d+)?$/, 'SEEDS must be a number, or a range such as 1-10000');
  const [first, last = first] = text.split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, at) => first + at);
}

/** What the seeds must have met between them, or an invariant could hold for want of a case. */
const PREMISES = [
  ...Object.keys(FAULTS),
  ...['loss', 'repeat', 'delay', 'reset'].map((mishap) => `message ${mishap}`),
  ...['an agent', 'an orchestrator'].map((whose) => `write refused by ${whose}’s disk`),
  ...['apply', 'swap', 'deleteService', 'setSecret', 'scale', 'hold', 'resume'].map((name) => `command ${name}`),
  ...['drainHost', 'removeHost', 'moveHost', 'deleteSite', 'moveService'].map((name) => `command ${name}`),
  ...['change of leader', 'bad release', 'rollout done', 'rollout rolled-back', 'burst', 'wake'],
  ...['removal judged', 'removal judged in a rollout', 'drain judged', 'last resort named'],
  ...['writer replaced', 'volume copied', 'address used again', 'bar judged'],
  ...['start', 'warm', 'resume', 'pause', 'stop', 'fail'].map((kind) => `line for ${kind}`),
];

const seeds = seedsIn(process.env.SEEDS ?? `1-${USUAL_SEEDS}`);

test(`the whole system keeps its invariants and comes to rest, in ${seeds.length} seeded runs`, async (t) => {
  const totals = {};
  const failures = [];
  for (const seed of seeds) {
    const { lines, counts, violation } = await simulate(seed);
    for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
    if (violation) failures.push(`Seed ${seed} breaks "${violation.invariant}": ${violation.text}`);
    if (seeds.length === 1) console.log(lines.join('\n'));
    else if (violation)
      console.log([failures.at(-1), ...(failures.length === 1 ? lines.slice(-LINES_SHOWN) : [])].join('\n'));
  }
  t.diagnostic(JSON.stringify(totals));
  const remedy = 'For the whole trace of one, run `SEEDS=N node test/simulation/simulation.test.ts`.';
  assert.ok(failures.length === 0, [...failures, remedy].join('\n'));
  assert.equal(totals['at rest'], seeds.length);
  const missed = seeds.length < USUAL_SEEDS ? [] : PREMISES.filter((premise) => !totals[premise]);
  assert.deepEqual(missed, [], 'No seed met these.');
});

test('a seed gives the same trace every time, and another seed another', async () => {
  const traces = new Set();
  // It goes on until a run has changed its leader, which takes the most code.
  for (let seed = 1, changes = 0; seed <= 3 || changes === 0; seed++) {
    const { lines, counts } = await simulate(seed);
    assert.deepEqual((await simulate(seed)).lines, lines);
    assert.equal(traces.add(lines.join()).size, seed);
    changes += counts['change of leader'] ?? 0;
  }
});
