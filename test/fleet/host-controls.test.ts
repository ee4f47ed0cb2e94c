import assert from 'node:assert/strict';
import { test } from 'node:test';
import { evictImages } from '../../agent/controls/controls.ts';
import { HOST_CONTROL_ROUTES } from '../../fleet/api/routes/host-controls.ts';
import { startBench } from '../support/bench.ts';

const pinned = { runtime: 'docker', image: `registry.example/web@sha256:${'0'.repeat(64)}` };
const call = (fleet, id, name, body) =>
  HOST_CONTROL_ROUTES.find((route) => route.id === id).handle({ ...fleet.modules, name, body });

test('a request that a host cannot or may not follow is refused with the remedy', async (t) => {
  const { fleet } = await startBench(t);
  assert.equal(fleet.hosts.get('a').info.shaping, undefined);
  const clients = { mbits: 10 };
  for (const [id, name, body, expected] of [
    ['shapeLinks', 'a', { clients, seconds: 5 }, /a: The agent is not allowed to shape.* --allow-shaping/],
    ['shapeLinks', 'a', { clients, seconds: 601 }, /seconds must be a number from 1 to 600/],
    ['shapeLinks', 'a', { seconds: 5 }, /must have repository, clients or both/],
    ['sampleHost', 'a', { everyMs: 99 }, /everyMs must be a whole number from 100 to 10000/],
    ['sampleHost', 'b', { everyMs: 100 }, /There is no host "b"/],
    ['evictImages', 'a', { images: [{ ...pinned, image: 'web:1' }] }, /image must be pinned to a digest/],
  ]) {
    await assert.rejects(call(fleet, id, name, body), expected);
  }
});

test('an image that is pulled ahead is not evicted', async () => {
  const users = { records: [], pulledAhead: [pinned] };
  await assert.rejects(evictImages({ images: [pinned] }, [], users), /would come back by itself.*pullAhead: false/);
});
