import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { requestText } from '../../lib/support/http-request.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { play } from './client/play.ts';
import { racePage } from './race/chart.ts';
import { comparisonsOf } from './race/comparisons.ts';
import { metricsAnswer } from './race/custom-metrics.ts';
import { PROGRAM } from './race/image.ts';
import { containerdEvent, dockerEvent, lifetimesOf } from './race/lifetimes.ts';
import { podTimes, sightingOf } from './race/pods.ts';
import { raceWorkload } from './race/replay.ts';
import { scoreOf } from './race/score.ts';
import { judge } from './runner/verdict.ts';

const range = { from: 10_000, to: 20_000 };
const laneOf = (name, waits, lifetimes) => {
  return { name, visits: waits.map((waitMs) => ({ waitMs, lagMs: 0 })), lifetimes, startMs: 200, stopMs: 50 };
};
const lanes = [
  laneOf(
    'us',
    [0, 0, 1000, 1001],
    [{ from: 0 }, { from: 0, to: 5000 }, { from: 12_000, to: 13_000 }, { from: 21_000 }],
  ),
  laneOf('<them>', [0, 2000, 3000, 4000], [{ from: 0 }, { from: 15_000, to: 90_000 }]),
];

async function startProgram(t) {
  const port = sparePort();
  const child = spawn('perl', [PROGRAM, '127.0.0.1', port], { stdio: 'inherit' });
  t.after(() => child.kill('SIGKILL'));
  const url = `http://127.0.0.1:${port}`;
  const probe = async () => (await requestText(new URL(url))).text;
  await until('the program answers', () => probe().catch(() => false));
  const send = async (work) =>
    (await play({ urls: [url], name: 'race', at: Date.now(), times: work.map(() => 0), work }))[0];
  return { child, probe, send };
}

test('the program works on one request at a time, and the player learns how long each waited', async (t) => {
  const { send } = await startProgram(t);
  const visits = await send([100, 100, 100]);
  assert.deepEqual(
    visits.flatMap(({ failure }) => failure ?? []),
    [],
  );
  const [first, second, third] = visits.map(({ waitMs }) => waitMs);
  assert.ok(second - first > 99 && third - second > 99, `They waited ${[first, second, third]} ms.`);
});

test('the program answers a probe behind a backlog, and a request that is cut off is late', async (t) => {
  const { child, probe, send } = await startProgram(t);
  const visits = send([60_000, 60_000]);
  await sleep(50);
  assert.equal(await probe(), 'ok');
  child.kill('SIGKILL');
  assert.equal(scoreOf({ visits: await visits, lifetimes: [] }, range).late, 1);
});

test('the program finishes its requests after SIGTERM, and then ends', async (t) => {
  const { child, probe, send } = await startProgram(t);
  const [visits, exit] = [send([200, 10]), once(child, 'exit')];
  await probe();
  child.kill('SIGTERM');
  assert.deepEqual(
    (await visits).map(({ failure }) => failure),
    [undefined, undefined],
  );
  assert.deepEqual(await exit, [0, null]);
});

test('an instance of Docker’s lives from its making to its first end, and a spare network is none', () => {
  const line = (Action, ID, ms, label = 'io.edgetide.instance') =>
    JSON.stringify({ Action, Actor: { ID, Attributes: { [label]: 'x' } }, timeNano: ms * 1e6 });
  const lines = [
    ...[line('create', 'spare', 1, 'io.edgetide.holder'), line('create', 'a', 2), line('start', 'a', 3)],
    ...[line('create', 'unstarted', 4), line('destroy', 'unstarted', 5), line('create', 'b', 6), line('pause', 'b', 7)],
    ...[line('kill', 'a', 8), line('die', 'a', 9), line('destroy', 'a', 10)],
  ];
  assert.deepEqual(lifetimesOf(lines.map(dockerEvent)), [
    { id: 'a', from: 2, to: 9 },
    { id: 'unstarted', from: 4, to: 5 },
    { id: 'b', from: 6 },
  ]);
});

test('of containerd’s containers, only those of the image are instances', () => {
  const lines = [
    '1970-01-01 00:00:01.5 +0000 UTC k8s.io /containers/create {"id":"p","image":"pause:1"}',
    '1970-01-01 00:00:02.123456789 +0000 UTC k8s.io /containers/create {"id":"a","image":"work:1"}',
    '1970-01-01 00:00:03 +0000 UTC k8s.io /tasks/start {"container_id":"a"}',
    '1970-01-01 00:00:04 +0000 UTC k8s.io /tasks/exit {"container_id":"a","id":"a"}',
    '1970-01-01 00:00:05 +0000 UTC k8s.io /tasks/exit {"container_id":"p","id":"p"}',
  ];
  assert.deepEqual(lifetimesOf(lines.map((line) => containerdEvent(line, 'work:1'))), [
    { id: 'a', from: 2123, to: 4000 },
  ]);
});

test('a Pod is ready until its deletion begins, and its start and stop are timed', () => {
  const running = {
    podIP: '192.0.2.1',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: [{ containerID: 'containerd://a' }],
  };
  const see = (time, type, status, deletionTimestamp) =>
    sightingOf({ type, object: { metadata: { name: 'web-1', deletionTimestamp }, status } }, time);
  const sightings = [
    ...[see(0, 'ADDED', {}), see(900, 'MODIFIED', running)],
    ...[see(5000, 'MODIFIED', running, 'soon'), see(6000, 'DELETED', running, 'soon')],
  ];
  assert.deepEqual(
    sightings.map(({ stage }) => stage),
    ['starting', 'ready', 'ending', 'gone'],
  );
  assert.deepEqual(podTimes(sightings, [{ id: 'a', from: 500, to: 5040 }]), { startMs: 900, stopMs: 40 });
  assert.deepEqual(podTimes(sightings.slice(0, 2), [{ id: 'a', from: 500 }]), { startMs: 900, stopMs: 0 });
});

test('the ready Pods share the requests in flight', () => {
  const path = '/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/%2A/requests_in_flight';
  const { items } = metricsAnswer(path, ['a', 'b'], 5, 0);
  assert.deepEqual(
    items.map(({ describedObject, value }) => `${describedObject.name} ${value}`),
    ['a 2500m', 'b 2500m'],
  );
  assert.equal(metricsAnswer('/apis', ['a'], 5, 0), undefined);
});

test('a request is late after a second, and instances count only while the trace lasts', () => {
  assert.deepEqual(scoreOf(lanes[0], range), { late: 0.25, p99Ms: 1001, instanceMs: 11_000, starts: 1 });
});

test('each target is judged by itself', () => {
  const replays = [12_100, 12_000].map((instanceMs) => ({ instanceMs, starts: 1, waits: Float64Array.of(0) }));
  const checks = comparisonsOf(lanes, replays, range).flatMap((comparison) => judge(comparison).checks);
  assert.deepEqual(
    checks.map(({ figure, met }) => `${figure.toFixed(2)} ${met}`),
    ['0.33 false', '0.73 true', '10.00 true', '20.00 false'],
  );
});

test('the chart has load, instances and waits, and keeps names as text', () => {
  const requests = { times: Float64Array.of(0, 1000, 1500, 9999), work: Float64Array.of(100, 200, 300, 400) };
  const page = racePage(requests, lanes, range);
  assert.equal(page.match(/<figure>/g).length, 3);
  assert.doesNotMatch(page, /NaN|undefined|<them>/);
});

test('the beginning of a trace has the work that it has in the whole', async () => {
  const RACE_TRACE = join(scratchDir(), 'requests.csv');
  const rows = Array.from(
    { length: 200 },
    (_, at) => `${new Date(1.7e12 + 501 * at + ((at * at * 7919) % 487)).toISOString()},100,${1 + (at % 7) * at}`,
  );
  writeFileSync(RACE_TRACE, ['TIMESTAMP,ContextTokens,GeneratedTokens', ...rows].join('\n'));
  const [whole, part] = [await raceWorkload({ RACE_TRACE }), await raceWorkload({ RACE_TRACE, RACE_SECONDS: '5' })];
  assert.deepEqual([whole.times.length, part.times.length], [200, 10]);
  assert.deepEqual([...part.work], [...whole.work.subarray(0, 10)]);
  await assert.rejects(raceWorkload({ RACE_TRACE, RACE_SECONDS: '5m' }), /RACE_SECONDS is 5m\. Give a number/);
  await assert.rejects(raceWorkload({}), /Set RACE_TRACE/);
});
