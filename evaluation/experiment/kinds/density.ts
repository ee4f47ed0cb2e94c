import { rateArrivals } from '../load.ts';
import type { Measurement } from '../results/result.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import { sleepUntil } from '../run/waiting.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, checkSomeServed, type Design, deliveryOf, firstRequests, meanOf, type RunContext } from './kind.ts';

/** Slow enough that no request waits for another. */
const MESSAGES = { perSecond: 20, seconds: 1 };
const SETTLING_MS = 1000;

async function startMany({ service, usage, signal, record }: RunContext, instances: number): Promise<Measurement> {
  const before = meanOf(await usage.since(0, signal), 'hostMemory') ?? 0;
  const ordered = Date.now();
  const allocation = await service.start(instances, signal);
  const allReady = Date.now();
  await sleepUntil(allReady + SETTLING_MS, signal);
  const after = await usage.since(allReady, signal);
  const memoryAdded = (after.at(-1)?.hostMemory ?? 0) - before;
  const { serviceMemory } = await usage.ofAll(instances, allReady + SETTLING_MS, signal);
  const values = { allocation, memoryAdded, serviceMemory };
  record({ kind: 'start', time: ordered, labels: {}, values });
  return { labels: {}, values };
}

async function timeMessages(context: RunContext, messages: number[]): Promise<Measurement[]> {
  const measures: Measurement[] = [];
  if (messages.length > 0) await firstRequests(context, 1, 1);
  for (const message of messages) {
    const arrivals = rateArrivals(MESSAGES.perSecond, MESSAGES.seconds);
    const requests = await context.play({ arrivals, range: message }, { message });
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
    async prepare({ service, images, signal }): Promise<void> {
      await images.preload(placed, signal);
      await service.define([placed]);
    },
    measure: async (context) => [await startMany(context, instances), ...(await timeMessages(context, messages))],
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
