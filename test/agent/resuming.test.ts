import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Supervisor } from '../../agent/supervisor.ts';
import { guestSpec } from '../support/samples.ts';
import { until } from '../support/until.ts';

/** A warm instance whose runtime, and whose answers to probes, are in the test's hands. */
async function warm(t, health = { path: '/' }) {
  const probes = [];
  const server = createServer((_request, response) => probes.push(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const calls = [];
  const [resume, exit] = [Promise.withResolvers(), Promise.withResolvers()];
  const noted = (name, result) => async () => calls.push(name) && result?.promise;
  const driver = {
    resume: noted('resume', resume),
    exited: noted('exited', exit),
    pause: noted('pause'),
    remove: noted('remove'),
    logs: async () => '',
  };
  const nothing = async () => {};
  const record = {
    id: 'a',
    address: '127.0.0.1',
    stage: 'warm',
    spec: guestSpec({ port: server.address().port, health }),
  };
  const supervisor = new Supervisor(record, {
    driver,
    lacks: () => undefined,
    admit: nothing,
    refusePaused: nothing,
    commit: nothing,
    warn: nothing,
  });
  supervisor.start();
  t.after(() => {
    supervisor.release();
    server.close().closeAllConnections();
  });
  const move = (stage) => supervisor.update({ ...supervisor.record, stage });
  const reaches = (stage) => until(`it is ${stage}`, () => supervisor.record.stage === stage);
  const probed = (count) => until('it is probed', () => probes[count - 1]);
  move('resuming');
  return { supervisor, calls, resume, exit, move, reaches, probed };
}

test('an answer makes it ready before the runtime reports back, and a pause waits for the runtime', async (t) => {
  const { calls, resume, move, reaches, probed } = await warm(t);
  (await probed(1)).end();
  await reaches('ready');
  move('pausing');
  await sleep(50);
  assert.deepEqual(calls, ['exited', 'resume']);
  resume.resolve();
  await reaches('warm');
  assert.deepEqual(calls, ['exited', 'resume', 'pause']);
});

test('a bad answer and the runtime’s word do not make it ready', async (t) => {
  const { supervisor, resume, probed } = await warm(t);
  (await probed(1)).writeHead(503).end();
  await sleep(50);
  resume.resolve();
  (await probed(2)).writeHead(503).end();
  await probed(3);
  assert.equal(supervisor.record.stage, 'probing');
});

test('an open port proves nothing until the runtime has resumed it', async (t) => {
  const { supervisor, resume, reaches } = await warm(t, 'tcp');
  await sleep(50);
  assert.equal(supervisor.record.stage, 'resuming');
  resume.resolve();
  await reaches('ready');
});

test('a resume that fails is a failure, with its cause', async (t) => {
  const { supervisor, resume, reaches, probed } = await warm(t);
  await probed(1);
  resume.reject(new Error('It is stuck.'));
  await reaches('failed');
  assert.equal(supervisor.record.reason, 'It is stuck.');
});

test('an exit between two waits is not lost', async (t) => {
  const { supervisor, resume, exit, reaches, probed } = await warm(t);
  await probed(1);
  exit.resolve('exited with code 3');
  await sleep(10);
  resume.resolve();
  await reaches('failed');
  assert.equal(supervisor.record.reason, 'It exited with code 3.');
});
