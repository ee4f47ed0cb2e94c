import assert from 'node:assert/strict';
import { test } from 'node:test';
import { routesFor } from '../../cli/commands/host-add.ts';
import { warningsFor } from '../../fleet/control/service-warnings.ts';
import { wantsOf } from '../../fleet/hosts/pull-ahead.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import { clusterNamed, guestService, hostNamed } from '../support/samples.ts';

const cluster = clusterNamed('site');
const docker = hostNamed('box', {
  runtimes: [{ name: 'docker', architecture: 'amd64', subnet: '10.78.1.0/24', addresses: 253 }],
});
const entryWith = (build = {}, changes = {}) => ({
  service: guestService({ builds: { main: { runtime: 'docker', image: 'web', ...build } }, ...changes }),
  revision: 1,
});
const room = (host, entry) => roomOn(host, [], specsOf(entry)[0]);

test('a docker build runs on a cluster too, and a kubernetes build only there', () => {
  assert.deepEqual(room(cluster, entryWith()), { room: 110, limit: 'is full at 110 Pods' });
  const sandboxed = entryWith({ runtime: 'kubernetes', runtimeClass: 'kata' });
  assert.equal(room(cluster, sandboxed).room, 110);
  assert.deepEqual(room(docker, sandboxed), { room: 0, limit: 'has no kubernetes runtime' });
});

test('what a Pod cannot have keeps a docker build off clusters with a warning, and is refused in a kubernetes build', () => {
  for (const [field, build] of [
    ['volumes', { volumes: ['data:/data'] }],
    ['ociRuntime', { ociRuntime: 'runsc' }],
    ['a file’s owner', { files: { '/etc/note': { text: 'a', owner: 33 } } }],
  ]) {
    assert.deepEqual(room(cluster, entryWith(build)), { room: 0, limit: `is a cluster, and cannot honour ${field}` });
    assert.deepEqual(warningsFor(entryWith(build), [cluster, docker]), [
      `Build main stays off clusters such as site, which cannot honour ${field}.`,
    ]);
    assert.throws(
      () => entryWith({ ...build, runtime: 'kubernetes' }),
      /honoured by the kubernetes runtime|cannot have an owner/,
    );
  }
  assert.throws(() => entryWith({ runtimeClass: 'kata' }), /runtimeClass cannot be honoured by the docker runtime/);
});

test('warm instances draw a warning only if no host can pause', () => {
  const entry = entryWith({}, { replicas: { warm: 1 } });
  assert.match(warningsFor(entry, [cluster]).join(), /replicas.warm has no effect/);
  assert.deepEqual(warningsFor(entry, [cluster, docker]), []);
});

test('a cluster that cannot measure its Pods gets no service that scales on CPU', () => {
  const entry = entryWith({}, { capacity: '0.5 cpu' });
  const blind = clusterNamed('blind', ['usage']);
  assert.deepEqual([room(cluster, entry).room, room(blind, entry).room], [110, 0]);
  assert.match(warningsFor(entry, [blind]).join(), /blind cannot measure an instance’s CPU/);
});

test('a cluster is asked to pull nothing ahead', () => {
  assert.deepEqual(
    [docker, cluster].map((host) => wantsOf(host, [entryWith()], new Map()).list.images.length),
    [1, 0],
  );
});

test('the route to a node’s Pods leads by that node, not by the agent', () => {
  assert.deepEqual(routesFor(cluster.info, '10.77.0.5'), [
    { on: 'router', command: 'ip route add 10.42.0.0/24 via 10.77.0.13' },
  ]);
});

test('a routed cluster whose nodes name no range still says that it needs routes', () => {
  const { info } = clusterNamed('quiet');
  info.runtimes[0].cluster.ranges = [];
  assert.match(routesFor(info, '10.77.0.5')[0].command, /POD_RANGE via NODE_ADDRESS/);
});
