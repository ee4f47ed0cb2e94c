import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fullDiskProblem } from '../../agent/disk.ts';
import { fleetFindings, serviceFindings, upkeepFindings } from '../../fleet/api/problems/findings.ts';
import { ForecastFaults } from '../../fleet/api/problems/forecast-faults.ts';
import { withLeaders } from '../../fleet/api/problems/standby.ts';
import { listed, track } from '../../fleet/api/problems/track.ts';
import { seriesIn } from '../support/metrics.ts';
import { BUILD, containerService, simulatedPeer, startVirtualPair } from './virtual-pair.ts';

const kindsOf = (findings) => [...findings].map(({ kind, severity }) => `${kind} ${severity}`);
const web = (states, more) =>
  serviceFindings({ name: 'web', desired: 2, instances: states.map((state) => ({ state, host: 'a' })), ...more });

test('a service’s instances make one problem, of the kind that fits', () => {
  for (const [states, more, expected] of [
    [['ready', 'ready'], {}, []],
    [[], { desired: 0 }, []],
    [['ready', 'ready', 'unknown'], {}, []],
    [['ready', 'ready', 'unready'], {}, ['service-degraded warning']],
    [['ready'], { obstacle: 'No host has room.' }, ['service-short warning']],
    [['failed', 'starting'], {}, ['service-down danger']],
    [['unknown'], {}, ['service-down danger']],
    [['draining'], { obstacle: 'It waits for room.' }, ['service-starting warning']],
    [['ready', 'ready'], { stale: true, outgrown: true }, ['outgrown warning', 'stale warning']],
  ]) {
    assert.deepEqual(kindsOf(web(states, more)), expected, states.join());
  }
});

test('a start is listed once it is slow, from when it began, and stays listed until it is over', () => {
  let tracking = new Map();
  const at = (seconds, states) => {
    tracking = track(tracking, web(states), 5000 + seconds * 1000, seconds * 1000);
    return listed(tracking).map(({ text, since }) => `${since} ${text}`);
  };
  assert.deepEqual([at(0, ['starting']), at(9, ['starting'])], [[], []]);
  assert.deepEqual(at(10, ['starting']), ['5000 web: 0 of 2 ready. It is waiting for instances to start.']);
  assert.equal(at(11, ['ready', 'starting']).length, 1);
  assert.deepEqual([at(12, ['ready', 'ready']), at(60, ['starting'])], [[], []]);
});

test('no host up is a danger, and a full disk has its own kind', () => {
  const of = (...hosts) => kindsOf(fleetFindings({ hasNameServer: true, followers: [], hosts }));
  assert.deepEqual([of(), of({ state: 'connecting' })], [['no-host danger'], ['no-host danger']]);
  assert.deepEqual(of({ state: 'connecting' }, { state: 'unreachable' }), ['host-lost danger']);
  assert.deepEqual(of({ state: 'up', problem: fullDiskProblem('/data') }, { state: 'unreachable' }), [
    'disk-full warning',
    'host-lost warning',
  ]);
});

test('a warning keeps its ID while its details change', () => {
  const idsOf = (...warnings) => new Set([...upkeepFindings({ warnings, services: [] })].map(({ id }) => id));
  const clock = (time) => `The clock has gone back to ${new Date(time).toISOString()}. Check it.`;
  assert.deepEqual(idsOf(clock(0)), idsOf(clock(1234)));
  assert.equal(idsOf('The disk of /a is full, so…', 'The disk of /a is full, or…', 'The disk of /b is full.').size, 2);
});

test('a predictor fails from its second fault in a row, until it answers or is heard of no more', () => {
  const faults = new ForecastFaults();
  const after = (fault, now) => {
    faults.note('optimizer', 'web@north', fault, now);
    return faults.byService(0).get('web');
  };
  const forecasts = ['NaN', undefined, 'NaN', 'late', undefined, 'NaN', 'NaN'];
  assert.deepEqual(forecasts.map(after), [undefined, undefined, undefined, 'late', undefined, undefined, 'NaN']);
  assert.equal(faults.byService(7).size, 0);
});

test('a standby says whose each orchestrator’s problem is', () => {
  const of = (kind, text) => ({ id: kind, kind, severity: 'warning', text });
  const differ = of('orchestrator', 'The flows differ.');
  const own = [of('flows-stopped', 'No flows.'), of('stale', 'Only the leader counts.'), differ];
  assert.deepEqual(
    withLeaders(own, [of('disk-full', 'It is full.'), differ], 'one').map(({ text }) => text),
    ['On one: It is full.', 'The flows differ.', 'On this standby: No flows.'],
  );
});

function listen({ fleet }, heard, isSent = () => true) {
  fleet.facade.alertTo('node', async ({ began, ended }) => {
    if (!isSent()) return { isSent: false };
    heard.push([...began.map(({ kind }) => `+${kind}`), ...ended.map(({ kind }) => `-${kind}`)].join(' '));
    return { isSent: true };
  });
}

test('a start, a scale-up, releases of each order and sleep alert nobody', async (t) => {
  const service = (changes) => containerService({ replicas: { min: 2, max: 4 }, ...changes });
  const { one, clock, finish, settled } = await startVirtualPair(t, service(), 2);
  const heard = [];
  listen(one, heard);
  await settled(one.fleet, 2);
  const release = (version, rollout) => ({ builds: { main: { ...BUILD, env: { V: version } } }, rollout });
  for (const changes of [
    { replicas: { min: 4, max: 4 } },
    release('2'),
    release('3', { order: 'stop-first' }),
    { replicas: { min: 1, max: 1 }, builds: { main: { ...BUILD, volumes: ['data:/data'] } } },
    { replicas: { min: 1, max: 1 }, builds: { main: { ...BUILD, volumes: ['data:/data'], env: { V: '4' } } } },
    { replicas: { min: 0, max: 1 } },
  ]) {
    await finish(one.fleet.apply(service(changes)));
    await clock.run(400_000);
    assert.deepEqual([heard, one.fleet.modules.problems.list()], [[], []], JSON.stringify(changes));
  }
  assert.equal(one.fleet.targets.isAsleep(one.fleet.service('web').service), true);
});

test('a problem is in the API, the metrics and the flow, and is told once through a failure, a deploy and a restart', async (t) => {
  const { one, two, clock, finish, until, settled } = await startVirtualPair(t, containerService());
  await settled(one.fleet, 1);
  const heard = [];
  let tries = 0;
  listen(one, heard, () => ++tries > 3);
  listen(two, heard);
  const place = (hostLabels) =>
    finish(one.fleet.apply(containerService({ name: 'api', builds: { main: { ...BUILD, hostLabels } } })));
  await place({ disk: 'none' });
  await until('it is told', () => heard.length > 0);
  assert.deepEqual([heard, tries], [['+service-down'], 4]);
  const { problems } = await one.fleet.client.problems();
  assert.deepEqual(kindsOf(problems), ['service-down danger']);
  assert.deepEqual((await one.fleet.client.status()).problems, problems);
  assert.deepEqual(one.events.filter(({ type }) => type === 'problem').at(-1).problem.id, problems[0].id);
  const series = seriesIn(String(await one.fleet.metrics.encoded(true)));
  assert.equal(series.get('edgetide_problems{kind="service-down",severity="danger"}'), 1);

  one.fleet.facade.release('node');
  listen(one, heard);
  await one.fleet.facade.sweep();
  await clock.run(300_000);
  await one.close();
  one.open();
  await one.fleet.nameServers.claim('test', { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl: 1 });
  listen(one, heard);
  await clock.run(300_000);
  assert.deepEqual(heard, ['+service-down']);

  // The copy that etcd would make is made by hand, without the service.
  two.fleet.state.adopt(one.fleet.store.shared.entries().filter(({ kind }) => kind === 'settings'));
  await clock.run(300_000);
  assert.equal(heard.length, 1);
  one.election.set({ leader: simulatedPeer('two') });
  two.election.set({ epoch: 2 });
  await clock.run(300_000);
  assert.deepEqual(heard, ['+service-down', '-service-down']);
});
