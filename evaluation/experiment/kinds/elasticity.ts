import { batchArrivals } from '../generator/arrivals.ts';
import type { Measure } from '../results/result.ts';
import type { Bench, Case, Design } from '../run/kind.ts';
import { labelsOf, type Placed, type Variant } from '../run/variants.ts';
import { sleepUntil } from '../run/waiting.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { deliveryOf, firstRequests } from './delivery.ts';
import { type PredictorName, type Round, roundsOf } from './rounds.ts';
import { cpuOverTime } from './usage-series.ts';

type Elasticity = ScenarioOf<'elasticity'>;
const MOST_POINTS = 200;
const NO_EDGE_SERVED =
  'No edge became ready while it was wanted, so the run has no time to its first edge. Lengthen the period.';

/** Each round sets the count at its start, and its clients come at its middle, whether or not the last have finished. */
async function playRounds(bench: Bench, rounds: Round[], period: number, host: string): Promise<Measure[]> {
  const { subject, signal } = bench;
  const began = Date.now();
  const batches: Promise<Measure>[] = [];
  try {
    for (const [index, { demand, forecast, wanted }] of rounds.entries()) {
      await sleepUntil(began + index * period * 1000, signal);
      await subject.pin(wanted, { host, count: 1 });
      await sleepUntil(began + (index + 0.5) * period * 1000, signal);
      const [labels, values] = [
        { batch: index + 1 },
        { demand, forecast, wanted, ready: (await subject.ready()).length },
      ];
      bench.record({ kind: 'batch', time: Date.now(), labels, values });
      const playing = bench.play({ arrivals: batchArrivals(demand, 0) }, labels);
      const batch = playing.then((requests) => ({ labels, values: { ...values, ...deliveryOf(requests) } }));
      batch.catch(() => undefined);
      batches.push(batch);
    }
    await sleepUntil(began + rounds.length * period * 1000, signal);
  } finally {
    await Promise.allSettled(batches);
  }
  return Promise.all(batches);
}

async function measure(bench: Bench, scenario: Elasticity, rounds: Round[], host: string): Promise<Measure[]> {
  const { subject, usage, signal } = bench;
  const since = await subject.pin(1, { host, count: 1 });
  const began = Date.now();
  const batches = await playRounds(bench, rounds, scenario.period, host);
  const step = Math.max(scenario.sampleEvery * 2, Math.ceil((rounds.length * scenario.period) / MOST_POINTS));
  const readings = await usage.since(began, signal);

  const { spans, isCut, now } = await subject.timeline(since);
  const skew = now - Date.now();
  const ownSpans = spans.map(({ from, to, ...span }) => ({ ...span, from: from - skew, to: to && to - skew }));
  const cpu = cpuOverTime(readings, began, step, ownSpans);
  const failure = spans.find(({ stage }) => stage === 'failed');
  if (failure) bench.warn(`An instance failed on ${failure.host}: ${failure.reason}`);
  const onEdges = isCut ? [] : spans.filter((span) => span.host !== host);
  const [ordered, ready] = [onEdges[0], onEdges.find(({ stage }) => stage === 'ready')];
  if (ordered && !ready && !failure) bench.warn(NO_EDGE_SERVED);
  const spare = batches.map(({ values }, index) => Number(values.ready) - Number(rounds[index]?.needed));
  const values = {
    firstEdge: ordered && ready && (ready.from - ordered.from) / 1000,
    shortRounds: spare.filter((count) => count < 0).length,
    surplus: spare.reduce((sum, count) => sum + Math.max(count, 0), 0),
  };
  return [{ labels: {}, values }, ...batches, ...cpu];
}

function caseOf(scenario: Elasticity, core: Placed, edge: Placed, predictor: PredictorName): Case {
  const [host = ''] = core.hosts;
  let rounds: Round[] | undefined;
  return {
    condition: { ...labelsOf(core.variant), ...labelsOf(edge.variant), predictor },
    placed: [core, edge],
    pulls: edge.variant.build.image !== undefined,
    async prepare(bench): Promise<void> {
      rounds ??= await roundsOf(scenario, predictor);
      bench.warn(...(await bench.images.evict(edge)));
      await bench.subject.define([core, edge]);
      await bench.subject.start(1, bench.signal, { host, count: 1 });
      await firstRequests(bench, 1);
    },
    measure: (bench) => measure(bench, scenario, rounds ?? [], host),
  };
}

function placementsOf(scenario: Elasticity, variants: Variant[], refusal: ScenarioFile['refusal']): [Placed, Placed][] {
  const names = Object.keys(scenario.builds);
  const coreBuild = scenario.core.build ?? names.find((name) => name === 'flask') ?? names[0];
  const edges = variants.filter(({ name }) => (scenario.edges ?? names).includes(name));
  return edges.map((edge) => {
    const core = variants.find(({ name, size }) => name === coreBuild && size === edge.size) ?? edge;
    const { host = core.hosts[0] ?? '' } = scenario.core;
    if (!core.hosts.includes(host)) {
      throw refusal(['core', 'host'], `cannot run ${core.name}`, `Choose one of ${core.hosts.join(', ')}.`);
    }
    const hosts = edge.hosts.filter((name) => name !== host);
    if (hosts.length === 0) {
      const remedy = 'Add a host, or list under edges only the builds that the others can run.';
      throw refusal(['builds', edge.name], `has no edge host to run on beside the core, ${host}`, remedy);
    }
    if (JSON.stringify([core.path, core.health]) !== JSON.stringify([edge.path, edge.health])) {
      const remedy = 'Give both the same, since they answer under one name.';
      throw refusal(['builds', edge.name], `differs from ${core.name} in its path or health`, remedy);
    }
    return [
      { variant: core, hosts: [host] },
      { variant: edge, hosts },
    ];
  });
}

export function elasticity(scenario: Elasticity, variants: Variant[], refusal: ScenarioFile['refusal']): Design {
  const placements = placementsOf(scenario, variants, refusal);
  const byBatch = { kind: 'lines' as const, x: 'batch', series: ['predictor', 'build'] };
  const byHost = { kind: 'lines' as const, x: 'second', series: ['host'] };
  const byBuild = { kind: 'bars' as const, x: 'build', series: ['predictor'] };
  const core = placements[0]?.[0];
  return {
    cases: placements.flatMap(([core, edge]) => scenario.predictors.map((name) => caseOf(scenario, core, edge, name))),
    seconds: (scenario.rounds ?? scenario.pattern.length) * scenario.period,
    notes: [`The core is ${core?.variant.name} on ${core?.hosts[0]}. A figure's build is that of the edges.`],
    figures: [
      { title: 'Total delivery time per batch', metrics: ['total'], ...byBatch },
      { title: 'Instances ready per batch', metrics: ['ready'], ...byBatch },
      { title: 'Time until the first edge serves', metrics: ['firstEdge'], ...byBuild },
      { title: 'Under-provisioning', metrics: ['shortRounds'], ...byBuild },
      { title: 'Over-provisioning', metrics: ['surplus'], ...byBuild },
      { title: 'CPU per host', metrics: ['hostCpu'], ...byHost },
      { title: 'CPU of the service per host', metrics: ['serviceCpu'], ...byHost },
    ],
  };
}
