// Single requests, replayed under Edgetide's policy, a tuned HPA and Knative's defaults. Nothing here is timed.
//
//   TRACES=/path/to/folder npm run bench -- replay
//
// An instance serves one request at a time, and the work is such that the 99th percentile of load keeps 12 busy. A
// table of requests is played whole, with work in proportion to its generated tokens, and its first quarter unscored.
// A trace of counts gives its last day, as Poisson arrivals with exponential work. Its earlier days train the predictor.

import { geometricMean } from 'simple-statistics';
import { table } from '../../cli/support/output.ts';
import { arrivalForecasts } from '../../evaluation/backtest/forecasts.ts';
import { figuresOf, type RequestFigures, STOP_MS } from '../../evaluation/backtest/requests/figures.ts';
import { learningScaler } from '../../evaluation/backtest/requests/learning.ts';
import { knativeScaler, playPeer } from '../../evaluation/backtest/requests/peers.ts';
import { playRequests } from '../../evaluation/backtest/requests/simulation.ts';
import { createAuto } from '../../lib/forecast/auto.ts';
import type { LoadPolicy } from '../../lib/optimizer/load/follow.ts';
import type { Comparison } from './comparison.ts';
import { type Case, caseOf, traceFiles } from './replay/traces.ts';
import { type Tuned, tunedHpa } from './replay/tuned-hpa.ts';

const MAX = 1000;
const GOAL = { late: 0.01, startsPerMinute: 6, worst: 1 };

interface Start {
  words: string;
  ms: number;
  /** The late share that the HPA is tuned to, if it is not to be ours. */
  late?: number;
  /** The most that the geometric mean of our instance time over the HPA's may be. */
  ratio: number;
}

const QUICK: Start = { words: 'a 200 ms start', ms: 200, late: GOAL.late, ratio: 0.7 };
const SLOW: Start = { words: 'a 10 s start', ms: 10_000, ratio: 0.95 };

type Result = Record<'ours' | 'unlimited' | 'knative', RequestFigures> & { name: string; hpa: Tuned };

async function resultOf({ name, workload, scoredFrom, history }: Case, start: Start): Promise<Result> {
  const host = { concurrency: 1, startMs: start.ms, stopMs: STOP_MS, max: MAX, scoredFrom, until: workload.until };
  const forecastAt = await arrivalForecasts(createAuto(), workload, start.ms, history);
  const oursAt = (policy: LoadPolicy): RequestFigures =>
    figuresOf(playRequests(workload, host, learningScaler({ startMs: start.ms, max: MAX }, policy, forecastAt)), host);
  const ours = oursAt({});
  const knative = figuresOf(playPeer(workload, host, knativeScaler(host)), host);
  const hpa = tunedHpa(workload, host, start.late ?? ours.late);
  return { name, ours, unlimited: oursAt({ starts: Infinity }), knative, hpa };
}

const percent = (share: number): string => `${(share * 100).toFixed(2)}%`;

function tableOf(results: Result[]): string[] {
  const headings = [
    '',
    'HPA',
    'target',
    'min',
    ...['Edgetide', 'Any starts', 'Knative'].flatMap((who) => [who, 'late', 'p99', 'starts']),
  ];
  const rows = results.map(({ name, hpa, ours, unlimited, knative }) => [
    name,
    hpa.instances.toFixed(2),
    hpa.setting.target.toFixed(2),
    String(hpa.setting.min),
    ...[ours, unlimited, knative].flatMap(({ instances, late, p99Wait, startsPerMinute }) => [
      `${(instances / hpa.instances).toFixed(2)}×`,
      percent(late),
      `${p99Wait.toFixed(1)} s`,
      startsPerMinute.toFixed(1),
    ]),
  ]);
  const unreached = results
    .filter(({ hpa }) => !hpa.isReached)
    .map(
      ({ name, hpa }) =>
        `On ${name} the HPA cannot reach that share, and is taken at ${percent(hpa.setting.unserved)} late.`,
    );
  const key = 'Under HPA is its mean count, and the others’ instance time is a multiple of that. Starts are a minute.';
  return [...table([headings, ...rows]).split('\n'), key, ...unreached];
}

function comparisonsOf(start: Start, results: Result[], whole: Result[]): Comparison[] {
  const meanOf = (name: string, instances: (result: Result) => number): Comparison['ours'] => ({
    name,
    samples: [geometricMean(results.map(instances))],
  });
  const peer = `an HPA tuned to ${start.late === undefined ? 'our late share' : `${percent(start.late)} late`}`;
  const mean: Comparison = {
    measure: `The geometric mean of the count, with ${start.words}`,
    unit: 'instances',
    ours: meanOf('Edgetide', ({ ours }) => ours.instances),
    peers: [
      meanOf(peer, ({ hpa }) => hpa.instances),
      meanOf('Knative', ({ knative }) => knative.instances),
      meanOf('Edgetide with any starts', ({ unlimited }) => unlimited.instances),
    ],
    target: { ratio: start.ratio, to: peer },
    findings: tableOf([...results, ...whole]),
  };
  if (start !== QUICK) return [mean];
  const worst = (what: string, unit: string, atMost: number, figure: (result: Result) => number): Comparison => ({
    measure: `${what} on the worst trace, with ${start.words}`,
    unit,
    ours: { name: 'Edgetide', samples: [Math.max(...results.map(figure))] },
    peers: [],
    atMost,
  });
  return [
    mean,
    worst('Instance time', 'times the HPA’s', GOAL.worst, ({ ours, hpa }) => ours.instances / hpa.instances),
    worst('Late requests', '%', GOAL.late * 100, ({ ours }) => ours.late * 100),
    worst('Starts', 'starts a minute', GOAL.startsPerMinute, ({ ours }) => ours.startsPerMinute),
  ];
}

export async function run(): Promise<Comparison[]> {
  const rounds = [QUICK, SLOW].map((start) => ({ start, results: [] as Result[], whole: [] as Result[] }));
  for (const { name, path } of traceFiles()) {
    console.error(`Replaying ${name}...`);
    const each = await caseOf(name, path);
    for (const { start, results, whole } of rounds) {
      results.push(await resultOf(each, start));
      // These are shown, but count in no mean or target.
      if (each.isRecorded) whole.push(await resultOf({ ...each, name: `(${name}, all scored)`, scoredFrom: 0 }, start));
    }
  }
  return rounds.flatMap(({ start, results, whole }) => comparisonsOf(start, results, whole));
}
