import assert from 'node:assert/strict';
import { Random } from './random.ts';
import { World } from './world.ts';

export const BUILDS = { blue: { runtime: 'docker', image: 'blue:1' }, green: { runtime: 'docker', image: 'green:1' } };

/** A simulated fleet with no fault, for a story that a test tells itself. The invariants hold throughout. */
export async function openStory(t, given) {
  const world = new World(new Random(1), { hasEtcd: false, hasSites: false, hasFlow: false, ...given });
  const { clock, trace, hosts, orchestrators } = world;
  t.after(() => world.close());
  const story = {
    world,
    /** Lets time pass until the check holds. */
    async until(what, check) {
      await clock.run(120_000, () => trace.violation || check());
      assert.ok(!trace.violation && check(), `${trace.lines.join('\n')}\nIt never came about that ${what}.`);
    },
    async wait(seconds) {
      await clock.run(seconds * 1000);
      await story.until('time has passed', () => true);
    },
    /** Calls a method of the API's client. */
    async call(method, ...values) {
      let isDone = false;
      const answer = world.leader.fleet.client()[method](...values);
      void Promise.allSettled([answer]).then(() => (isDone = true));
      await story.until(`${method} is answered`, () => isDone);
      world.invariants.answered(method, await answer);
      return answer;
    },
    apply: (name, fields) => story.call('apply', { name, port: 8080, capacity: 20, builds: BUILDS, ...fields }),
    pin: (name, count, core) => story.call('hold', name, { kind: 'pinned', count, core }),
    status: (name) => world.leader.fleet.view.status(name),
    ready: (name) => story.status(name).instances.filter(({ state }) => state === 'ready'),
    /** Waits until no rollout runs, and the service has just its target, all ready. */
    settled: (name) =>
      story.until(`${name} has settled`, () => {
        const { rollout, instances, desired } = story.status(name);
        return rollout?.state !== 'running' && instances.length === desired && story.ready(name).length === desired;
      }),
  };
  for (const machine of [...hosts, ...orchestrators]) machine.start();
  await story.until('one leads', () => world.leader);
  for (const { access } of hosts) await story.call('addHost', access);
  return story;
}
