// One round of decisions in a large fleet, beside a tenth of that fleet.
import { setTimeout as sleep } from 'node:timers/promises';
import type { BenchOptions, Comparison, Series } from './comparison.ts';
import { INTERVAL, inFleet, isWhole, type Round } from './fleet-size/simulated-fleet.ts';
import { nameOf, type Size } from './fleet-size/size.ts';

const LARGE: Size = { services: 1000, hosts: 200, each: 5 };
const TENTH: Size = { services: 100, hosts: 20, each: 5 };
// Intervals end at the same moments for both, so the two fleets take turns rather than run together.
const TURNS = 2;
const WAIT_MS = 2000;
// The predictor gives a spread from its tenth interval.
const WARM_UP_ROUNDS = 13;

function measureRounds(size: Size, count: number): Promise<Round[]> {
  return inFleet(size, async (fleet) => {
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
  });
}

export async function run({ rounds = 10 }: BenchOptions): Promise<Comparison[]> {
  const taken = new Map<Size, Round[]>([LARGE, TENTH].map((size) => [size, []]));
  for (let turn = 0; turn < TURNS; turn++) {
    for (const [size, all] of taken) all.push(...(await measureRounds(size, Math.ceil(rounds / TURNS))));
  }
  const compare = (measure: string, unit: string, figure: (round: Round) => number): Comparison => {
    const series = (size: Size): Series => ({ name: nameOf(size), samples: (taken.get(size) ?? []).map(figure) });
    return { measure, unit, ours: series(LARGE), peers: [series(TENTH)], target: { ratio: 12, to: nameOf(TENTH) } };
  };
  return [
    { ...compare('One round of decisions', 'ms', ({ ms }) => ms), atMost: 250 },
    compare('The orchestrator’s resident memory', 'MB', ({ residentMegabytes }) => residentMegabytes),
  ];
}
