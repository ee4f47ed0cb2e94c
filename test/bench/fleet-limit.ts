// Gives one orchestrator ever larger fleets, which differ in one dimension, until something gives way.
//
// Each size gets a new orchestrator, set up as in fleet-size.ts. The run stops at the first size that does not hold,
// so the limit lies between the last two. `--sizes 4000,5000,6000 --rounds 5` takes a closer look.
// fleet-size/dimensions.ts gives the sizes, and the rest of each fleet. `limit-services` gives a service one or two
// instances, so 8,000 services have 12,000.
//
// The interval is 5 s, and a tenth of the services change their count in each round. A service's maximum is twice its
// usual count. The queries come from dnsperf over UDP on loopback, with EDNS and at most 100 in flight. They ask for
// one more service, which has four instances.
//
// A fleet gets up to 90 s to start its instances. It is then watched for three rounds, and holds if:
// - in two of the rounds, every service is decided and commanded within 3 s;
// - no link to an agent drops, and the API gives the whole status within 30 s after each round;
// - resident memory stays within 4,000 MB;
// - 99% of the wanted rate of queries is answered.
//
// The simulated agents are one thread, which shares the cores with the orchestrator and dnsperf. So a result warns if
// the agents were over 50% busy, or if the orchestrator waited for a core over 20% of the time: the limit may then be
// higher on a machine of its own. Wherever a published run gave way, the orchestrator's busiest thread ran over 80%
// of the time. The limit may be lower in real use, since the links have no TLS, delay or loss, the history is short,
// and there is no etcd or open dashboard.

import { performance } from 'node:perf_hooks';
import { EdgetideError } from '../../lib/model/errors.ts';
import { allFinished } from '../lab/harness/command.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import type { Benchmark, Comparison, Series } from './comparison.ts';
import { DIMENSIONS } from './fleet-size/dimensions.ts';
import { findingsOf, LONGEST_ROUND_MS, type Observed, type Step, whatGaveWay } from './fleet-size/limit.ts';
import { INTERVAL, inFleet, isWhole, type Round, type SimulatedFleet } from './fleet-size/simulated-fleet.ts';
import { nameOf, type Size } from './fleet-size/size.ts';
import { openFileLimit, watchBusiestThread } from './support/process-usage.ts';

// Long enough to see that a round is late, and over before the next one.
const WAIT_MS = LONGEST_ROUND_MS + 500;
const LONGEST_SETTLING_MS = 90_000;
// A listener, the event stream, and a connection for commands.
const FILES_PER_AGENT = 3;

/** Undefined if the orchestrator's API failed or gave no answer. */
async function ifAnswered<Result>(work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof EdgetideError) return undefined;
    throw error;
  }
}

/** Starting every instance at once is more work than any round, and is not judged. */
async function settle(fleet: SimulatedFleet, size: Size): Promise<void> {
  const deadline = performance.now() + LONGEST_SETTLING_MS;
  while (fleet.isRunning && performance.now() < deadline) {
    const round = await ifAnswered(fleet.watchRound(WAIT_MS));
    if (round && round.ms <= LONGEST_ROUND_MS && isWhole(round, size)) break;
  }
  fleet.forgetDroppedLinks();
}

async function observe(fleet: SimulatedFleet, size: Size, count: number): Promise<Observed> {
  const watchRounds = async (): Promise<Round[]> => {
    const rounds: Round[] = [];
    while (rounds.length < count) rounds.push(await fleet.watchRound(WAIT_MS));
    return rounds;
  };
  const asking = size.queries ? fleet.ask(size.queries, count * INTERVAL) : undefined;
  const [rounds, answered] = await allFinished([watchRounds(), asking]);
  return { size, rounds, answered };
}

async function takeStep(fleet: SimulatedFleet, size: Size, rounds: number): Promise<Step> {
  await settle(fleet, size);
  const ended = { size, rounds: [], gaveWay: ['the orchestrator’s process ended'] };
  if (!fleet.isRunning) return ended;
  const [since, busiestThread] = [performance.eventLoopUtilization(), watchBusiestThread(fleet.pid)];
  const observed = await ifAnswered(observe(fleet, size, rounds));
  if (!fleet.isRunning) return ended;
  const usage = { busiestThread: busiestThread(), agentsBusy: performance.eventLoopUtilization(since).utilization };
  if (!observed) return { size, rounds: [], gaveWay: ['its API did not answer'], usage };
  return { ...observed, gaveWay: whatGaveWay(observed), usage };
}

async function grow(sizes: Size[], rounds: number): Promise<Step[]> {
  const steps: Step[] = [];
  for (const size of sizes) {
    console.error(`  ${nameOf(size)}...`);
    const step = await inFleet(size, (fleet) => takeStep(fleet, size, rounds));
    steps.push(step);
    if (step.gaveWay.length > 0) break;
  }
  return steps;
}

function comparisonOf(steps: Step[]): Comparison {
  const findings = findingsOf(steps);
  const [largest, ...smaller] = steps.filter(({ gaveWay }) => gaveWay.length === 0).reverse();
  if (!largest) throw new Error(`${findings.join(' ')} Begin with a smaller fleet, by --sizes.`);
  const series = ({ size, rounds }: Step): Series => ({ name: nameOf(size), samples: rounds.map(({ ms }) => ms) });
  return { measure: 'One round of decisions', unit: 'ms', ours: series(largest), peers: smaller.map(series), findings };
}

export function limitOf(dimension: keyof typeof DIMENSIONS): Benchmark {
  const { sizes: usual, most, fleetOf } = DIMENSIONS[dimension];
  return {
    async run({ rounds = 3, sizes = usual }) {
      if (Math.max(...sizes) > most)
        throw new Error(`It simulates at most ${most} ${dimension}. Give smaller --sizes.`);
      const files = FILES_PER_AGENT * fleetOf(Math.max(...sizes)).hosts;
      if (files > openFileLimit())
        throw new Error(`Its simulated agents need ${files} open files. Raise \`ulimit -n\`, or give smaller --sizes.`);
      if (dimension === 'queries') requirePrograms('dnsperf');
      return [comparisonOf(await grow(sizes.map(fleetOf), rounds))];
    },
  };
}
