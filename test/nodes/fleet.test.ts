import assert from 'node:assert/strict';
import { test } from 'node:test';
import helper from 'node-red-node-test-helper';
import { fleets } from '../../fleet/registry.ts';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { openFleet } from '../support/fleet.ts';
import { byHand, peerNamed } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { NO_DNS, runFlow, shipped } from './flow.ts';

test('the flow of an orchestrator that does not lead says why, and does nothing that the leader’s does', async (t) => {
  const election = byHand('two');
  election.epoch = 1;
  const dataDir = scratchDir();
  const fleet = openFleet(dataDir, { election });
  fleets().take(dataDir, 'test', () => fleet.facade);
  await fleet.apply(guestService());
  const extra = [
    { id: 'watch', type: 'edgetide-monitor', wires: [[], ['events']] },
    { id: 'trial', type: 'edgetide-experiment', wires: [] },
  ];
  const run = await runFlow(t, shipped('paper-ema', { extra }), { dataDir });
  const allShow = (text) =>
    until(`all show ${text}`, () =>
      ['balancer', 'predictor', 'optimizer', 'operator', 'watch'].every((id) => run.status(id).text === text),
    );

  election.set({ leader: peerNamed('one') });
  await allShow('standby, one leads');
  fleet.state.adopt([{ kind: 'services', key: 'web', value: { service: guestService(), revision: 9 } }]);
  run.send('operator', { topic: 'web', payload: 5 });
  run.send('trial', {});
  assert.match((await until('the experiment is refused', () => run.errors[0])).error.message, /standby. Ask one/);

  election.set({ problem: 'etcd has lost its quorum.' });
  await allShow('Scaling has stopped. etcd has lost its quorum.');
  election.set({ epoch: 2 });
  run.send('operator', { topic: 'web', payload: 2 });
  // Problems are announced on a timer, so they may come anywhere.
  const events = () => run.events.filter(({ topic }) => topic !== 'problem');
  await until('it decides', () => run.applied.length > 0 && events().at(-1).topic === 'decision');
  assert.deepEqual(
    run.applied.map(({ payload }) => payload),
    [2],
  );
  assert.deepEqual(
    events().map(({ topic, payload }) => payload.role ?? topic),
    ['standby', 'stalled', 'leader', 'decision'],
  );
  assert.equal(run.status('predictor').text, 'waiting for demand');
});

test('a sample node waits for the lead, and ends its agents when another has it', async (t) => {
  const election = byHand('two');
  const dataDir = scratchDir();
  const fleet = openFleet(dataDir, { election });
  fleets().take(dataDir, 'test', () => fleet.facade);
  const extra = [{ id: 'sample', type: 'edgetide-sample', port: sparePort(), load: false, wires: [] }];
  const run = await runFlow(t, shipped('paper-ema', { extra }), { dataDir });
  election.set({ epoch: 1 });
  await until('the sample answers', () => run.status('sample').fill === 'green', 90_000);
  election.set({ leader: peerNamed('one') });
  await until('its agents have ended', () => fleet.hosts.areAllOutOfReach);
  assert.deepEqual([run.status('sample').text, run.errors], ['standby, one leads', []]);
});

/** A loop with its fleet node, and then those that imports have brought. */
function withFleets(own, ...others) {
  const imported = others.map((form, index) => ({ id: `imported-${index}`, type: 'edgetide-fleet', ...form }));
  return [...shipped('loop', { ...NO_DNS, fleet: { interval: own } }), ...imported];
}

const warnings = () =>
  new Set(
    helper.log().args.flatMap(([{ type, msg }]) => (type === 'edgetide-fleet' && /interval/.test(msg) ? msg : [])),
  );

for (const [rule, own, other, expected, warned] of [
  ['a blank does not undo the interval before it', 7, { interval: '' }, 7],
  ['a blank takes the interval after it', '', { interval: 7 }, 7],
  ['all blank is the default', '', { interval: ' ' }, DEFAULT_INTERVAL],
  ['the same interval twice is no conflict', 7, { interval: '7' }, 7],
  ['a disabled node has no say', '', { interval: 7, d: true }, DEFAULT_INTERVAL],
  ['of two, the first holds', 7, { interval: 9 }, 7, 'Fleet nodes set intervals of 7 and 9 s. The first holds.'],
]) {
  test(`fleet nodes share one interval: ${rule}`, async (t) => {
    const run = await runFlow(t, withFleets(own, other));
    assert.equal(run.fleet().interval, expected);
    assert.deepEqual(warnings(), new Set(warned && [warned]));
  });
}

test('deleting the node that set the interval gives the default back', async (t) => {
  const run = await runFlow(t, withFleets('', { interval: 7 }));
  await run.redeploy(withFleets(''));
  assert.equal(run.fleet().interval, DEFAULT_INTERVAL);
});
