import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as fc from 'fast-check';
import { candidatesFor } from '../../fleet/scheduler/candidates.ts';
import { plan } from '../../fleet/scheduler/plan.ts';
import { NO_BACK_OFF } from '../../fleet/state/failures.ts';
import { nextQueueHosts, QueueHosts } from '../../fleet/state/queue-hosts.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import { guestSpec, hostNamed } from '../support/samples.ts';

const HOSTS = ['a', 'b', 'c'];
const spec = guestSpec();
const on = (host, state, at = 0) => ({ id: `web-${at}`, host, ...labelsOf(spec), state, standby: state === 'warm' });
const instancesIn = (...states) =>
  fc
    .array(fc.tuple(fc.constantFrom(...HOSTS), fc.constantFrom(...states)), { maxLength: 4 })
    .map((all) => all.map(([host, state], at) => on(host, state, at)));

test('a host queues while it serves alone or nobody serves, and never keeps clients from a host that does', () => {
  const anyInstances = instancesIn('starting', 'ready', 'draining', 'warm', 'failed');
  const property = fc.property(fc.subarray(HOSTS), anyInstances, (previous, instances) => {
    const hosts = nextQueueHosts(previous, instances);
    const hostsWith = (wanted) => [...new Set(instances.flatMap(({ host, state }) => (state === wanted ? host : [])))];
    const serving = hostsWith('ready');
    assert.deepEqual(nextQueueHosts(hosts, instances).sort(), hosts.toSorted());
    if (serving.length === 0) return assert.ok([...previous, ...hostsWith('starting')].every((h) => hosts.includes(h)));
    for (const host of serving) assert.equal(hosts.includes(host), serving.length === 1);
    for (const host of hosts) assert.ok([...serving, ...hostsWith('starting')].includes(host));
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});

test('hosts where clients wait get the first instances, wherever the warm ones are, and the count is kept', () => {
  const hosts = new Map(HOSTS.map((name) => [name, hostNamed(name)]));
  const counts = fc.integer({ min: 1, max: 4 });
  const property = fc.property(fc.subarray(HOSTS), instancesIn('warm'), counts, (awaitedAt, instances, count) => {
    const scope = { target: { count }, warm: 0, specs: [spec], instances, awaitedAt, hostNamed: (h) => hosts.get(h) };
    const view = { hostsByLoad: () => HOSTS, load: () => 0, residents: () => [], backOff: () => NO_BACK_OFF };
    const { deploy, takeBack } = plan(scope, candidatesFor(scope, view, 0));
    const started = [...deploy, ...takeBack.map(({ host }) => host)];
    assert.equal(started.length, count);
    assert.equal(awaitedAt.filter((host) => started.includes(host)).length, Math.min(count, awaitedAt.length));
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});

test('changes that arrive together share one update, and there is none while no host is forwarded', async (t) => {
  const events = new EventEmitter();
  const services = new Map();
  const updates = t.mock.method(services, 'get').mock;
  const instances = { onHost: () => [], ofService: () => [] };
  new QueueHosts({ events, clock: SYSTEM_CLOCK, catalogue: { services }, instances });
  for (const [info, expected] of [
    [{}, 0],
    [{ advertise: '192.0.2.1' }, 1],
    [{}, 0],
  ]) {
    updates.resetCalls();
    events.emit('host', 'a', { state: 'up', info });
    for (let change = 0; change < 20; change++) events.emit('target', 'web');
    await nextTurn();
    assert.equal(updates.callCount(), expected);
  }
});
