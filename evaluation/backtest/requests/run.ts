import { formatNumber } from '../../../lib/model/units.ts';
import { instancesFor } from '../../../lib/optimizer/sizing.ts';
import { arrivalForecasts } from '../forecasts.ts';
import {
  fixedVariants,
  geometricSteps,
  type PolicySettings,
  type PolicyVariant,
  percent,
  targetVariants,
} from '../policies.ts';
import type { PolicyName, Run } from '../result.ts';
import { figuresOf, LATE_MS } from './figures.ts';
import { learningScaler } from './learning.ts';
import { fixedScaler, hpaScaler, knativeScaler, playPeer } from './peers.ts';
import { type Played, playRequests, type RequestScaler, type SimulatedHost } from './simulation.ts';
import { meanWorkMs, sumsBy, type Workload } from './workload.ts';

/** Single requests, and the host that they are played against. */
export interface RequestReplay {
  workload: Workload;
  host: SimulatedHost;
}

// Every setting plays every request, so these sweeps are coarser than those of counts.
const TARGETS = geometricSteps(1.6, 0.05, 24);
const WAITS_MS = geometricSteps(8000, 125, 13);

async function variantsOf(
  name: PolicyName,
  settings: PolicySettings,
  replay: RequestReplay,
): Promise<PolicyVariant<() => Played>[]> {
  const { workload, host } = replay;
  if (name === 'hpa' || name === 'knative') {
    const scalerOf = (target: number): RequestScaler =>
      name === 'hpa' ? hpaScaler(host, target, settings.min) : knativeScaler(host, target);
    return targetVariants(name, settings, TARGETS, (target) => () => playPeer(workload, host, scalerOf(target)));
  }
  if (name === 'fixed') {
    const peak = instancesFor(
      busyByRow(replay).reduce((most, busy) => Math.max(most, busy), 1),
      1,
    );
    return fixedVariants(settings, peak, host.max, (count) => () => playPeer(workload, host, fixedScaler(host, count)));
  }
  const { goal, predictors } = settings;
  const forecastAt = predictors.auto && (await arrivalForecasts(predictors.auto, workload, host.startMs));
  const playAt = (responseMs?: number) => (): Played =>
    playRequests(
      workload,
      host,
      learningScaler({ startMs: host.startMs, max: host.max, responseMs }, { goal }, forecastAt),
    );
  const workMs = meanWorkMs(workload);
  const swept = WAITS_MS.map((waitMs) => Math.round(workMs + waitMs)).map((responseMs) => ({
    setting: responseMs / 1000,
    words: `response time ${formatNumber(responseMs / 1000)} s`,
    scaler: playAt(responseMs),
  }));
  return [{ setting: goal, words: `goal ${percent(goal)}`, scaler: playAt() }, ...swept];
}

/** Returns how many instances the work that arrives in each row would keep busy. */
function busyByRow({ workload: { times, work, trace }, host }: RequestReplay): Float64Array {
  const step = trace.interval * 1000;
  return sumsBy(step, trace.rows.length, times, work).map((ms) => ms / step / host.concurrency);
}

function meanCounts({ trace }: Workload, changes: Played['counts']): Float64Array {
  const step = trace.interval * 1000;
  const means = new Float64Array(trace.rows.length);
  for (const [i, [from, count]] of changes.entries()) {
    const to = Math.min(changes[i + 1]?.[0] ?? Infinity, means.length * step);
    for (let row = Math.floor(from / step); row * step < to; row++)
      means[row] = (means[row] ?? 0) + (count * (Math.min(to, (row + 1) * step) - Math.max(from, row * step))) / step;
  }
  return means.map((mean) => Math.round(mean * 100) / 100);
}

/** The instance time that the scored work itself takes, with never less than one instance. */
function leastMs(replay: RequestReplay): number {
  const { workload, host } = replay;
  const step = workload.trace.interval * 1000;
  return busyByRow(replay).reduce((sum, busy, row) => {
    const isScored = row >= Math.round(host.scoredFrom / step);
    return isScored ? sum + Math.max(busy * step, Math.min(step, host.until - row * step)) : sum;
  }, 0);
}

/** Plays a policy at its chosen setting and, with `sweep`, at each of the others. `onDone` gets the finished share. */
export async function playPolicy(
  policy: PolicyName,
  settings: PolicySettings,
  replay: RequestReplay,
  sweep: boolean,
  onDone: (share: number) => void,
): Promise<Run[]> {
  const { workload, host } = replay;
  const { times, trace } = workload;
  const least = leastMs(replay);
  const variants = (await variantsOf(policy, settings, replay)).slice(0, sweep ? undefined : 1);
  return variants.map(({ scaler: play, ...variant }, i) => {
    const played = play();
    const { waits, instanceMs, counts } = played;
    const { late, p99Wait, startsPerMinute } = figuresOf(played, host);
    const changes = counts.filter(([time]) => time > 0 && time >= host.scoredFrom && time < host.until).length;
    const used = { instanceHours: instanceMs / 3_600_000, warmHours: 0, cost: instanceMs / least, changes };
    const areLate = waits.map((wait) => Number(wait > LATE_MS));
    onDone((i + 1) / variants.length);
    return {
      policy,
      ...variant,
      counts: meanCounts(workload, counts),
      late: sumsBy(trace.interval * 1000, trace.rows.length, times.subarray(times.length - waits.length), areLate),
      score: { unserved: late, p99Wait, startsPerMinute, ...used },
    };
  });
}
