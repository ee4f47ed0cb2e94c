import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pullAheadLines } from '../../cli/support/status-text.ts';
import { PullAhead } from '../../fleet/hosts/pull-ahead.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseService } from '../../lib/model/service.ts';
import { idleState } from '../support/idle-state.ts';
import { hostNamed } from '../support/samples.ts';

const container = (name) => ({ runtime: 'docker', image: `registry.example/${name}:1` });
const serviceOf = (name, changes = {}) =>
  parseService({ name, port: 80, capacity: 20, builds: { main: container(name) }, ...changes });
const hostWith = (name, runtime = 'docker', changes = {}) => ({
  ...hostNamed(name, { runtimes: [{ name: runtime, architecture: 'amd64' }] }),
  ...changes,
});

/** Its agents only note what they are sent. */
function fleetOf(t, hosts) {
  const idle = idleState(t);
  const sent = [];
  const client = (host) => ({
    async call(_route, list) {
      sent.push({ host, ...list });
      await fleet.answer();
    },
  });
  const fleet = {
    ...idle,
    ahead: new PullAhead(idle.state, { client }),
    answer() {},
    apply: (name, changes) => idle.adopt('services', name, { service: serviceOf(name, changes), revision: 1 }),
    round: (milliseconds = 1000) => idle.clock.run(milliseconds).then(() => sent.splice(0)),
  };
  for (const host of hosts) idle.setHost(host);
  return fleet;
}
const sizes = (sent) => sent.map(({ host, images }) => `${host} ${images.length}`);

test('each eligible host gets the build that it would run, and an image that services share is listed once', async (t) => {
  const fleet = fleetOf(t, [
    hostWith('docker'),
    hostWith('xen', 'xen'),
    hostWith('process', 'process'),
    hostWith('drained', 'docker', { draining: true }),
    hostWith('leaving', 'docker', { leaving: true }),
    hostWith('lost', 'docker', { state: 'unreachable' }),
  ]);
  const guest = { runtime: 'xen', image: 'registry.example/guest:1' };
  fleet.apply('web', { builds: { guest, main: container('web'), spare: container('spare') }, use: ['guest', 'main'] });
  fleet.apply('twin', { builds: { main: container('web') } });
  fleet.apply('huge', { resources: { cpus: 64 } });
  fleet.apply('off', { pullAhead: false });
  assert.deepEqual(await fleet.round(), [
    { host: 'docker', images: [container('web')], logins: [] },
    { host: 'xen', images: [guest], logins: [] },
  ]);
  assert.deepEqual(
    ['web', 'twin', 'huge', 'off'].map((name) => fleet.ahead.status(name)?.hosts),
    [2, 1, undefined, undefined],
  );
});

test('hosts of one kind get different images where a build names some of them', async (t) => {
  const fleet = fleetOf(
    t,
    ['a', 'b', 'c'].map((name) => hostWith(name)),
  );
  const builds = (hosts) => ({ core: { ...container('core'), hosts }, edge: container('edge') });
  const images = async () => (await fleet.round()).map(({ host, images }) => [host, ...images]);
  fleet.apply('web', { builds: builds(['b']), use: ['core', 'edge'] });
  assert.deepEqual(await images(), [
    ['a', container('edge')],
    ['b', container('core')],
    ['c', container('edge')],
  ]);
  fleet.apply('web', { builds: builds(['c']), use: ['core', 'edge'] });
  assert.deepEqual(await images(), [
    ['b', container('edge')],
    ['c', container('core')],
  ]);
});

test('a list is sent again only when it or its login changes, or its agent returns', async (t) => {
  const hosts = [hostWith('a'), hostWith('b')];
  const fleet = fleetOf(t, hosts);
  for (const name of ['web', 'shop']) fleet.apply(name);
  assert.deepEqual(sizes(await fleet.round()), ['a 2', 'b 2']);
  fleet.apply('web', { capacity: 50 });
  fleet.adopt('registries', 'elsewhere.example', { password: 'other' });
  assert.deepEqual(await fleet.round(), []);

  fleet.adopt('registries', 'registry.example', { password: 'own' });
  const [{ images, logins }] = await fleet.round();
  assert.deepEqual([images.map(({ login }) => login), logins], [[0, 0], [{ password: 'own' }]]);

  fleet.reconnect(hosts[0]);
  fleet.setHost({ ...hosts[1], draining: true });
  assert.deepEqual(sizes(await fleet.round()), ['a 2', 'b 0']);
  assert.deepEqual(await fleet.round(), []);
});

test('an agent that still has a list from before a restart of the orchestrator is told to drop it', async (t) => {
  const fleet = fleetOf(t, [hostWith('a')]);
  fleet.reconnect(hostWith('a'), { images: [{ ...container('deleted'), state: 'failed' }] });
  assert.deepEqual(sizes(await fleet.round()), ['a 0']);
});

test('a newer list waits for the one on its way, and one that does not arrive is shown and sent again', async (t) => {
  const fleet = fleetOf(t, [hostWith('a')]);
  const answer = Promise.withResolvers();
  fleet.answer = () => answer.promise;
  fleet.apply('web');
  await fleet.round();
  fleet.apply('shop');
  assert.deepEqual(await fleet.round(), []);
  answer.reject(new EdgetideError('conflict', 'It is refused.', 'See the docs.'));
  assert.deepEqual(sizes(await fleet.round()), ['a 2']);
  assert.match(fleet.ahead.status('web').failures[0].reason, /did not take its list of images. It is refused/);
  fleet.answer = () => undefined;
  assert.deepEqual([await fleet.round(1000), sizes(await fleet.round(60_000))], [[], ['a 2']]);
  assert.equal(fleet.ahead.status('web').failed, 0);
});

test('a thousand applies cost each of 200 hosts one list, and a service past the limit says so', async (t) => {
  const fleet = fleetOf(
    t,
    Array.from({ length: 200 }, (_, index) => hostWith(`h${index}`)),
  );
  for (let index = 1000; index <= 2000; index++) fleet.apply(`s${index}`);
  assert.deepEqual(
    (await fleet.round()).map(({ images }) => images.length),
    Array(200).fill(1000),
  );
  assert.equal(fleet.ahead.status('s1999').failed, 0);
  assert.match(pullAheadLines(fleet.ahead.status('s2000'))[1], /and 197 more: A host pulls at most 1000 images ahead/);
});

test('status counts what the agents report, and gives each reason once', (t) => {
  const {
    ahead,
    apply,
    state: fleetState,
  } = fleetOf(
    t,
    [...'abcde'].map((name) => hostWith(name)),
  );
  apply('web');
  const say = (host, state, reason) =>
    fleetState.agentSaid(host, { type: 'images', changed: [{ ...container('web'), state, reason }], dropped: [] });
  for (const report of [
    ['a', 'held'],
    ['b', 'pulling'],
    ['c', 'failed', 'No.'],
    ['d', 'failed', 'No.'],
  ])
    say(...report);
  assert.deepEqual(pullAheadLines(ahead.status('web')), [
    'Image on 1 of 5 hosts, 1 pulling, 2 failing',
    'Not on c, d: No.',
  ]);
  fleetState.agentSaid('a', { type: 'images', changed: [], dropped: [container('web')] });
  assert.equal(ahead.status('web').held, 0);
});

test('pullAhead is true or false, and no part of the release', () => {
  const release = (changes) => specsOf({ service: serviceOf('web', changes), revision: 1 })[0].release;
  assert.equal(release({ pullAhead: false }), release({}));
  assert.throws(() => serviceOf('web', { pullAhead: 'no' }), /pullAhead must be true or false/);
});
