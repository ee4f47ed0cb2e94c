import { rateArrivals } from '../generator/arrivals.ts';
import type { Request } from '../generator/generator.ts';
import type { Measure, Values } from '../results/result.ts';
import { meanOf } from '../run/aggregate.ts';
import type { Bench, Case, Design } from '../run/kind.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { deliveryOf, firstRequests } from './delivery.ts';
import { runLoadCommand } from './outside-load.ts';

type Saturation = ScenarioOf<'saturation'>;

/** Per second, over the step or, if a queue outlasts it, until the last answer. */
export function deliveredRate(requests: readonly Request[], step: number): number {
  const began = requests.reduce((first, { time }) => Math.min(first, time), Number.POSITIVE_INFINITY);
  const ends = requests.flatMap(({ error, time, lag, lookup = 0, total = 0 }) =>
    error ? [] : time + lag + lookup + total - began,
  );
  return (ends.length * 1000) / ends.reduce((last, end) => Math.max(last, end), step * 1000);
}

async function ownLoad({ play }: Bench, { step, message }: Saturation, rate: number): Promise<Values> {
  const requests = await play({ arrivals: rateArrivals(rate, step), range: message ?? undefined }, { rate });
  return { ...deliveryOf(requests), delivered: deliveredRate(requests, step) };
}

async function outsideLoad(bench: Bench, { command = [], step, timeout }: Saturation, rate: number): Promise<Values> {
  const { name, port, nameServer } = bench.destination;
  const addresses = (await bench.subject.ready()).map(({ hostAddress, address }) => hostAddress ?? address);
  const variables = {
    EDGETIDE_RATE: String(rate),
    EDGETIDE_SECONDS: String(step),
    EDGETIDE_ADDRESS: String(addresses[0]),
    EDGETIDE_ADDRESSES: addresses.join(','),
    EDGETIDE_PORT: String(port),
    EDGETIDE_NAME: name,
    EDGETIDE_DNS_ADDRESS: nameServer.address,
    EDGETIDE_DNS_PORT: String(nameServer.port),
  };
  const time = Date.now();
  const { delivered, latency } = await runLoadCommand(command, variables, step * 2 + timeout, bench.signal);
  const values = { delivered, total: latency };
  bench.record({ kind: 'step', time, labels: { rate }, values });
  return values;
}

function caseOf(scenario: Saturation, variant: Variant, instances: number): Case {
  const placed = [onOneHost(variant)];
  return {
    condition: { ...labelsOf(variant), instances },
    placed,
    async prepare(bench): Promise<void> {
      await bench.subject.define(placed);
      await bench.subject.start(instances, bench.signal);
      if (!scenario.command) await firstRequests(bench, instances, scenario.message ?? undefined);
    },
    async measure(bench): Promise<Measure[]> {
      const measures: Measure[] = [];
      for (const rate of scenario.rates) {
        const began = Date.now();
        const load = await (scenario.command ? outsideLoad : ownLoad)(bench, scenario, rate);
        const ended = Date.now();
        const cpu = {
          hostCpu: meanOf(await bench.usage.since(began, bench.signal, ended), 'hostCpu'),
          serviceCpu: meanOf(await bench.usage.ofService(began, bench.signal, ended), 'serviceCpu'),
        };
        measures.push({ labels: { rate }, values: { ...load, deliveredShare: Number(load.delivered) / rate, ...cpu } });
      }
      return measures;
    },
  };
}

export function saturation(scenario: Saturation, variants: Variant[]): Design {
  const lines = { kind: 'lines' as const, x: 'rate', series: ['build', 'instances'] };
  return {
    cases: variants.flatMap((variant) => scenario.instances.map((count) => caseOf(scenario, variant, count))),
    seconds: scenario.rates.length * scenario.step,
    requests: scenario.command ? 0 : scenario.rates.reduce((sum, rate) => sum + rate * scenario.step, 0),
    figures: [
      { title: 'Delivered over offered rate', metrics: ['deliveredShare'], ...lines },
      { title: 'Latency', metrics: ['total'], ...lines },
      { title: 'CPU of the service', metrics: ['serviceCpu'], ...lines },
      { title: 'CPU of the host', metrics: ['hostCpu'], ...lines },
    ],
  };
}
