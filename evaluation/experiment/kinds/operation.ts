import { batchArrivals } from '../load.ts';
import type { Measurement } from '../results/result.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, checkSomeServed, type Design, deliveryOf, firstRequests, peakOf } from './kind.ts';

function caseOf(variant: Variant, clients: number): Case {
  const placed = [onOneHost(variant)];
  return {
    condition: { ...labelsOf(variant), clients },
    placed,
    async prepare(context): Promise<void> {
      await context.service.define(placed);
      await context.service.start(1, context.signal);
      await firstRequests(context, 1);
    },
    async measure({ usage, play, signal }): Promise<Measurement[]> {
      const began = Date.now();
      const requests = await play({ arrivals: batchArrivals(clients, 0) }, { batch: 1 });
      checkSomeServed(requests);
      const ended = Date.now();
      const peaks = {
        hostCpuPeak: peakOf(await usage.since(began, signal, ended), 'hostCpu'),
        serviceCpuPeak: peakOf(await usage.ofService(began, signal, ended), 'serviceCpu'),
      };
      return [{ labels: {}, values: { ...deliveryOf(requests), ...peaks } }];
    },
  };
}

export function operation({ clients }: ScenarioOf<'operation'>, variants: Variant[]): Design {
  const byClients = { x: 'clients', series: ['build'] };
  return {
    cases: variants.flatMap((variant) => clients.map((count) => caseOf(variant, count))),
    seconds: 3,
    figures: [
      { title: 'Total delivery time', kind: 'stacked', metrics: ['response', 'download'], ...byClients },
      { title: 'Throughput', kind: 'bars', metrics: ['throughput'], ...byClients },
      { title: 'CPU peak of the service', kind: 'boxes', metrics: ['serviceCpuPeak'], ...byClients },
      { title: 'CPU peak of the host', kind: 'bars', metrics: ['hostCpuPeak'], ...byClients },
    ],
  };
}
