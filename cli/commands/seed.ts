import type { Command } from 'commander';
import type { Trace } from '../../evaluation/backtest/trace.ts';
import { scalesOnCpu } from '../../lib/model/capacity.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import { resample } from '../../lib/model/resample.ts';
import { MOST_SEED_ROWS, MOST_SEEDED_SAMPLES, type Seed, type Seeded } from '../../lib/model/seed.ts';
import { plural } from '../../lib/model/units.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { isoSeconds, joinLines, report } from '../support/output.ts';
import { addTraceOptions, readTraceFor, TRACE_ARGUMENT, type TraceFlags } from '../support/trace-options.ts';

type SeedFlags = ClientOptions & TraceFlags & { site?: string };

export function seedCommand(): Command {
  const command = clientCommand('seed', 'fill a service’s history from a trace, so that its predictors start trained')
    .argument('<service>', 'the service’s name')
    .argument('<trace>', TRACE_ARGUMENT)
    .option('--site <name>', 'the site whose clients the trace is of (default: default)')
    .action(runSeed);
  return addTraceOptions(command);
}

async function runSeed(service: string, path: string, flags: SeedFlags): Promise<void> {
  const client = clientOf(flags);
  // This also checks that the service exists, before reading what may be a long log.
  const isCpu = scalesOnCpu(await client.service(service));
  const { interval } = await client.status();
  const trace = await readTraceFor(path, { ...flags, logInterval: Math.ceil(interval), isCpu });
  if (trace.interval === undefined)
    console.error(`Each row is taken as one of the fleet’s intervals of ${interval} s.`);
  const seed = withinLimit(trace, interval, isCpu);
  const seeded = await client.seed(service, { ...seed, site: flags.site, timeZone: flags.timeZone });
  report(flags, seeded, seededText(topicOf({ service, site: flags.site ?? DEFAULT_SITE }), seeded, seed, isCpu));
}

/** Fits a trace into one request: first by joining rows to the fleet's interval, then by dropping the oldest. */
function withinLimit({ rows, interval }: Trace, fleetInterval: number, isCpu: boolean): Seed {
  const demand = rows.map((row) => row.demand);
  let run = { start: rows[0]?.time ?? 0, interval: interval ?? fleetInterval, demand };
  if (rows.length > MOST_SEED_ROWS && run.interval < fleetInterval) run = resample(run, fleetInterval, isCpu);
  const dropped = Math.max(0, run.demand.length - MOST_SEED_ROWS);
  if (dropped > 0) console.error(`Only the newest ${MOST_SEED_ROWS} of ${run.demand.length} rows are sent.`);
  const start = rows[0]?.time === undefined ? undefined : run.start + dropped * Math.round(run.interval * 1000);
  return { start, interval: run.interval, demand: run.demand.slice(dropped) };
}

function seededText(service: string, seeded: Seeded, seed: Seed, isCpu: boolean): string {
  const { added, kept, replaced, from, to, interval, shiftedWeeks, cut } = seeded;
  const [start, end] = [from, to].map(isoSeconds);
  const direction = shiftedWeeks > 0 ? 'forward' : 'back';
  const joined = isCpu ? 'averaged' : 'summed';
  const change = seed.interval < interval ? joined : 'spread evenly, so they look calmer than live demand will';
  const lines = [
    `Added ${plural(added, 'sample')} of ${interval} s to the history of ${service}, from ${start} to ${end}.`,
    replaced > 0 && `They replace the last seed, of ${plural(replaced, 'sample')}.`,
    seed.start === undefined && 'The trace has no times, so it ends where the history begins.',
    shiftedWeeks !== 0 &&
      `The trace was moved ${direction} by ${plural(Math.abs(shiftedWeeks), 'week')}, which keeps weekday and time of day.`,
    seed.interval !== interval && `Its rows of ${seed.interval} s were ${change}.`,
    cut && `Its oldest part was left out, being past the retention or the limit of ${MOST_SEEDED_SAMPLES} samples.`,
    kept > 0 && `Left as they were, since their demand was observed: ${plural(kept, 'interval')}.`,
    'Predictors retrain at the next interval.',
  ];
  return joinLines(lines);
}
