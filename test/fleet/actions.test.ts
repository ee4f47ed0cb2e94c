import assert from 'node:assert/strict';
import { test } from 'node:test';
import { linesOf } from '../../dashboards/panels/cycles/lines.ts';
import { CONTAINER, CRASHING_CONTAINER, virtualBench } from '../support/virtual-bench.ts';

const limits = (min, max = 9, more = {}) => ({ replicas: { min, max, ...more } });

/** A service on two hosts. `news` gives the distinct actions since it was last called, as text. */
async function running(t, changes, options = {}) {
  const world = await virtualBench(t, ['a', 'b'], options);
  const { lab, bench } = world;
  const timeline = (from) => bench.fleet.client.timeline('web', { from });
  let from = bench.fleet.clock.now();
  async function news(seconds = 20) {
    await lab.wait(seconds);
    const { actions, to } = await timeline(from);
    from = to;
    return [...new Set(actions.map(({ kind, cause }) => `${kind}: ${cause.replace(/web-\w+/g, 'ID')}`))];
  }
  await bench.apply(changes);
  return { ...world, news, timeline, first: await news() };
}

test('limits, a restart and a deletion', async (t) => {
  const { bench, news, first } = await running(t, limits(2));
  assert.deepEqual(first, ['start: Its minimum is 2.']);
  await bench.apply(limits(4));
  assert.deepEqual(await news(), ['start: The count rose from 2 to 4, its minimum.']);
  await bench.scale(5);
  assert.deepEqual(await news(), ['start: The count rose from 4 to 5.']);
  await bench.apply(limits(1, 3));
  assert.deepEqual(await news(), ['stop: The count fell from 5 to 3, its maximum.']);
  await bench.restart();
  assert.deepEqual(await news(), []);
  await bench.fleet.deleteService('web');
  assert.deepEqual(await news(), ['stop: The service was deleted.']);
});

test('a swap, a new release and a rollback', async (t) => {
  const builds = { blue: CONTAINER, green: { ...CONTAINER, env: { A: '1' } } };
  const { bench, news } = await running(t, { ...limits(2), builds, use: 'blue' });
  const both = (cause) => [`start: ${cause}`, `stop: ${cause}`];
  await bench.fleet.services.swap('web', 'green');
  assert.deepEqual(await news(), both('Revision 2 swaps blue for green.'));
  const release = (green) => bench.apply({ ...limits(2), builds: { green }, rollout: { stepTime: 30, retries: 0 } });
  await release({ ...CONTAINER, env: { A: '2' } });
  assert.deepEqual(await news(100), both('Revision 3 is a new release.'));
  await release(CRASHING_CONTAINER);
  assert.match((await news()).join('\n'), /^start: Revision 4 is a new release.\nfail: .*code 1/);
});

test('the instances of a release that is rolled back stop for that reason', async (t) => {
  const { bench, news } = await running(t, limits(2));
  await bench.apply({ ...limits(2), builds: { main: { ...CONTAINER, env: { A: '1' } } }, rollout: { stepTime: 99 } });
  await news();
  const entry = bench.fleet.service('web');
  bench.fleet.catalogue.putRollout(entry, { ...entry.rollout, state: 'rolled-back', share: 0 });
  assert.deepEqual(await news(), ['stop: Revision 2 was rolled back.']);
});

test('a drain, a lost host, its return and its removal', async (t) => {
  const { lab, bench, news } = await running(t, limits(2));
  await bench.fleet.client.drainHost('a');
  assert.deepEqual(await news(), ['start: The host a was drained.', 'stop: The host a was drained.']);
  await bench.fleet.client.drainHost('a', false);
  lab.network.poweredOff.add('b');
  assert.deepEqual(await news(), ['start: The host b became unreachable.']);
  lab.network.poweredOff.delete('b');
  assert.deepEqual(await news(60), ['stop: Its target is 2.']);
});

test('a replacement names the failure, even if it had to wait for the removal', async (t) => {
  for (const order of ['start-first', 'stop-first']) {
    const { a, news } = await running(t, { ...limits(2), rollout: { order } });
    a.runtime.kill(a.runtime.containers.get(a.ids()[0]));
    const expected = `start: ID failed.${order === 'stop-first' ? ' The start had to wait.' : ''}`;
    const [failure, ...rest] = (await news()).sort();
    assert.deepEqual([failure.split(':')[0], rest], ['fail', [expected]]);
  }
});

test('the warm pool, whose pause is no removal, and shares the line of its decision', async (t) => {
  const { bench, news, first, timeline } = await running(t, limits(1, 2, { warm: 1 }));
  assert.deepEqual(first, ['start: Its minimum is 1.', 'warm: The warm pool is to hold 1.']);
  await bench.scale(2);
  assert.deepEqual(await news(), ['resume: The count rose from 1 to 2.']);
  const { time, reason } = await bench.scale(1);
  assert.match(reason, /^A test asks\. Pauses 1 on \w into the warm pool\.$/);
  assert.deepEqual(await news(), ['pause: The count fell from 2 to 1.']);
  assert.deepEqual(
    linesOf(await timeline(time)).map((line) => line.reason),
    [reason],
  );
});

test('like actions within a second share a line, and one whose decision is out of range has its own', () => {
  const action = (time, kind, decision) => ({ time, kind, decision, id: `${time}`, host: 'a', cause: 'Why not.' });
  const actions = [
    action(1, 'start', 0),
    action(5, 'stop'),
    action(9, 'start'),
    action(2000, 'start'),
    action(3001, 'stop', 3000),
  ];
  const lines = linesOf({ actions, decisions: [{ time: 3000 }] });
  assert.deepEqual(
    lines.map(({ time, actions }) => [time, actions?.length]),
    [
      [1, 2],
      [5, 1],
      [2000, 1],
      [3000, undefined],
    ],
  );
});

test('an instance’s failure is never shown before its start', () => {
  const story = [
    ['a', 'start'],
    ['a', 'fail'],
    ['b', 'start'],
    ['b', 'fail'],
  ];
  const actions = story.map(([id, kind], time) => ({ id, kind, time, cause: kind === 'fail' ? 'It exited.' : id }));
  assert.deepEqual(
    linesOf({ actions, decisions: [] }).map(({ kind }) => kind),
    ['start', 'fail', 'start', 'fail'],
  );
});
