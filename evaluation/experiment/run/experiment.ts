import { randomInt } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Client } from '../../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { packageVersion } from '../../../lib/support/package-version.ts';
import { Generator } from '../generator/generator.ts';
import type { Case } from '../kinds/kind.ts';
import { QUANTITIES } from '../results/quantities.ts';
import type { Labels, Result, RunRecord } from '../results/result.ts';
import type { Summary } from '../results/summary.ts';
import { writeResult } from '../results/write.ts';
import type { LoadedScenario } from '../scenario/file.ts';
import { HostImages } from './images.ts';
import { destinationOf, interleave, type Plan, planFor, timeLeft } from './plan.ts';
import { INTERRUPTED, type LinkedCase, runCase, type Setup } from './run-case.ts';
import { ExperimentService } from './service.ts';
import type { KnownHost } from './variants.ts';
import { until } from './waiting.ts';

export type Progress =
  | { type: 'planned'; runs: number; seed: number; notes: string[] }
  | { type: 'waiting'; reason: string; seconds: number }
  | { type: 'run'; number: number; runs: number; repetition: number; condition: Labels; secondsLeft: number }
  | { type: 'ran'; number: number; error?: string; warnings: string[] };

interface ExperimentOptions {
  /** False leaves the links as they are, whatever the scenario says. */
  shaping?: boolean;
  /** After an interruption, do not wait for the instances to be gone. */
  leavesAtOnce?: boolean;
  signal: AbortSignal;
  onProgress(progress: Progress): void;
}

export type Saved = { result: Result; summary: Summary; files: string[] };

/** A first guess at the time to start and remove an instance. */
const OVERHEAD_SECONDS = 5;
/** Often enough that a crash loses little, and seldom enough that a long experiment is not slowed. */
const SAVE_EVERY_MS = 60_000;

/** Runs an experiment, and keeps its results in `dir` as it goes. Whatever happens, it removes its service again. */
export async function runAndSave(
  client: Client,
  file: LoadedScenario,
  dir: string,
  options: ExperimentOptions,
): Promise<Saved> {
  checkFolder(dir);
  const { name, scenario, quick } = file;
  const status = await client.status();
  const plan = planFor(file, status, options.shaping !== false);
  const service = new ExperimentService(client, scenario);
  const destination = destinationOf(file, status, service.name, (await lookup(client.hostname)).address);
  const images = new HostImages(client, service, plan.variants);
  const result: Result = {
    ...{ name, scenario, quick, began: Date.now(), ended: Date.now(), planned: 0, interrupted: true, runs: [] },
    seed: scenario.seed ?? randomInt(2 ** 32),
    versions: { edgetide: packageVersion(), node: process.versions.node },
    hosts: plan.hosts.map(describeHost),
    images: [],
    notes: [...file.notes, ...plan.notes],
    quantities: QUANTITIES,
    figures: plan.figures,
  };
  const generator = await Generator.start();
  try {
    result.images = await images.resolve(file);
    let savedAt = performance.now();
    for await (const _ of runAll(
      { client, scenario, service, images, generator, destination },
      plan,
      result,
      options,
    )) {
      if (performance.now() - savedAt < SAVE_EVERY_MS) continue;
      // The final write may still succeed, and says why if it does not.
      await writeResult(result, dir).catch(() => undefined);
      savedAt = performance.now();
    }
  } finally {
    await generator.close();
    await service.remove(options.leavesAtOnce).catch((error: unknown) => {
      // This note goes first, because a terminal shows only the first few.
      result.notes.unshift(
        `Its service is left; remove it with \`edgetide delete ${service.name}\`. ${messageOf(error)}`,
      );
    });
  }
  return { result, ...(await writeResult(result, dir)) };
}

/** Adds each run to `result`, and yields after it. */
async function* runAll(setup: Setup, plan: Plan, result: Result, options: ExperimentOptions): AsyncGenerator<void> {
  const { signal, onProgress } = options;
  const schedule = interleave(plan.cases, setup.scenario, result.seed);
  const took = new Map<LinkedCase, number>();
  const guess = plan.seconds + OVERHEAD_SECONDS + setup.scenario.coolDown;
  const runs = schedule.length;
  result.planned = runs;
  onProgress({ type: 'planned', runs, seed: result.seed, notes: result.notes });
  for (const [index, { case: next, repetition }] of schedule.entries()) {
    const obstacle = await waitForFleet(setup, next, options);
    if (signal.aborted) return;
    if (obstacle) {
      result.notes.unshift(`It ended early, after waiting ${setup.scenario.startTimeout} s. ${obstacle}`);
      return;
    }
    const which = { number: index + 1, repetition, condition: next.condition };
    onProgress({ type: 'run', ...which, runs, secondsLeft: Math.round(timeLeft(schedule.slice(index), took, guess)) });
    const run: RunRecord = { ...which, began: Date.now(), ended: 0, rows: [], measures: [], warnings: [] };
    await runCase(setup, next, run, signal);
    took.set(next, (run.ended - run.began) / 1000);
    result.runs.push(run);
    result.ended = run.ended;
    // Until the last run has ended, the files on disk describe an experiment that was cut short.
    result.interrupted = run.number < runs || run.error === INTERRUPTED;
    onProgress({ type: 'ran', number: run.number, error: run.error, warnings: [...new Set(run.warnings)] });
    yield;
  }
}

/**
 * Waits until the case's hosts are up and no instance is left, and returns what is in the way after `startTimeout`.
 * Without this, a restart of the orchestrator or of an agent would fail all remaining runs within a second.
 */
async function waitForFleet(setup: Setup, next: Case, options: ExperimentOptions): Promise<string | undefined> {
  const seconds = setup.scenario.startTimeout;
  let obstacle: string | undefined;
  async function isClear(): Promise<boolean> {
    const before = obstacle;
    obstacle = await findObstacle(setup, next).catch((error: unknown) =>
      error instanceof EdgetideError ? error.problem : messageOf(error),
    );
    if (obstacle && !before) options.onProgress({ type: 'waiting', reason: obstacle, seconds });
    return !obstacle;
  }
  await until('the fleet is ready', isClear, seconds, options.signal).catch(() => undefined);
  return obstacle;
}

async function findObstacle({ client, service }: Setup, { placed }: Case): Promise<string | undefined> {
  const { hosts, services } = await client.status();
  const needed = placed.flatMap((each) => each.hosts);
  const lost = needed.find((name) => hosts.find((host) => host.name === name)?.state !== 'up');
  if (lost) return `Host ${lost} is not up.`;
  const own = services.find(({ name }) => name === service.name);
  if (!own || own.desired + own.instances.length === 0) return undefined;
  await service.pin(0);
  return 'Instances of the last run are still there.';
}

function describeHost({ name, info }: KnownHost): Result['hosts'][number] {
  const { architecture, version } = info;
  const { cpus, memory } = info.runtimes.find(({ hardware }) => hardware)?.hardware ?? info;
  const runtimes = info.runtimes.map((runtime) => [runtime.name, runtime.version].filter(Boolean).join(' '));
  return { name, architecture, cpus, memory, runtimes, version };
}

/** Such as `deployment-2026-03-01T14-02-00Z`. */
export function folderName(scenario: string, now: number): string {
  return `${scenario}-${new Date(now).toISOString().slice(0, 19).replaceAll(':', '-')}Z`;
}

function checkFolder(dir: string): void {
  const remedy = 'Name another folder.';
  if (['samples.csv', 'summary.json', 'report.html'].some((file) => existsSync(join(dir, file)))) {
    throw new EdgetideError('conflict', `${dir} already holds an experiment's results.`, remedy);
  }
  let nearest = resolve(dir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/.`, constants.W_OK);
  } catch (error) {
    throw new EdgetideError('invalid', `The results cannot be written to ${dir}: ${messageOf(error)}.`, remedy);
  }
}
