import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DesiredStateSender } from '../../fleet/hosts/sender.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { idleState } from '../support/idle-state.ts';
import { byHand } from '../support/pair.ts';
import { hostNamed } from '../support/samples.ts';

const LOST = new EdgetideError('unavailable', 'No answer.', '');
const REFUSED = new EdgetideError('conflict', 'No.', '');

/** A sender to the host `a`, whose agent answers with `answer()`. */
function open(t, delivery = {}, options = {}) {
  const idle = idleState(t, options);
  const sent = [];
  let wanted;
  idle.setHost(hostNamed('a'));
  const sender = new DesiredStateSender(
    idle.state,
    { client: () => ({}) },
    {
      wanted: () => wanted,
      async send(_client, message) {
        sent.push(message);
        return bench.answer();
      },
      failed: (_key, _message, error) => error.problem,
      ...delivery,
    },
  );
  const bench = {
    ...idle,
    sender,
    answer() {},
    want(message) {
      wanted = message;
      sender.update('a');
    },
    sentWithin: (milliseconds) => idle.clock.run(milliseconds).then(() => sent.splice(0)),
  };
  return bench;
}

test('a message is sent once, and again after a snapshot, since the agent may have lost it', async (t) => {
  const { want, sentWithin, reconnect } = open(t);
  for (const message of [undefined, 'one', 'one']) want(message);
  assert.deepEqual(await sentWithin(60_000), ['one']);
  want('one');
  assert.deepEqual(await sentWithin(0), []);
  reconnect(hostNamed('a'));
  want('one');
  assert.deepEqual(await sentWithin(0), ['one']);
});

test('only the newest message follows the one on its way, unless the agent can tell their order', async (t) => {
  for (const [isVersioned, atOnce, later] of [
    [false, ['one'], ['three']],
    [true, ['one', 'two', 'three'], []],
  ]) {
    const bench = open(t, { isVersioned });
    const answer = Promise.withResolvers();
    bench.answer = () => answer.promise;
    for (const message of ['one', 'two', 'three']) bench.want(message);
    assert.deepEqual(await bench.sentWithin(5000), atOnce);
    answer.resolve();
    assert.deepEqual(await bench.sentWithin(5000), later);
  }
});

test('a lost message is sent again after a second and a refused one later, and each says why meanwhile', async (t) => {
  const bench = open(t, { refusedMs: 60_000 });
  const { sender, sentWithin } = bench;
  bench.answer = () => Promise.reject(LOST);
  bench.want('one');
  assert.deepEqual([await sentWithin(999), sender.problem('a')], [['one'], 'No answer.']);
  bench.answer = () => Promise.reject(REFUSED);
  assert.deepEqual([await sentWithin(60_000), sender.problem('a')], [['one'], 'No.']);
  bench.answer = () => undefined;
  assert.deepEqual([await sentWithin(600_000), sender.problem('a')], [['one'], undefined]);
});

test('a retry sends what is wanted by then, or nothing', async (t) => {
  const bench = open(t);
  bench.answer = () => Promise.reject(LOST);
  bench.want('one');
  await bench.sentWithin(500);
  bench.want('two');
  assert.deepEqual(await bench.sentWithin(1000), ['two', 'two']);
  bench.want(undefined);
  assert.deepEqual([await bench.sentWithin(60_000), bench.sender.problem('a')], [[], undefined]);
});

test('an unchanged message is repeated where that is asked for, and its answer may name a problem', async (t) => {
  const bench = open(t, { repeatMs: 30_000 });
  bench.answer = () => 'Port 53 is taken.';
  bench.want('one');
  assert.deepEqual([await bench.sentWithin(60_000), bench.sender.problem('a')], [Array(3).fill('one'), bench.answer()]);
});

test('nothing is sent or retried to a host that is not up, by a standby, or after the fleet has closed', async (t) => {
  for (const stop of [
    ({ setHost }) => setHost(hostNamed('a', { state: 'connecting' })),
    (_bench, election) => election.set({ epoch: undefined }),
    ({ state }) => state.clock.stop(),
  ]) {
    const election = Object.assign(byHand('one'), { epoch: 1 });
    const bench = open(t, {}, { election });
    bench.answer = () => Promise.reject(LOST);
    bench.want('one');
    await bench.sentWithin(0);
    stop(bench, election);
    bench.want('two');
    assert.deepEqual(await bench.sentWithin(5000), []);
  }
});
