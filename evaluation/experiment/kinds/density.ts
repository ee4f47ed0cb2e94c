import { rateArrivals } from '../generator/arrivals.ts';
import type { Measure } from '../results/result.ts';
import { meanOf } from '../run/aggregate.ts';
import type { Bench, Case, Design } from '../run/kind.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import { sleepUntil } from '../run/waiting.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { checkSomeServed, deliveryOf, firstRequests } from './delivery.ts';

/** Slow enough that no request waits for another. */
const MESSAGES = { perSecond: 20, seconds: 1 };
const SETTLING_MS = 1000;

async function startMany({ subject, usage, signal, record }: Bench, instances: number): Promise<Measure> {
  const before = meanOf(await usage.since(0, signal), 'hostMemory') ?? 0;
  const ordered = Date.now();
  const allocation = await subject.start(instances, signal);
  const allReady = Date.now();
  await sleepUntil(allReady + SETTLING_MS, signal);
  const after = await usage.since(allReady, signal);
  const memoryAdded = (after.at(-1)?.hostMemory ?? 0) - before;
  const { serviceMemory } = await usage.ofAll(instances, allReady + SETTLING_MS, signal);
  const values = { allocation, memoryAdded, serviceMemory };
  record({ kind: 'start', time: ordered, labels: {}, values });
  return { labels: {}, values };
}

async function timeMessages(bench: Bench, messages: number[]): Promise<Measure[]> {
  const measures: Measure[] = [];
  if (messages.length > 0) await firstRequests(bench, 1, 1);
  for (const message of messages) {
    const arrivals = rateArrivals(MESSAGES.perSecond, MESSAGES.seconds);
    const requests = await bench.play({ arrivals, range: message }, { message });
    checkSomeServed(requests);
    measures.push({ labels: { message }, values: deliveryOf(requests) });
  }
  return measures;
}

function caseOf(variant: Variant, instances: number, messages: number[]): Case {
  const placed = onOneHost(variant);
  return {
    condition: { ...labelsOf(variant), instances },
    placed: [placed],
    async prepare({ subject, images, signal }): Promise<void> {
      await images.bring(placed, signal);
      await subject.define([placed]);
    },
    measure: async (bench) => [await startMany(bench, instances), ...(await timeMessages(bench, messages))],
  };
}

export function density({ instances, messages }: ScenarioOf<'density'>, variants: Variant[]): Design {
  const fewest = Math.min(...instances);
  const lines = { kind: 'lines' as const, series: ['build'] };
  return {
    cases: variants.flatMap((variant) =>
      instances.map((count) => caseOf(variant, count, count === fewest ? messages : [])),
    ),
    seconds: 3 + Math.max(...instances) / 10,
    figures: [
      { title: 'Time until all answer', metrics: ['allocation'], x: 'instances', ...lines },
      { title: 'Host memory', metrics: ['memoryAdded'], x: 'instances', ...lines },
      { title: 'Instances’ memory', metrics: ['serviceMemory'], x: 'instances', ...lines },
      { title: 'Response time by message size', metrics: ['total'], x: 'message', ...lines },
    ],
  };
}
