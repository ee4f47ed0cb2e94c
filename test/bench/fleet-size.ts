// One round of decisions in a large fleet, beside the last release and beside a tenth of that fleet.
//
// `edgetide start` runs over simulated agents that speak the real API and share the machine's cores. The flow is the
// default one with no damping, so each round of the large fleet sends about 200 commands. The store is new, with its
// catalogue written beforehand. The last release is built from this repository's history.
//
// A round lasts from the interval's end until every service is decided and every command has reached its agent. A
// service that a burst resizes later in the interval is left out of that time. `edgetide start` keeps V8's heap
// small, which costs a round some time in collecting garbage.

import { setTimeout as sleep } from 'node:timers/promises';
import type { BenchOptions, Comparison, Series } from './comparison.ts';
import type { Version } from './fleet-size/catalogue.ts';
import { releasedVersion, THIS_VERSION } from './fleet-size/catalogue.ts';
import { INTERVAL, inFleet, isWhole, type Round } from './fleet-size/simulated-fleet.ts';
import { nameOf, type Size } from './fleet-size/size.ts';

const LARGE: Size = { services: 1000, hosts: 200, each: 5 };
const TENTH: Size = { services: 100, hosts: 20, each: 5 };
// Intervals end at the same moments for all, so the fleets take turns rather than run together.
const TURNS = 2;
const WAIT_MS = 2000;
// The predictor gives a spread from its tenth interval.
const WARM_UP_ROUNDS = 13;

function measureRounds(size: Size, version: Version, count: number): Promise<Round[]> {
  return inFleet(
    size,
    async (fleet) => {
      await sleep(WARM_UP_ROUNDS * INTERVAL * 1000);
      const rounds: Round[] = [];
      while (rounds.length < count) {
        const round = await fleet.watchRound(WAIT_MS);
        if (!isWhole(round, size)) {
          const { decisions, commands, instances } = round;
          throw new Error(`A round had only ${decisions} decisions, ${commands} commands and ${instances} instances.`);
        }
        rounds.push(round);
      }
      return rounds;
    },
    version,
  );
}

export async function run({ rounds = 10 }: BenchOptions): Promise<Comparison[]> {
  const ours = { name: nameOf(LARGE), size: LARGE, version: THIS_VERSION, rounds: [] as Round[] };
  const released = { name: 'the last release', size: LARGE, version: await releasedVersion(), rounds: [] as Round[] };
  const tenth = { name: nameOf(TENTH), size: TENTH, version: THIS_VERSION, rounds: [] as Round[] };
  for (let turn = 0; turn < TURNS; turn++) {
    for (const each of [ours, released, tenth])
      each.rounds.push(...(await measureRounds(each.size, each.version, Math.ceil(rounds / TURNS))));
  }
  const compare = (measure: string, unit: string, figure: (round: Round) => number): Comparison => {
    const series = ({ name, rounds }: typeof ours): Series => ({ name, samples: rounds.map(figure) });
    return {
      measure,
      unit,
      ours: series(ours),
      peers: [series(released), series(tenth)],
      target: { ratio: 0.6, to: released.name },
    };
  };
  return [
    { ...compare('One round of decisions', 'ms', ({ ms }) => ms), atMost: 250 },
    compare('The orchestrator’s resident memory', 'MB', ({ residentMegabytes }) => residentMegabytes),
  ];
}
