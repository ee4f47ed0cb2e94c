import assert from 'node:assert/strict';
import { until } from '../support/until.ts';
import { PATIENCE } from './site.ts';

interface Loop {
  build: object;
  /** Changes to the service, such as its health check. */
  service?: object;
  /** How many instances to scale to. */
  most: number;
  /** Whether a client gets any answer from the address. */
  answers(address: string): Promise<boolean>;
  /** Asserts what every instance must do. */
  check?(instance): Promise<void>;
}

/** Applies a service, scales it out, keeps one instance warm and wakes it, and deletes it. Notes each step's time. */
export async function wholeLoop(t, site, { build, service, most, answers, check }: Loop): Promise<void> {
  const { client } = site.orchestrator;
  const times: string[] = [];
  async function timed(step: string, work: () => Promise<unknown>) {
    const began = performance.now();
    await work();
    times.push(`${step} ${((performance.now() - began) / 1000).toFixed(1)} s`);
  }
  const apply = (warm: number) => site.apply(t, build, { replicas: { min: 1, max: most, warm }, ...service });
  // A pinned count, since the flow would soon undo any other.
  const pin = (count: number) => client.hold('web', { kind: 'pinned', count });
  async function assertServing(count: number) {
    const instances = await site.ready(count);
    assert.deepEqual(await site.addresses(), instances.map(({ address }) => address).sort());
    for (const instance of instances) {
      assert.ok(await answers(instance.address), `${instance.address} answers`);
      await check?.(instance);
    }
    return instances;
  }

  await site.joined();
  await timed('apply', () => apply(0).then(() => site.ready()));
  const [{ startup }] = await assertServing(1);
  await timed(`scale to ${most}`, () => pin(most).then(() => site.ready(most)));
  const ids = (await assertServing(most)).map(({ id }) => id);

  await apply(1);
  await pin(most - 1);
  const warmOne = async () => (await site.service()).instances.find(({ state }) => state === 'warm');
  const warm = await until('one is warm', warmOne, PATIENCE, 100);
  assert.equal(await answers(warm.address), false, 'the warm one is paused');
  await timed('wake', () => pin(most).then(() => site.ready(most)));
  assert.deepEqual(new Set((await assertServing(most)).map(({ id }) => id)), new Set(ids));

  await timed('delete', site.clear);
  t.diagnostic(`${times.join(', ')}; the first start: ${JSON.stringify(startup)}`);
}
