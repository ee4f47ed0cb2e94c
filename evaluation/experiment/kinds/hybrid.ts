import { plural } from '../../../lib/model/units.ts';
import type { ClientRecord } from '../generator/bottleneck.ts';
import { rateArrivals } from '../load.ts';
import type { Measurement, Values } from '../results/result.ts';
import type { Reading } from '../run/usage.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import { sleepUntil } from '../run/waiting.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, type Design, deliveryOf, firstRequests, meanOf, type RunContext } from './kind.ts';

type Hybrid = ScenarioOf<'hybrid'>;
const MAX_POINTS = 200;
/** The phases are numbered because labels are sorted by their text. */
const PHASES = { before: '1. before', during: '2. during', after: '3. after' } as const;

/** One second of load. It is sent a second at a time, because the length of the swap is not known in advance. */
interface Second {
  phase: keyof typeof PHASES;
  /** Counted from the start of the swap. */
  second: number;
  time: number;
  /** The percentage of clients that the new build gets. */
  shifted: number;
  requests: Promise<ClientRecord[]>;
}

async function playThroughSwap({ service, play, signal }: RunContext, scenario: Hybrid): Promise<Second[]> {
  const { rate, message, steady } = scenario;
  const load = { arrivals: rateArrivals(rate, 1), range: message ?? undefined };
  const seconds: Second[] = [];
  const began = Date.now();
  let now: Pick<Second, 'phase' | 'shifted'> = { phase: 'before', shifted: 0 };
  try {
    for (let second = -steady, left = steady; left > 0; second++) {
      const time = began + (second + steady) * 1000;
      await sleepUntil(time, signal);
      if (second === 0) now = { phase: 'during', shifted: 0 };
      const requests = play(load, { phase: PHASES[now.phase] });
      requests.catch(() => undefined);
      seconds.push({ ...now, second, time, requests });
      if (second === 0) await service.swap();
      if (now.phase === 'after') left--;
      if (now.phase === 'during') {
        const { share, isDone } = await service.swapProgress();
        now = { phase: isDone ? 'after' : 'during', shifted: share * 100 };
      }
    }
  } finally {
    await Promise.allSettled(seconds.map(({ requests }) => requests));
  }
  return seconds;
}

async function valuesOf(seconds: Second[], readings: Reading[]): Promise<Values> {
  const [from = 0, last = 0] = [seconds[0]?.time, seconds.at(-1)?.time];
  const within = readings.filter(({ time }) => time > from && time <= last + 1000);
  const ofHosts = [...Map.groupBy(within, ({ host }) => host).values()];
  const serviceCpus = ofHosts.flatMap((ofHost) => meanOf(ofHost, 'serviceCpu') ?? []);
  return {
    ...deliveryOf((await Promise.all(seconds.map(({ requests }) => requests))).flat()),
    shifted: meanOf(seconds, 'shifted'),
    hostCpu: meanOf(within, 'hostCpu'),
    serviceCpu: serviceCpus.length > 0 ? serviceCpus.reduce((sum, cpu) => sum + cpu) : undefined,
  };
}

async function measure(context: RunContext, scenario: Hybrid): Promise<Measurement[]> {
  const began = Date.now();
  const seconds = await playThroughSwap(context, scenario);
  const readings = await context.usage.since(began, context.signal);
  const step = Math.ceil(Math.max(scenario.sampleEvery, (scenario.steady * 3) / MAX_POINTS));
  const phases = Map.groupBy(seconds, ({ phase }) => phase);
  const steps = Map.groupBy(seconds, ({ second }) => Math.floor(second / step) * step);
  return Promise.all([
    { labels: {}, values: { swapTime: phases.get('during')?.length } },
    ...[...phases].map(async ([phase, some]) => ({
      labels: { phase: PHASES[phase] },
      values: await valuesOf(some, readings),
    })),
    ...[...steps].map(async ([second, some]) => ({ labels: { second }, values: await valuesOf(some, readings) })),
  ]);
}

function caseOf(scenario: Hybrid, from: Variant, to: Variant): Case {
  const placed = [onOneHost(from), onOneHost(to)];
  const { build: _, ...labels } = { ...labelsOf(from), ...labelsOf(to) };
  return {
    condition: { swap: `${from.name} to ${to.name}`, ...labels },
    placed,
    async prepare(context): Promise<void> {
      const { service, images, signal } = context;
      for (const each of placed) await images.preload(each, signal);
      await service.define(placed, { use: 'main', rollout: scenario.rollout });
      await service.start(scenario.instances, signal);
      await firstRequests(context, scenario.instances, scenario.message ?? undefined);
    },
    measure: (context) => measure(context, scenario),
  };
}

/** Swaps from the first build to each of the others, and back. A single build is swapped for a copy of itself. */
function casesOf(scenario: Hybrid, [first, ...others]: Variant[]): Case[] {
  if (!first) return [];
  if (others.length === 0) return [caseOf(scenario, first, first)];
  return others.flatMap((other) => [caseOf(scenario, first, other), caseOf(scenario, other, first)]);
}

export function hybrid(scenario: Hybrid, variants: Variant[]): Design {
  const { steady, rate, instances, rollout } = scenario;
  const seconds = 2 * steady + (rollout.steps?.length ?? 1) * (rollout.stepTime ?? 0);
  const overTime = { kind: 'lines' as const, x: 'second', series: ['swap'] };
  const byPhase = { kind: 'bars' as const, x: 'phase', series: ['swap'] };
  return {
    cases: [...Map.groupBy(variants, ({ size }) => size).values()].flatMap((ofSize) => casesOf(scenario, ofSize)),
    seconds,
    requests: seconds * rate,
    notes: [`The swap of ${plural(instances, 'instance')} begins at 0 s.`],
    figures: [
      { title: 'Latency through the swap', metrics: ['total'], ...overTime },
      { title: 'CPU of the service through the swap', metrics: ['serviceCpu'], ...overTime },
      { title: 'Clients on the new build', metrics: ['shifted'], ...overTime },
      { title: 'Latency by phase', metrics: ['total'], ...byPhase },
      { title: 'CPU of the service by phase', metrics: ['serviceCpu'], ...byPhase },
      { title: 'CPU of the hosts by phase', metrics: ['hostCpu'], ...byPhase },
      { title: 'Failed requests by phase', metrics: ['errors'], ...byPhase },
    ],
  };
}
