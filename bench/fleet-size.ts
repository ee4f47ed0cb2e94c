// One round of decisions in a large fleet, beside a tenth of that fleet.
import type { BenchOptions, Comparison, Series } from './comparison.ts';
import { measureRounds, type Round, type Size } from './fleet-size/simulated-fleet.ts';

const LARGE: Size = { services: 1000, hosts: 200 };
const TENTH: Size = { services: 100, hosts: 20 };
// Intervals end at the same moments for both, so the two fleets take turns rather than run together.
const TURNS = 2;

function nameOf({ services, hosts }: Size): string {
  return `${services} services on ${hosts} hosts`;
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
    compare('The orchestrator’s resident memory', 'MB', ({ residentBytes }) => residentBytes / 1e6),
  ];
}
