import assert from 'node:assert/strict';
import { test } from 'node:test';
import { findingsOf, whatGaveWay } from './fleet-size/limit.ts';

const size = { services: 100, hosts: 20, each: 5 };
const good = { ms: 3000, decisions: 100, commands: 5, instances: 450, residentMegabytes: 4000, droppedLinks: 0 };
const broken = (...changes) =>
  whatGaveWay({ size, rounds: changes.map((change) => ({ ...good, ...change })) }).join('; ');

test('a size holds up to each bound, and through one slow round in three', () => {
  assert.equal(broken({}, {}, { ms: 3001 }), '');
});

test('each criterion that breaks is named', () => {
  assert.match(broken({}, { ms: 3001 }, { ms: 5, decisions: 99 }), /^2 of 3 rounds had not decided[^;]*3000 ms$/);
  assert.match(broken({ instances: 449 }, { commands: 4 }), /^2 of 2 rounds [^;]*lacked instances or commands$/);
  assert.match(broken({}, { ms: 3001 }, { instances: 449 }), /^2 of 3 rounds were late, or lacked/);
  assert.equal(
    broken({}, { residentMegabytes: 4001 }, { droppedLinks: 2 }),
    'links to agents dropped 2 times; resident memory reached 4001 MB',
  );
});

test('99 queries in 100 must be answered', () => {
  const asked = { size: { ...size, queries: 1000 }, rounds: [good] };
  assert.deepEqual(whatGaveWay({ ...asked, answered: 990 }), []);
  assert.deepEqual(whatGaveWay({ ...asked, answered: 989.9 }), ['only 989 queries a second were answered']);
});

test('the findings claim no limit that was not reached, or that may be the simulated agents’ or the machine’s', () => {
  const usage = { busiestThread: { running: 0.4, waiting: 0.2 }, agentsBusy: 0.5 };
  const held = { size, rounds: [good], gaveWay: [], usage };
  const next = { size: { ...size, hosts: 40 }, rounds: [], gaveWay: ['no answer'], usage };
  const shares = 'busiest thread ran 40% and waited 20%, simulated agents 50% busy';
  assert.deepEqual(findingsOf([held, next]), [
    `Holds: 100 services of 5 on 20 hosts (450 instances, 4000 MB, ${shares}).`,
    `Gives way: 100 services of 5 on 40 hosts (${shares}): no answer.`,
  ]);
  assert.match(findingsOf([held])[1], /^Nothing gave way/);
  const doubt = (change) => findingsOf([held, { ...next, usage: { ...usage, ...change } }])[2];
  assert.match(doubt({ agentsBusy: 0.51 }), /may be their limit/);
  assert.match(doubt({ busiestThread: { running: 0.1, waiting: 0.21 } }), /may be the machine’s limit/);
  assert.deepEqual(findingsOf([{ ...next, usage: undefined }]), [
    'No size held.',
    'Gives way: 100 services of 5 on 40 hosts: no answer.',
  ]);
});
