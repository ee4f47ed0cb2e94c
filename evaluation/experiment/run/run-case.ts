import type { Client } from '../../../lib/client/client.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { parseReference } from '../../../repository/reference.ts';
import type { Generator } from '../generator/generator.ts';
import type { Case, RunContext } from '../kinds/kind.ts';
import { conditionText } from '../results/quantities.ts';
import type { RunRecord } from '../results/result.ts';
import type { Scenario } from '../scenario/schema.ts';
import type { Destination } from '../visit.ts';
import type { HostImages } from './images.ts';
import type { ExperimentService } from './service.ts';
import { UsageMonitor } from './usage.ts';
import { repeatEvery, sleepUntil } from './waiting.ts';

/** If this process dies, each agent undoes its shaping after so long. */
const LEASE_SECONDS = 60;

/** Shapes the links of every host in `placed` while `work` runs. */
async function whileShaped<Result>(client: Client, linked: LinkedCase, work: () => Promise<Result>): Promise<Result> {
  const { repository, clients } = linked.links;
  const requests = linked.placed.flatMap(({ variant: { build }, hosts }) => {
    const registries = build.image ? [parseReference(build.image).registry] : [];
    const links = {
      ...(repository && registries.length > 0 && { repository: { mbits: repository, registries } }),
      ...(clients && { clients: { mbits: clients } }),
    };
    return Object.keys(links).length > 0 ? hosts.map((host) => ({ host, links })) : [];
  });
  async function shape(): Promise<void> {
    for (const { host, links } of requests) await client.shapeLinks(host, { ...links, seconds: LEASE_SECONDS });
  }
  try {
    await shape();
    const stopRenewing = repeatEvery((LEASE_SECONDS * 1000) / 4, shape);
    // A failed renewal fails the run, because the links may have been unshaped for a while.
    return await work().finally(stopRenewing);
  } finally {
    await Promise.allSettled(requests.map(({ host }) => client.unshapeLinks(host)));
  }
}

export const INTERRUPTED = 'It was interrupted.';

/** What all of an experiment's runs share. */
export interface Setup {
  client: Client;
  scenario: Scenario;
  service: ExperimentService;
  images: HostImages;
  generator: Generator;
  destination: Omit<Destination, 'path'>;
}

/** The links' speeds are in Mbit/s. */
export type LinkedCase = Case & { links: { repository?: number; clients?: number } };

function contextFor(setup: Setup, { placed }: Case, run: RunRecord, signal: AbortSignal): RunContext {
  const { client, scenario, service, images, generator } = setup;
  const destination = { ...setup.destination, path: placed[0]?.variant.path ?? '/' };
  const hosts = placed.flatMap((each) => each.hosts);
  let hasWarned = false;
  return {
    ...{ service, images, destination, signal },
    usage: new UsageMonitor(client, service.name, hosts, scenario.sampleEvery),
    record: (row) => void run.rows.push(row),
    warn: (...warnings) => void run.warnings.push(...warnings),
    async play(load, labels = {}) {
      const timeoutMs = scenario.timeout * 1000;
      const { requests, warning } = await generator.play({ ...load, destination, timeoutMs }, signal);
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

/** Fills in `run`. It never throws: a run that fails is a result too, and keeps the rows that it has. */
export async function runCase(setup: Setup, linked: LinkedCase, run: RunRecord, signal: AbortSignal): Promise<void> {
  const context = contextFor(setup, linked, run, signal);
  try {
    await linked.prepare(context);
    await sleepUntil(Date.now() + setup.scenario.coolDown * 1000, signal);
    run.measures = await whileShaped(setup.client, linked, async () => {
      await context.usage.start(signal);
      return linked.measure(context);
    });
  } catch (error) {
    run.error = signal.aborted ? INTERRUPTED : messageOf(error);
  }
  for (const row of await context.usage.stop()) run.rows.push(row);
  await setup.service.stop(signal).catch((error: unknown) => {
    if (!signal.aborted) run.warnings.push(`Its instances could not be removed: ${messageOf(error)}`);
  });
  // Remove the service after a failure, or its back-off would delay the next run's start.
  if (run.error && !signal.aborted) await setup.service.remove(true).catch(() => undefined);
  run.ended = Date.now();
}
