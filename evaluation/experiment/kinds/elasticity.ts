import { createAuto } from '../../../lib/forecast/auto.ts';
import { createEma, DEFAULT_EMA_N } from '../../../lib/forecast/ema.ts';
import type { Predictor } from '../../../lib/forecast/predictor.ts';
import { createSarima } from '../../../lib/forecast/sarima.ts';
import { forecastAfter } from '../../../lib/forecast/series.ts';
import type { CorePin } from '../../../lib/model/decision.ts';
import { MOST_REPLICAS } from '../../../lib/model/service.ts';
import type { StageSpan } from '../../../lib/model/timeline.ts';
import { instancesFor } from '../../../lib/optimizer/sizing.ts';
import { batchArrivals } from '../load.ts';
import type { Measurement } from '../results/result.ts';
import type { Reading } from '../run/usage.ts';
import { labelsOf, type PlacedVariant, type Variant } from '../run/variants.ts';
import { sleepUntil } from '../run/waiting.ts';
import type { Refusal } from '../scenario/file.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, type Design, deliveryOf, firstRequests, meanOf, type RunContext } from './kind.ts';

type Elasticity = ScenarioOf<'elasticity'>;
type PredictorName = Elasticity['predictors'][number];
/** `wanted` is the count for the forecast, and `needed` the count for the demand that came. */
type PlannedRound = Record<'demand' | 'forecast' | 'wanted' | 'needed', number>;
type Batches = Promise<Measurement[]>;
type Placement = [core: PlacedVariant, edge: PlacedVariant];

const MAX_POINTS = 200;
const NO_EDGE_SERVED =
  'No edge became ready while it was wanted, so the run has no time to its first edge. Lengthen the period.';

function predictorOf(name: PredictorName, season: number): Predictor<unknown> {
  if (name === 'ema') return createEma(DEFAULT_EMA_N);
  return name === 'auto' ? createAuto('UTC') : createSarima({ p: 0, d: 1, q: 0, P: 0, D: 1, Q: 0, m: season });
}

/** The first season only trains. Each later round is sized from the rounds before it, as the paper's optimizer does. */
export async function roundsOf(scenario: Elasticity, name: PredictorName): Promise<PlannedRound[]> {
  const { pattern, season = pattern.length, rounds: count = pattern.length, capacity, period } = scenario;
  const demands = Array.from({ length: season + count }, (_, index) => pattern[index % pattern.length] ?? 0);
  const predictor = predictorOf(name, season);
  const sized = (demand: number): number => Math.min(Math.max(instancesFor(demand, capacity), 1), MOST_REPLICAS);
  const rounds: PlannedRound[] = [];
  for (const [index, demand] of demands.slice(season).entries()) {
    const seen = demands.slice(0, season + index);
    const [forecast = 0] = (await forecastAfter(predictor, seen, 1, { time: 0, interval: period })).values;
    rounds.push({ demand, forecast, wanted: sized(forecast), needed: sized(demand) });
  }
  return rounds;
}

/**
 * Returns each host's CPU in steps of `step` seconds from `began`, so that repetitions can be laid over each other.
 * A busy agent reads its instances less often, so a step with no reading is 0 only if `spans` show none ready then.
 */
export function cpuOverTime(readings: Reading[], began: number, step: number, spans: StageSpan[]): Measurement[] {
  const secondOf = ({ time }: Reading): number => Number((Math.ceil((time - began) / 1000 / step) * step).toFixed(3));
  const ready = spans.filter(({ stage }) => stage === 'ready');
  return [...Map.groupBy(readings, ({ host }) => host)].flatMap(([host, ofHost]) =>
    [...Map.groupBy(ofHost, secondOf)].map(([second, within]) => {
      const time = meanOf(within, 'time') ?? 0;
      const wasServing = ready.some((span) => span.host === host && span.from <= time && time < (span.to ?? Infinity));
      const serviceCpu = meanOf(within, 'serviceCpu') ?? (wasServing ? undefined : 0);
      return { labels: { host, second }, values: { hostCpu: meanOf(within, 'hostCpu'), serviceCpu } };
    }),
  );
}

/** Each round sets the count at its start and sends its clients at its middle, even if earlier ones still run. */
async function playRounds(context: RunContext, rounds: PlannedRound[], period: number, core: CorePin): Batches {
  const { service, signal } = context;
  const began = Date.now();
  const batches: Promise<Measurement>[] = [];
  try {
    for (const [index, { demand, forecast, wanted }] of rounds.entries()) {
      await sleepUntil(began + index * period * 1000, signal);
      await service.pin(wanted, core);
      await sleepUntil(began + (index + 0.5) * period * 1000, signal);
      const labels = { batch: index + 1 };
      const values = { demand, forecast, wanted, ready: (await service.ready()).length };
      context.record({ kind: 'batch', time: Date.now(), labels, values });
      const playing = context.play({ arrivals: batchArrivals(demand, 0) }, labels);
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

async function measure(context: RunContext, scenario: Elasticity, rounds: PlannedRound[], core: CorePin): Batches {
  const { service, usage, signal } = context;
  const since = await service.pin(1, core);
  const began = Date.now();
  const batches = await playRounds(context, rounds, scenario.period, core);
  const step = Math.max(scenario.sampleEvery * 2, Math.ceil((rounds.length * scenario.period) / MAX_POINTS));
  const readings = await usage.since(began, signal);

  const { spans, isCut, now } = await service.timeline(since);
  const skew = now - Date.now();
  const ownSpans = spans.map(({ from, to, ...span }) => ({ ...span, from: from - skew, to: to && to - skew }));
  const cpu = cpuOverTime(readings, began, step, ownSpans);
  const failure = spans.find(({ stage }) => stage === 'failed');
  if (failure) context.warn(`An instance failed on ${failure.host}: ${failure.reason}`);
  const onEdges = isCut ? [] : spans.filter((span) => span.host !== core.host);
  const [ordered, ready] = [onEdges[0], onEdges.find(({ stage }) => stage === 'ready')];
  if (ordered && !ready && !failure) context.warn(NO_EDGE_SERVED);
  const spare = batches.map(({ values }, index) => Number(values.ready) - Number(rounds[index]?.needed));
  const values = {
    firstEdge: ordered && ready && (ready.from - ordered.from) / 1000,
    shortRounds: spare.filter((count) => count < 0).length,
    surplus: spare.reduce((sum, count) => sum + Math.max(count, 0), 0),
  };
  return [{ labels: {}, values }, ...batches, ...cpu];
}

function caseOf(scenario: Elasticity, [core, edge]: Placement, predictor: PredictorName): Case {
  const pin = { host: core.hosts[0] ?? '', count: 1 };
  let rounds: PlannedRound[] | undefined;
  return {
    condition: { ...labelsOf(core.variant), ...labelsOf(edge.variant), predictor },
    placed: [core, edge],
    pulls: edge.variant.build.image !== undefined,
    async prepare(context): Promise<void> {
      rounds ??= await roundsOf(scenario, predictor);
      context.warn(...(await context.images.evict(edge)));
      await context.service.define([core, edge]);
      await context.service.start(1, context.signal, pin);
      await firstRequests(context, 1);
    },
    measure: (context) => measure(context, scenario, rounds ?? [], pin),
  };
}

function placementsOf(scenario: Elasticity, variants: Variant[], refusal: Refusal): Placement[] {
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
    const onCore = { variant: core, hosts: [host] };
    return [onCore, { variant: edge, hosts }];
  });
}

export function elasticity(scenario: Elasticity, variants: Variant[], refusal: Refusal): Design {
  const placements = placementsOf(scenario, variants, refusal);
  const byBatch = { kind: 'lines' as const, x: 'batch', series: ['predictor', 'build'] };
  const byHost = { kind: 'lines' as const, x: 'second', series: ['host'] };
  const byBuild = { kind: 'bars' as const, x: 'build', series: ['predictor'] };
  const core = placements[0]?.[0];
  return {
    cases: placements.flatMap((placement) => scenario.predictors.map((name) => caseOf(scenario, placement, name))),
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
