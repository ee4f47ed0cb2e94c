import type { Client } from '../../../lib/client/client.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import type { Generator } from '../generator/generator.ts';
import type { Run } from '../results/result.ts';
import type { Scenario } from '../scenario/schema.ts';
import type { Destination } from '../visit.ts';
import type { Images } from './images.ts';
import type { Bench, Case } from './kind.ts';
import { type Links, whileShaped } from './links.ts';
import { conditionText } from './progress-text.ts';
import type { Slot } from './schedule.ts';
import type { Subject } from './subject.ts';
import { UsageWatch } from './usage.ts';
import { sleepUntil } from './waiting.ts';

export const INTERRUPTED = 'It was interrupted.';

/** What all of an experiment's runs share. */
export interface Rig {
  client: Client;
  scenario: Scenario;
  subject: Subject;
  images: Images;
  generator: Generator;
  destination: Omit<Destination, 'path'>;
}

export type LinkedCase = Case & { links: Links };

function benchFor(rig: Rig, { placed }: Case, run: Run, signal: AbortSignal): Bench {
  const { client, scenario, subject, images, generator } = rig;
  const destination = { ...rig.destination, path: placed[0]?.variant.path ?? '/' };
  const hosts = placed.flatMap((each) => each.hosts);
  let hasWarned = false;
  return {
    ...{ subject, images, destination, signal },
    usage: new UsageWatch(client, subject.name, hosts, scenario.sampleEvery),
    record: (row) => void run.rows.push(row),
    warn: (...warnings) => void run.warnings.push(...warnings),
    async play(load, labels = {}) {
      const { requests, warning } = await generator.play(
        { ...load, destination, timeoutMs: scenario.timeout * 1000 },
        signal,
      );
      for (const { time, address, error, ...values } of requests) {
        run.rows.push({ kind: 'request', time, labels: address ? { ...labels, address } : labels, values, error });
      }
      if (warning && !hasWarned) run.warnings.push(`${conditionText({ ...run.condition, ...labels })}: ${warning}`);
      hasWarned ||= warning !== undefined;
      signal.throwIfAborted();
      return requests;
    },
  };
}

/** Never throws: a run that fails is a result, and keeps the rows that it has. */
export async function runTrial(rig: Rig, slot: Slot<LinkedCase>, number: number, signal: AbortSignal): Promise<Run> {
  const { case: trial, repetition } = slot;
  const began = Date.now();
  const run: Run = {
    number,
    repetition,
    condition: trial.condition,
    began,
    ended: began,
    rows: [],
    measures: [],
    warnings: [],
  };
  const bench = benchFor(rig, trial, run, signal);
  try {
    await trial.prepare(bench);
    await sleepUntil(Date.now() + rig.scenario.coolDown * 1000, signal);
    run.measures = await whileShaped(rig.client, trial.placed, trial.links, async () => {
      await bench.usage.start(signal);
      return trial.measure(bench);
    });
  } catch (error) {
    run.error = signal.aborted ? INTERRUPTED : messageOf(error);
  }
  for (const row of await bench.usage.stop()) run.rows.push(row);
  await rig.subject.stop(signal).catch((error: unknown) => {
    if (!signal.aborted) run.warnings.push(`Its instances could not be removed: ${messageOf(error)}`);
  });
  // A new service has no back-off, which would delay the next run's start.
  if (run.error && !signal.aborted) await rig.subject.remove(true).catch(() => undefined);
  return { ...run, ended: Date.now() };
}
