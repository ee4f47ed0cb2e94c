// How long the default predictor takes to retrain on stored demand, and how long the API waits meanwhile, beside the
// last release.
//
// `edgetide start` opens a store that has two weeks' worth of 30 s samples for each service, and no predictor's state.
// The time runs from the first interval's end until every service has been decided on a forecast. The wait is that of
// the slowest of a stream of small requests, each of which takes several turns of the event loop. Both count only the
// time for which the orchestrator's main thread ran, so that other work on the machine weighs less.

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAuto } from '../../lib/forecast/auto.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { intervalEnd } from '../../lib/model/interval.ts';
import { poisson, seeded } from '../support/random.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { CAPACITY, releasedVersion, THIS_VERSION, type Version } from './fleet-size/catalogue.ts';
import { INTERVAL, inFleet, type SimulatedFleet } from './fleet-size/simulated-fleet.ts';
import type { Size } from './fleet-size/size.ts';
import { alternate, series } from './support/alternate.ts';

const SIZE: Size = { services: 10, hosts: 2, each: 1 };
const SAMPLES = createAuto().history;
const PAUSE_MS = 5;
const PATIENCE_MS = 120_000;

interface Retraining {
  seconds: number;
  longestWaitMs: number;
}

function storeDemand(dataDir: string, { openStore }: Version): void {
  const random = seeded(1);
  const demands = Array.from({ length: SAMPLES }, (_, i) => poisson(CAPACITY * (1 + Math.sin(i / 500) / 2), random));
  const first = intervalEnd(Date.now(), INTERVAL) - (SAMPLES + 1) * INTERVAL * 1000;
  const store = openStore(dataDir);
  try {
    for (const service of store.catalogue.services.keys()) {
      store.record(() => {
        for (const [i, demand] of demands.entries()) {
          const time = first + i * INTERVAL * 1000;
          store.history.addSample({ service, site: DEFAULT_SITE, time, interval: INTERVAL, demand });
        }
      });
      store.commit();
    }
  } finally {
    store.close();
  }
}

/** Asks for one service's last decision until it has a forecast, and then for the next one's. */
async function watch(fleet: SimulatedFleet): Promise<Retraining> {
  const client = await fleet.client;
  const ranMs = (): number => Number.parseInt(readFileSync(`/proc/${fleet.pid}/schedstat`, 'utf8'), 10) / 1e6;
  const requests: { answered: number; from: number; ms: number }[] = [];
  const deadline = Date.now() + PATIENCE_MS;
  let began = Infinity;
  for (let trained = 0; trained < SIZE.services; await sleep(PAUSE_MS)) {
    const from = ranMs();
    if (Date.now() > deadline)
      throw new Error(`Only ${trained} services had a forecast after ${PATIENCE_MS / 1000} s.`);
    const [decision] = (await client.history(`s${trained}`, 1)).decisions;
    requests.push({ answered: Date.now(), from, ms: ranMs() - from });
    if (typeof decision?.forecast !== 'number') continue;
    began = Math.min(began, intervalEnd(decision.time, INTERVAL) - INTERVAL * 1000);
    trained++;
  }
  const meanwhile = requests.filter(({ answered }) => answered >= began);
  const seconds = (ranMs() - Number(meanwhile[0]?.from)) / 1000;
  return { seconds, longestWaitMs: Math.max(...meanwhile.map(({ ms }) => ms)) };
}

function retrainer(version: Version): () => Promise<Retraining> {
  const prepare = (dataDir: string): void => storeDemand(dataDir, version);
  return () => inFleet(SIZE, watch, version, prepare);
}

export async function run({ rounds = 1 }: BenchOptions): Promise<Comparison[]> {
  const contenders = { ours: retrainer(THIS_VERSION), released: retrainer(await releasedVersion()) };
  const { ours, released } = await alternate(contenders, rounds);
  const compare = (measure: string, unit: string, figure: keyof Retraining): Comparison => ({
    measure,
    unit,
    ours: series(
      'this version',
      ours.map((each) => each[figure]),
    ),
    peers: [
      series(
        'the last release',
        released.map((each) => each[figure]),
      ),
    ],
    aheadOf: ['the last release'],
  });
  return [
    compare(`Retraining ${SIZE.services} services`, 's', 'seconds'),
    { ...compare('The API’s longest wait meanwhile', 'ms', 'longestWaitMs'), atMost: 100 },
  ];
}
