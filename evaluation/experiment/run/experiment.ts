import { randomInt } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { shuffle } from 'simple-statistics';
import type { Client } from '../../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { packageVersion } from '../../../lib/support/package-version.ts';
import { Generator } from '../generator/generator.ts';
import type { Case } from '../kinds/kind.ts';
import { QUANTITIES } from '../results/quantities.ts';
import type { Labels, Provenance, Result, RunRecord } from '../results/result.ts';
import type { LoadedScenario } from '../scenario/file.ts';
import { HostImages } from './images.ts';
import { destinationOf, type Plan, planFor } from './plan.ts';
import type { ScheduledRun } from './run-case.ts';
import { INTERRUPTED, type LinkedCase, runCase, type Setup } from './run-case.ts';
import { ExperimentService } from './service.ts';
import type { KnownHost } from './variants.ts';
import { until } from './waiting.ts';

/** The same numbers for one seed on any machine: a Weyl sequence, scrambled as in MurmurHash3's last step. */
function randomFrom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x9e37_79b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85eb_ca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2_ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** Every case once in each repetition, in a new order each time, so that drift in the fleet favours none. */
export function interleave<Case>(
  cases: readonly Case[],
  { warmUp, repetitions }: { warmUp: number; repetitions: number },
  seed: number,
): ScheduledRun<Case>[] {
  const random = randomFrom(seed);
  return Array.from({ length: warmUp + repetitions }, (_, round) =>
    shuffle([...cases], random).map((each) => ({ case: each, repetition: Math.max(round - warmUp + 1, 0) })),
  ).flat();
}

/** In milliseconds. A case is expected to take as long as it last did, or else as long as the others do on average. */
export function timeLeft<Case>(
  slots: readonly ScheduledRun<Case>[],
  took: ReadonlyMap<Case, number>,
  guess: number,
): number {
  const usual = took.size > 0 ? [...took.values()].reduce((sum, ms) => sum + ms) / took.size : guess;
  return slots.reduce((sum, slot) => sum + (took.get(slot.case) ?? usual), 0);
}

/** What would make a run fail at once, or let it find an instance that it did not start. */
async function findObstacle(client: Client, serviceName: string, { placed }: Case): Promise<string | undefined> {
  const { hosts, services } = await client.status();
  const needed = placed.flatMap((each) => each.hosts);
  const lost = needed.find((name) => hosts.find((host) => host.name === name)?.state !== 'up');
  if (lost) return `Host ${lost} is not up.`;
  const own = services.find(({ name }) => name === serviceName);
  if (!own || own.desired + own.instances.length === 0) return undefined;
  await client.hold(serviceName, { kind: 'pinned', count: 0 });
  return 'Instances of the last run are still there.';
}

/**
 * Without this, a restart of the orchestrator or of an agent would fail every run that is left, within a second.
 * Gives what is still in the way after `startTimeout`, if anything.
 */
export async function waitForFleet(
  { client, service, scenario }: Setup,
  next: Case,
  signal: AbortSignal,
  onWaiting: (reason: string) => void,
): Promise<string | undefined> {
  let obstacle: string | undefined;
  async function isClear(): Promise<boolean> {
    const before = obstacle;
    obstacle = await findObstacle(client, service.name, next).catch((error: unknown) =>
      error instanceof EdgetideError ? error.problem : messageOf(error),
    );
    if (obstacle && !before) onWaiting(obstacle);
    return !obstacle;
  }
  await until('the fleet is ready', isClear, scenario.startTimeout, signal).catch(() => undefined);
  return obstacle;
}

/** Starting and removing an instance, as a first guess. */
const OVERHEAD_SECONDS = 5;

export type Progress =
  | { type: 'planned'; runs: number; seed: number; notes: string[] }
  | { type: 'waiting'; reason: string; seconds: number }
  | { type: 'run'; number: number; runs: number; repetition: number; condition: Labels; secondsLeft: number }
  | { type: 'ran'; number: number; error?: string; warnings: string[] };

export interface ExperimentOptions {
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

async function runAll(setup: Setup, plan: Plan, result: Result, options: ExperimentOptions): Promise<void> {
  const { signal, onProgress, onResult } = options;
  const slots = interleave(plan.cases, setup.scenario, result.seed);
  const took = new Map<LinkedCase, number>();
  const guess = (plan.seconds + OVERHEAD_SECONDS + setup.scenario.coolDown) * 1000;
  const runs = slots.length;
  result.planned = runs;
  onProgress({ type: 'planned', runs, seed: result.seed, notes: result.notes });
  for (const [index, slot] of slots.entries()) {
    const seconds = setup.scenario.startTimeout;
    const obstacle = await waitForFleet(setup, slot.case, signal, (reason) =>
      onProgress({ type: 'waiting', reason, seconds }),
    );
    if (signal.aborted) return;
    if (obstacle) return void result.notes.unshift(`It ended early, after waiting ${seconds} s. ${obstacle}`);
    const [number, secondsLeft] = [index + 1, Math.round(timeLeft(slots.slice(index), took, guess) / 1000)];
    onProgress({ type: 'run', number, runs, repetition: slot.repetition, condition: slot.case.condition, secondsLeft });
    const run: RunRecord = await runCase(setup, slot, number, signal);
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
export async function runExperiment(client: Client, file: LoadedScenario, options: ExperimentOptions): Promise<Result> {
  const { name, scenario, quick } = file;
  const status = await client.status();
  const plan = planFor(file, status, options.shaping !== false);
  const service = new ExperimentService(client, scenario);
  const { address } = await lookup(client.hostname);
  const destination = destinationOf(file, status, service.name, address);
  const images = new HostImages(client, service, plan.variants);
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
    await runAll({ client, scenario, service, images, generator, destination }, plan, result, options);
    return result;
  } finally {
    await generator.close();
    await service.remove(options.leavesAtOnce).catch((error: unknown) => {
      // First, since a terminal shows only the first notes.
      notes.unshift(`Its service is left; remove it with \`edgetide delete ${service.name}\`. ${messageOf(error)}`);
    });
  }
}
