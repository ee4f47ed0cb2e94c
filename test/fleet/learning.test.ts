import assert from 'node:assert/strict';
import { test } from 'node:test';
import { serviceFindings } from '../../fleet/api/problems/findings.ts';
import { demandOf } from '../../fleet/demand/counts.ts';
import { learnedText } from '../../lib/model/status-text.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { place } from '../../lib/optimizer/placement.ts';
import { CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

const LEARNER = { port: 80, capacity: undefined };
const WORK_MS = 50;

/**
 * A fleet whose hosts pass for forwarded ones. Each instance of a host holds the host's `held` requests, and works on
 * one at a time.
 */
async function learningBench(t, names = ['a'], changes = {}) {
  const { lab, bench, ...hosts } = await virtualBench(t, names);
  for (const host of Object.values(hosts)) {
    Object.assign(host, { held: 0, queued: 0 });
    host.rewrite = (event) => {
      if (event.type === 'snapshot') return { ...event, host: { ...event.host, advertise: '192.0.2.1' } };
      if (event.type !== 'connections') return event;
      const { held, queued, unaccepted, isRouted, isUncounted } = host;
      const answered = held > 0 ? Math.round(event.spanMs / WORK_MS) : 0;
      const more = { busy: held, answered, servedMs: isRouted ? undefined : answered * held * WORK_MS };
      const counts = isUncounted ? null : { opened: answered, open: held, unaccepted, ...more };
      const instances = Object.fromEntries(Object.keys(event.instances).map((id) => [id, counts]));
      return { ...event, instances, ...(queued > 0 && { queued: { web: queued } }) };
    };
  }
  await bench.restart();
  await bench.allUp();
  await bench.apply({ ...LEARNER, ...changes });
  await bench.settled(changes.replicas?.min ?? 1);
  const loads = [];
  bench.fleet.subscribe((event) => event.type === 'load' && loads.push(event));
  async function learn() {
    for (const held of [1, 6]) {
      for (const host of Object.values(hosts)) host.held = held;
      await lab.wait(8);
    }
    for (const host of Object.values(hosts)) host.held = 1;
    await lab.wait(2);
  }
  const rationCalls = (host) => host.calls.filter((name) => name === 'setRations').length;
  return { lab, bench, ...hosts, loads, learn, rationCalls };
}

test('a response time and a build’s capacity are refused where they would mean nothing', () => {
  assert.throws(() => containerService({ responseTime: 1 }), /responseTime cannot be kept .* remove one of the two/);
  const builds = { main: { ...CONTAINER, capacity: 5 } };
  assert.throws(() => containerService({ ...LEARNER, builds }), /main\.capacity needs a capacity of the service too/);
});

test('lookups that no connection follows are no demand, and a partial count is a gap', () => {
  const evidence = { lookups: 5000, connections: { count: 7 }, capacity: undefined, instances: 1 };
  assert.equal(demandOf('larger', evidence), 7);
  assert.equal(demandOf('larger', { ...evidence, connections: { count: 7, unheard: true } }), null);
});

test('an idle service is never read, and a busy one once for each round of its hosts', async (t) => {
  const { lab, a, b, loads } = await learningBench(t, ['a', 'b'], { replicas: { min: 2 } });
  await lab.wait(10);
  assert.equal(loads.length, 0);
  [a.held, b.held] = [1, 1];
  await lab.wait(20);
  assert.ok(loads.length >= 19 && loads.length <= 22, `${loads.length} readings`);
  [a.held, b.held] = [0, 0];
  await lab.wait(3);
  loads.length = 0;
  await lab.wait(10);
  assert.equal(loads.length, 0);
});

test('it learns an instance’s rate, and claims none before', async (t) => {
  const { bench, learn } = await learningBench(t);
  assert.equal(bench.fleet.scaling.input('web').service.capacity, undefined);
  assert.match(learnedText(bench.status().learned, 'requests'), /^Learning: no instance/);
  await learn();
  const { learned, advice } = bench.status();
  assert.match(learnedText(learned, 'requests'), /^Learned: an instance serves about (1[7-9]|2[01]) requests a second/);
  assert.match(bench.fleet.scaling.input('web').service.capacity, /^(1[5-9]|2[0-5])\/s$/);
  assert.equal(advice, undefined);
});

test('what was learned outlasts a change that restarts nothing, and not a release', async (t) => {
  const { lab, bench, a, learn } = await learningBench(t);
  await learn();
  a.held = 0;
  await bench.apply({ ...LEARNER, responseTime: 0.3 });
  assert.ok(bench.status().learned.rate);
  assert.equal(bench.fleet.scaling.input('web').following.terms.responseMs, 300);
  await bench.apply({ ...LEARNER, env: { VERSION: '2' }, rollout: { stepTime: 1 } });
  assert.ok(bench.status().learned.rate);
  await lab.until('the rollout is done', () => bench.status().rollout.state === 'done');
  assert.equal(bench.status().learned.rate, undefined);
});

for (const [from, to] of [
  [undefined, '500/s'],
  ['500/s', undefined],
]) {
  test(`a release from capacity ${from} to ${to} keeps its count ready throughout`, async (t) => {
    const { lab, bench } = await learningBench(t, ['a'], { capacity: from });
    await bench.scale(4);
    await bench.settled(4);
    const counts = [];
    bench.fleet.events.on('instance', () => counts.push([bench.ready().length, bench.status().desired]));
    await bench.apply({ ...LEARNER, capacity: to, env: { VERSION: '2' }, rollout: { stepTime: 1 } });
    await lab.until('the rollout is done', () => bench.status().rollout.state === 'done');
    await bench.settled(4);
    assert.ok(
      counts.every(([ready, desired]) => ready >= 4 && desired === 4),
      JSON.stringify(counts),
    );
  });
}

test('rations are renewed every 10 s, and withdrawn while the count is held', async (t) => {
  const { lab, bench, a, loads, learn, rationCalls } = await learningBench(t);
  await lab.wait(15);
  assert.equal(rationCalls(a), 0);
  await learn();
  const sent = rationCalls(a);
  assert.ok(sent > 0);
  await lab.wait(30);
  assert.equal(rationCalls(a), sent + 3);

  await bench.fleet.scaling.hold('web', { kind: 'paused' });
  loads.length = 0;
  await lab.wait(30);
  assert.deepEqual([rationCalls(a), loads.length], [sent + 4, 0]);
  await bench.fleet.scaling.resume('web');
  await lab.wait(0.1);
  assert.equal(rationCalls(a), sent + 5);
});

test('the count holds while a host cannot count, and a problem says why', async (t) => {
  const { lab, bench, a, loads } = await learningBench(t);
  await bench.scale(3);
  a.isUncounted = true;
  await lab.wait(3);
  loads.length = 0;
  await lab.wait(15);
  const { decision } = decide(undefined, { payload: 0 }, bench.fleet.scaling.input('web'), {}, 0);
  assert.deepEqual([decision.after, loads.length], [3, 0]);
  assert.match(bench.fleet.modules.problems.list().find(({ kind }) => kind === 'uncounted').text, /a cannot count/);
});

test('connections that wait to be accepted call for another instance, though no request is timed', async (t) => {
  const { lab, bench, a } = await learningBench(t);
  Object.assign(a, { isRouted: true, held: 40, unaccepted: 39 });
  await lab.wait(5);
  assert.ok(decide(undefined, { isLoad: true }, bench.fleet.scaling.input('web'), {}, 0).decision.after > 1);
});

test('a problem says when more instances did not help', () => {
  const [{ kind, text }] = serviceFindings({ name: 'web', desired: 0, instances: [], ceiling: 3 });
  assert.equal(kind, 'stalled');
  assert.match(text, /More than 3 instances answered no more requests.* such as a database/);
});

test('outside demand is refused for want of a capacity', async (t) => {
  const { bench } = await learningBench(t);
  const report = bench.fleet.facade.reportDemand('node', 'web');
  assert.throws(() => report(5, false, 60), /Outside demand needs a capacity, and web has none/);
  assert.notEqual(bench.status().unit, 'outside');
});

test('new instances go to the host with a queue, before a warm one elsewhere, and the reason says so', async (t) => {
  const { lab, bench, b, learn } = await learningBench(t, ['a', 'b'], { replicas: { min: 2, warm: 2 } });
  await learn();
  b.queued = 30;
  await lab.wait(2);
  const { reason } = await bench.scale(5);
  assert.match(reason, /Requests queue on b\. Takes back 1 warm or draining\. Adds 2 on b\./);
  await lab.until('they are ready', () => bench.ready().length === 5);
  assert.match((await bench.scale(4)).reason, /1 on a/);
});

test('hosts get new instances in proportion to their queues, as far as they have room', () => {
  const host = (name, queued, more = {}) => ({
    name,
    queued,
    total: 1,
    own: 1,
    spare: 0,
    room: 50,
    limit: '',
    ...more,
  });
  const added = (hosts) => place({ count: 11 }, hosts).add.sort().join('');
  assert.equal(added([host('a', 0), host('b', 60), host('c', 20)]), 'bbbbbbcc');
  assert.equal(added([host('a', 0), host('b', 60, { room: 2 }), host('c', 0)]), 'aaabbccc');
});
