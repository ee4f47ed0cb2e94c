import { arrivalForecasts } from '../../../evaluation/backtest/forecasts.ts';
import { learningScaler } from '../../../evaluation/backtest/requests/learning.ts';
import { hpaScaler, playPeer } from '../../../evaluation/backtest/requests/peers.ts';
import { type Played, playRequests, type SimulatedHost } from '../../../evaluation/backtest/requests/simulation.ts';
import type { Workload } from '../../../evaluation/backtest/requests/workload.ts';
import { createAuto } from '../../../lib/forecast/auto.ts';
import { caseOf } from '../replay/traces.ts';
import type { Lane } from './score.ts';

/** Reads the requests that the environment names. */
export async function raceWorkload({ RACE_TRACE, RACE_SECONDS }: NodeJS.ProcessEnv): Promise<Workload> {
  const remedy = 'Set RACE_TRACE to a CSV file with a row for each request.';
  if (!RACE_TRACE) throw new Error(`No trace is given. ${remedy}`);
  const limitMs = 1000 * Number(RACE_SECONDS || Infinity);
  if (!(limitMs >= 1000)) throw new Error(`RACE_SECONDS is ${RACE_SECONDS}. Give a number from 1, or leave it out.`);
  const { workload, isRecorded } = await caseOf(RACE_TRACE, RACE_TRACE);
  if (!isRecorded) throw new Error(`${RACE_TRACE} has only counts. ${remedy}`);
  const until = Math.min(workload.until, Number(workload.times[0]) + limitMs);
  const times = workload.times.filter((time) => time < until);
  return { ...workload, times, work: workload.work.subarray(0, times.length), until };
}

/** What the replay predicts for Edgetide and the HPA, given the times that their instances took to start and stop. */
export async function replayed(workload: Workload, lanes: [Lane, Lane], max: number): Promise<[Played, Played]> {
  const hostOf = ({ startMs, stopMs }: Lane): SimulatedHost => {
    return { concurrency: 1, startMs, stopMs, max, scoredFrom: 0, until: workload.until };
  };
  const [ours, theirs] = [hostOf(lanes[0]), hostOf(lanes[1])];
  const forecastAt = await arrivalForecasts(createAuto(), workload, ours.startMs);
  return [
    playRequests(workload, ours, learningScaler({ startMs: ours.startMs, max }, {}, forecastAt)),
    playPeer(workload, theirs, hpaScaler(theirs)),
  ];
}
