import { randomInt } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import type { Client } from '../../../lib/client/client.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { packageVersion } from '../../../lib/support/package-version.ts';
import { Generator } from '../generator/generator.ts';
import { QUANTITIES } from '../kinds/quantities.ts';
import type { Labels, Provenance, Result, Run } from '../results/result.ts';
import type { LoadedScenario } from '../scenario/load.ts';
import { Images } from './images.ts';
import { destinationOf, type Plan, planFor } from './plan.ts';
import { waitForFleet } from './recovery.ts';
import { interleave, timeLeft } from './schedule.ts';
import { Subject } from './subject.ts';
import { INTERRUPTED, type LinkedCase, type Rig, runTrial } from './trial.ts';
import type { KnownHost } from './variants.ts';

/** Starting and removing an instance, as a first guess. */
const OVERHEAD_SECONDS = 5;

export type Progress =
  | { type: 'planned'; runs: number; seed: number; notes: string[] }
  | { type: 'waiting'; reason: string; seconds: number }
  | { type: 'run'; number: number; runs: number; repetition: number; condition: Labels; secondsLeft: number }
  | { type: 'ran'; number: number; error?: string; warnings: string[] };

export interface Options {
  /** False leaves links as they are, whatever the scenario says. */
  shaping?: boolean;
  /** After an interruption, do not wait for its instances to be gone. */
  leavesAtOnce?: boolean;
  signal: AbortSignal;
  onProgress(progress: Progress): void;
  /** After each run, with all that there is so far. */
  onResult(result: Result): Promise<void>;
}

function describeHost({ name, info }: KnownHost): Provenance['hosts'][number] {
  const { architecture, version } = info;
  const { cpus, memory } = info.runtimes.find(({ hardware }) => hardware)?.hardware ?? info;
  const runtimes = info.runtimes.map((runtime) => [runtime.name, runtime.version].filter(Boolean).join(' '));
  return { name, architecture, cpus, memory, runtimes, version };
}

async function runAll(rig: Rig, plan: Plan, result: Result, options: Options): Promise<void> {
  const { signal, onProgress, onResult } = options;
  const slots = interleave(plan.cases, rig.scenario, result.seed);
  const took = new Map<LinkedCase, number>();
  const guess = (plan.seconds + OVERHEAD_SECONDS + rig.scenario.coolDown) * 1000;
  const runs = slots.length;
  result.planned = runs;
  onProgress({ type: 'planned', runs, seed: result.seed, notes: result.notes });
  for (const [index, slot] of slots.entries()) {
    const seconds = rig.scenario.startTimeout;
    const obstacle = await waitForFleet(rig, slot.case, signal, (reason) =>
      onProgress({ type: 'waiting', reason, seconds }),
    );
    if (signal.aborted) return;
    if (obstacle) return void result.notes.unshift(`It ended early, after waiting ${seconds} s. ${obstacle}`);
    const [number, secondsLeft] = [index + 1, Math.round(timeLeft(slots.slice(index), took, guess) / 1000)];
    onProgress({ type: 'run', number, runs, repetition: slot.repetition, condition: slot.case.condition, secondsLeft });
    const run: Run = await runTrial(rig, slot, number, signal);
    took.set(slot.case, run.ended - run.began);
    result.runs.push(run);
    result.ended = run.ended;
    // Until the last run has ended, what is on disk is that of an experiment that was cut short.
    result.interrupted = number < runs || run.error === INTERRUPTED;
    onProgress({ type: 'ran', number, error: run.error, warnings: [...new Set(run.warnings)] });
    await onResult(result);
  }
}

/** Throws only before the first run. Whatever happens, it takes its service and its shaping away again. */
export async function runExperiment(client: Client, file: LoadedScenario, options: Options): Promise<Result> {
  const { name, scenario, quick } = file;
  const status = await client.status();
  const plan = planFor(file, status, options.shaping !== false);
  const subject = new Subject(client, scenario);
  const { address } = await lookup(client.hostname);
  const destination = destinationOf(file, status, subject.name, address);
  const images = new Images(client, subject, plan.variants);
  const notes = [...file.notes, ...plan.notes];
  const generator = await Generator.start();
  try {
    const began = Date.now();
    const result: Result = {
      ...{ name, scenario, quick, notes, began, ended: began, planned: 0, interrupted: true, runs: [] },
      seed: scenario.seed ?? randomInt(2 ** 32),
      versions: { edgetide: packageVersion(), node: process.versions.node },
      hosts: plan.hosts.map(describeHost),
      images: await images.resolve(file),
      quantities: QUANTITIES,
      figures: plan.figures,
    };
    await runAll({ client, scenario, subject, images, generator, destination }, plan, result, options);
    return result;
  } finally {
    await generator.close();
    await subject.remove(options.leavesAtOnce).catch((error: unknown) => {
      // First, since a terminal shows only the first notes.
      notes.unshift(`Its service is left; remove it with \`edgetide delete ${subject.name}\`. ${messageOf(error)}`);
    });
  }
}
