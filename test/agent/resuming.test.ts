import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Supervisor } from '../../agent/supervisor.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { guestSpec } from '../support/samples.ts';

/** A warm instance that is being resumed. The test plays its runtime, and answers its probes. */
async function resuming(health = { path: '/' }, admit = undefined) {
  const clock = new VirtualClock();
  const calls = [];
  const probes = [];
  const stages = [];
  const [resume, exit] = [Promise.withResolvers(), Promise.withResolvers()];
  const noted = (name, result) => async () => calls.push(name) && result?.promise;
  const driver = {
    runtime: 'docker',
    resume: noted('resume', resume),
    exited: noted('exited', exit),
    pause: noted('pause'),
    remove: noted('remove'),
    logs: async () => '',
  };
  const probe = (_target, _signal, onConnect = () => undefined) => {
    queueMicrotask(onConnect);
    return new Promise((pass, fail) => probes.push({ pass, fail: () => fail(new Error('/ answered 503')) }));
  };
  const nothing = () => undefined;
  const host = { driver, clock, probe, zone: nothing, waitsFor: nothing, admit, refusePaused: nothing };
  const record = { id: 'a', address: '10.0.0.2', stage: 'warm', spec: guestSpec({ health }) };
  const supervisor = new Supervisor(record, { ...host, commit: (next) => stages.push(next.stage), warn: assert.fail });
  supervisor.start();
  const move = (stage) => supervisor.update({ ...supervisor.record, stage });
  /** The stage once all that can happen without the test has happened. */
  const stage = () => clock.run(200).then(() => supervisor.record.stage);
  move('resuming');
  assert.equal(await stage(), 'resuming');
  return { supervisor, calls, probes, stages, resume, exit, move, stage };
}

test('an answer makes it ready before the runtime reports back, and a pause waits for the runtime', async () => {
  const { calls, probes, stages, resume, move, stage } = await resuming();
  probes[0].pass();
  assert.deepEqual([await stage(), probes.length], ['ready', 1]);
  assert.deepEqual(stages, ['resuming', 'ready']);
  move('pausing');
  assert.deepEqual([await stage(), calls], ['pausing', ['exited', 'resume']]);
  resume.resolve();
  assert.deepEqual([await stage(), calls], ['warm', ['exited', 'resume', 'pause']]);
});

test('behind a proxy, one that has answered is ready only once it is admitted, and is not probed again', async () => {
  const admission = Promise.withResolvers();
  const { probes, stage } = await resuming(undefined, () => admission.promise);
  probes[0].pass();
  assert.equal(await stage(), 'probing');
  admission.resolve();
  assert.deepEqual([await stage(), probes.length], ['ready', 1]);
});

test('a bad answer and the runtime’s word do not make it ready', async () => {
  const { probes, resume, stage } = await resuming();
  probes[0].fail();
  assert.equal(await stage(), 'resuming');
  resume.resolve();
  assert.equal(await stage(), 'probing');
  probes[1].fail();
  assert.equal(await stage(), 'probing');
  probes[2].pass();
  assert.equal(await stage(), 'ready');
});

test('an open port is not tried until the runtime has resumed it', async () => {
  const { probes, resume, stage } = await resuming('tcp');
  assert.equal(probes.length, 0);
  resume.resolve();
  assert.equal(await stage(), 'probing');
  probes[0].pass();
  assert.equal(await stage(), 'ready');
});

test('a resume that fails is a failure, with its cause', async () => {
  const { supervisor, resume, stage } = await resuming();
  resume.reject(new Error('It is stuck.'));
  assert.deepEqual([await stage(), supervisor.record.reason], ['failed', 'It is stuck.']);
});

test('an exit between two waits is not lost', async () => {
  const { supervisor, resume, exit, stage } = await resuming();
  exit.resolve('exited with code 3');
  assert.equal(await stage(), 'resuming');
  resume.resolve();
  assert.deepEqual([await stage(), supervisor.record.reason], ['failed', 'It exited with code 3.']);
});
