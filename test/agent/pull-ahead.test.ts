import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { pullIntoCache } from '../../agent/guests/images.ts';
import { Puller } from '../../agent/pull-ahead/puller.ts';
import { afterFailure, afterList } from '../../agent/pull-ahead/schedule.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import { ImageCache } from '../../repository/cache.ts';
import { digestOf } from '../../repository/digest.ts';
import { fakeRegistry, filesIn, NEVER, PLAIN, XEN } from '../repository/fake-registry.ts';
import { localAgent } from '../support/bench.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

/** A puller over a real cache. Each image has 1000 bytes, and a slow one stops halfway until it is released. */
async function startHost(t, limitBytes = 10_000, clock = SYSTEM_CLOCK) {
  const registry = await fakeRegistry(t);
  const [dir, inUse, warnings, gates] = [scratchDir(), [], [], new Map()];
  const cache = new ImageCache(dir, { limitBytes, inUse: () => [...inUse, ...puller.imagesToKeep()] });
  const driver = { runtime: 'xen', pull: ({ image }, ...rest) => pullIntoCache(cache, image, XEN, ...rest) };
  const puller = new Puller([driver], { announce() {}, warn: (message) => warnings.push(message) }, { clock });
  t.after(() => puller.close());
  registry.intercept = (request, response) => gates.get(request.url.split('/').at(-1))?.(response) ?? false;
  const states = () => puller.reports().map(({ state }) => state);
  return {
    ...{ registry, puller, dir, inUse, warnings, states },
    image({ slow = false } = {}) {
      const kernel = randomBytes(1000);
      const name = registry.name(registry.unikernel({ kernel }));
      const gate = Promise.withResolvers();
      const halve = (response) => {
        response.write(kernel.subarray(0, 500));
        return gate.promise.then(() => response.end(kernel.subarray(500)));
      };
      if (slow) gates.set(digestOf(kernel), halve);
      const downloads = () => registry.asked(kernel).length;
      const begun = () => until('its download begins', downloads);
      return { name, downloads, begun, release: gate.resolve, isHeld: () => cache.get(name, XEN) !== undefined };
    },
    want: (images, access = PLAIN) =>
      puller.want({ images: images.map(({ name }) => ({ runtime: 'xen', image: name, login: 0 })), logins: [access] }),
    deploy: ({ name }) => puller.pullNow(driver, name, NEVER, { access: PLAIN }),
    reaches: (...wanted) => until(`the states are ${wanted}`, () => `${states()}` === `${wanted}`),
  };
}

test('images are pulled one at a time, a repeated list changes nothing, and a deploy finds them local', async (t) => {
  const host = await startHost(t);
  const [first, second] = [host.image({ slow: true }), host.image()];
  host.want([first, second]);
  await first.begun();
  host.want([first, second]);
  assert.deepEqual([host.states(), second.downloads()], [['pulling', 'waiting'], 0]);
  first.release();
  await host.reaches('held', 'held');
  assert.deepEqual([await host.deploy(first), first.downloads()], ['local', 1]);
});

test('a deploy of the same image shares the download, even if the image then leaves the list', async (t) => {
  const host = await startHost(t);
  const image = host.image({ slow: true });
  host.want([image]);
  await image.begun();
  const deployed = host.deploy(image);
  host.want([]);
  image.release();
  assert.deepEqual([await deployed, image.downloads()], ['pulled', 1]);
});

test('a deploy of another image goes first, and takes the room that the background pull had', async (t) => {
  const host = await startHost(t, 1500);
  const [ahead, urgent] = [host.image({ slow: true }), host.image({ slow: true })];
  host.want([ahead]);
  await ahead.begun();
  const deployed = host.deploy(urgent);
  await urgent.begun();
  assert.deepEqual(host.states(), ['waiting']);
  for (const image of [ahead, urgent]) image.release();
  assert.equal(await deployed, 'pulled');
  await host.reaches('held');
  assert.deepEqual(host.warnings, []);
});

test('a deploy of an image that is held interrupts nothing', async (t) => {
  const host = await startHost(t);
  const [held, ahead] = [host.image(), host.image({ slow: true })];
  host.want([held, ahead]);
  await ahead.begun();
  assert.equal(await host.deploy(held), 'local');
  ahead.release();
  await host.reaches('held', 'held');
  assert.equal(ahead.downloads(), 1);
});

test('a deploy does not fail with a background pull that it shared', async (t) => {
  const host = await startHost(t);
  const image = host.image();
  const asked = Promise.withResolvers();
  host.registry.intercept = (_request, response) => host.registry.requests.length === 1 && !asked.resolve(response);
  host.want([image]);
  const response = await asked.promise;
  const deployed = host.deploy(image);
  await until('the deploy has joined', () => host.puller.imagesToKeep().length === 0);
  response.writeHead(403).end();
  assert.equal(await deployed, 'pulled');
  assert.deepEqual(host.states(), ['held']);
});

test('an image that leaves the list stops, and leaves no file', async (t) => {
  const host = await startHost(t);
  const [dropped, kept] = [host.image({ slow: true }), host.image()];
  host.want([dropped, kept]);
  await dropped.begun();
  host.want([kept]);
  await host.reaches('held');
  assert.equal(filesIn(host.dir).length, 2, 'the kernel and the record of the other');
});

test('a cache that is too small keeps what it has, and gives up only what is neither listed nor in use', async (t) => {
  const host = await startHost(t, 2500);
  const [running, old, first, second] = Array.from({ length: 4 }, () => host.image());
  for (const image of [running, old]) await host.deploy(image);
  host.inUse.push(running.name);
  host.want([first, second]);
  await host.reaches('held', 'failed');
  assert.match(host.puller.reports()[1].reason, /--image-cache-size/);
  const requests = host.registry.requests.length;
  await until('it tries again', () => host.registry.requests.length > requests);
  assert.deepEqual([running.isHeld(), old.isHeld(), first.downloads(), second.downloads()], [true, false, 1, 0]);

  host.inUse.push(second.name);
  assert.equal(await host.deploy(second), 'pulled');
  await host.reaches('failed', 'held');
  assert.deepEqual([running.isHeld(), first.downloads()], [true, 1]);
});

test('an image that fails holds up no other, is warned of once, and arrives when it can', async (t) => {
  const fast = { monotonic: () => performance.now() * 20, after: (ms, job) => SYSTEM_CLOCK.after(ms / 20, job) };
  const host = await startHost(t, 10_000, fast);
  const [missing, sound] = [host.image(), host.image()];
  const digest = missing.name.split('@')[1];
  const manifest = host.registry.stored.get(digest);
  host.registry.stored.delete(digest);
  host.want([missing, sound]);
  await host.reaches('failed', 'held');
  await until('it has failed again', () => host.registry.asked(manifest).length > 1);
  host.registry.stored.set(digest, manifest);
  await host.reaches('held', 'held');
  assert.equal(host.warnings.length, 1);
});

test('the wait doubles up to five minutes, and only a new login cuts it short', async () => {
  const list = (password) => ({ images: [{ runtime: 'xen', image: 'a', login: 0 }], logins: [{ password }] });
  const [[key, fresh]] = afterList(new Map(), list('old'), 0);
  const property = fc.asyncProperty(
    fc.nat(2000),
    fc.double({ min: 0, max: 1, noNaN: true }),
    async (failures, chance) => {
      const failed = afterFailure({ ...fresh, failures }, 'Refused.', 0, chance);
      const longest = Math.min(1000 * 2 ** failures, 300_000);
      assert.ok(failed.dueAt >= longest / 2 && failed.dueAt <= longest);
      const dueWith = (password) => afterList(new Map([[key, failed]]), list(password), 7).get(key).dueAt;
      assert.deepEqual([dueWith('old'), dueWith('new')], [failed.dueAt, 7]);
    },
  );
  await fc.assert(property, { seed: 20 });
});

test('the agent refuses a bad list with the reason, and keeps the one that it had', async (t) => {
  const agent = await localAgent();
  t.after(() => agent.close());
  const client = new AgentClient(agent);
  const good = { runtime: 'process', image: 'registry.example/a:1' };
  await client.call('images', { images: [good] });
  for (const [images, reason] of [
    [[{ ...good, runtime: 'xen' }], /not enabled on this host.*--runtime xen/],
    [[{ ...good, image: '../a' }], /must be an image reference/],
    [[{ ...good, login: 0 }], /must have an entry for each login/],
    [Array(1001).fill(good), /at most 1000 entries/],
  ]) {
    await assert.rejects(client.call('images', { images }), reason);
  }
  assert.deepEqual(
    (await client.state()).images.map(({ image }) => image),
    [good.image],
  );
});
