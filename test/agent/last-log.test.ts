import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reportOf } from '../../agent/lifecycle.ts';
import { Supervisor } from '../../agent/supervisor.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { guestSpec } from '../support/samples.ts';

/** An instance that has just died. `read` plays its runtime's log, which goes with the instance. */
function died(read, record = {}) {
  const clock = new VirtualClock();
  let isRemoved = false;
  const driver = {
    runtime: 'qemu',
    exited: async () => 'crashed',
    remove: async () => (isRemoved = true),
    logs: (_id, _lines, isFinal) => read(isFinal, clock).then((log) => (isRemoved ? '' : log)),
  };
  const host = { driver, clock, commit: () => undefined, warn: assert.fail };
  const supervisor = new Supervisor({ id: 'a', stage: 'warm', spec: guestSpec(), ...record }, host);
  supervisor.start();
  const after = async (milliseconds) => {
    await clock.run(milliseconds);
    return [reportOf(supervisor.record).state, supervisor.record.stage, supervisor.record.reason];
  };
  return { supervisor, after };
}

const never = () => new Promise(() => undefined);

test('a failure does not wait for a slow log, but its clean-up does', async () => {
  const { supervisor, after } = died((_, clock) => new Promise((give) => clock.after(3000, () => give('boom\n'))));
  assert.deepEqual(await after(600), ['failed', 'cleaning', 'It crashed.']);
  assert.deepEqual(await after(4000), ['failed', 'failed', 'It crashed. Last output: boom']);
  assert.equal(await supervisor.logs(10), 'boom\n');
});

test('lines that come late replace the earlier output, with secrets hidden', async () => {
  const read = async (isFinal) => (isFinal ? 'booting\nbad key open-sesame\n' : 'booting\n');
  const { after } = died(read, { secrets: { key: btoa('open-sesame') } });
  assert.deepEqual(await after(100), ['failed', 'failed', 'It crashed. Last output: booting | bad key [secret]']);
});

test('a final read that never ends loses nothing, and the instance is still removed', async () => {
  const { after } = died(async (isFinal) => (isFinal ? never() : 'booting\n'));
  assert.deepEqual(await after(16_000), ['failed', 'failed', 'It crashed. Last output: booting']);
});

test('an instance that died while its agent was down has its output too', async () => {
  const { after } = died(async () => 'boom\n', { stage: 'cleaning', reason: 'It stopped.' });
  assert.deepEqual(await after(100), ['failed', 'failed', 'It stopped. Last output: boom']);
});

test('a removal does not wait for the log', async () => {
  const { supervisor, after } = died(never);
  await after(600);
  supervisor.dismiss();
  assert.equal((await after(100))[1], 'gone');
});
