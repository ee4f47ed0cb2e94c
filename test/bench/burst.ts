// From a fivefold step in real clients until DNS names enough instances for them, with bursts on and off.
//
// Clients come as a Poisson stream, which rises from 50 to 250 a second. Each looks the name up and fetches a page,
// and a client that fails would fail the run. The flow is `loop`, the interval is 30 s, and an instance serves 60 a
// second. One instance is ready and five are warm. The time runs until a client's answer names five instances.
//
// With bursts off, instances are added at each interval's end as the forecast climbs, so the time moves in steps of
// 30 s.

import { setTimeout as sleep } from 'node:timers/promises';
import type { DockerHost } from '../lab/harness/lab.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { type Arena, inArena } from './contenders/arena.ts';
import { addAgent, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService } from './contenders/edgetide-service.ts';
import { series } from './support/alternate.ts';
import { settle } from './support/waiting.ts';

const INTERVAL_MS = 30_000;
/** Clients per second. */
const [BEFORE, AFTER, CAPACITY] = [50, 250, 60];
const ENOUGH = Math.ceil(AFTER / CAPACITY);
const REPLICAS = { min: 1, max: 8, warm: 5 };
// A step with bursts off takes minutes, and the interval clock sets its time, so few samples of it are enough.
const ROUNDS_PER_STEP_WITHOUT = 9;

/** Bursts need no history, so a few seconds at the lower rate will do. The step falls anywhere in an interval. */
async function soon(): Promise<number> {
  await settle();
  return Date.now() + 4000;
}

/** The predictor first gets a whole interval at the lower rate. The middle of the next is the average case. */
async function afterWholeInterval(): Promise<number> {
  const leadMs = 1000;
  await sleep(INTERVAL_MS - ((Date.now() + leadMs) % INTERVAL_MS));
  return Date.now() + leadMs + 1.5 * INTERVAL_MS;
}

async function stepperOn(arena: Arena, host: DockerHost, bursts: boolean): Promise<() => Promise<number>> {
  const options = { interval: INTERVAL_MS / 1000, bursts, port: bursts ? 1880 : 1881 };
  const orchestrator = await startOrchestrator(arena.lab.core, options);
  await addAgent(orchestrator, host);
  let steps = 0;
  return async () => {
    // A new service each time, since damping would hold the last step's instances for minutes.
    const settings = { name: `web${++steps}`, capacity: `${CAPACITY}/s`, replicas: REPLICAS };
    const { name, nameServer, remove } = await applyService(arena, orchestrator, settings);
    const at = await (bursts ? soon() : afterWholeInterval());
    const milliseconds = await arena.client.loadStep({
      name,
      nameServer,
      before: BEFORE,
      after: AFTER,
      at,
      enough: ENOUGH,
    });
    await remove();
    return milliseconds;
  };
}

export function run({ rounds = ROUNDS_PER_STEP_WITHOUT }: BenchOptions): Promise<Comparison[]> {
  return inArena(['on', 'off'], async (arena, hosts) => {
    const stepWith = await stepperOn(arena, hosts.on, true);
    const stepWithout = await stepperOn(arena, hosts.off, false);
    const [on, off] = [series('bursts on', []), series('bursts off', [])];
    const middle = Math.floor(Math.min(rounds, ROUNDS_PER_STEP_WITHOUT) / 2);
    for (let round = 0; round < rounds; round++) {
      on.samples.push(await stepWith());
      if (round % ROUNDS_PER_STEP_WITHOUT === middle) off.samples.push(await stepWithout());
    }
    const measure = `A step from ${BEFORE} to ${AFTER} clients a second to enough capacity, warm`;
    return [{ measure, unit: 'ms', ours: on, peers: [off], atMost: 1000 }];
  });
}
