import { batchArrivals } from '../generator/arrivals.ts';
import type { Measure } from '../results/result.ts';
import { peakOf } from '../run/aggregate.ts';
import type { Case, Design } from '../run/kind.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { checkSomeServed, deliveryOf, firstRequests } from './delivery.ts';

function caseOf(variant: Variant, clients: number): Case {
  const placed = [onOneHost(variant)];
  return {
    condition: { ...labelsOf(variant), clients },
    placed,
    async prepare(bench): Promise<void> {
      await bench.subject.define(placed);
      await bench.subject.start(1, bench.signal);
      await firstRequests(bench, 1);
    },
    async measure({ usage, play, signal }): Promise<Measure[]> {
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
