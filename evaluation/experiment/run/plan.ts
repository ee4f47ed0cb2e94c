import { isIP } from 'node:net';
import { getHeapStatistics } from 'node:v8';
import { mean, shuffle } from 'simple-statistics';
import type { Status } from '../../../lib/model/api-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { runtimeOf } from '../../../lib/model/runtimes.ts';
import { isUnspecified } from '../../../lib/support/addresses.ts';
import { randomFrom } from '../../random.ts';
import { density } from '../kinds/density.ts';
import { deployment } from '../kinds/deployment.ts';
import { elasticity } from '../kinds/elasticity.ts';
import { hybrid } from '../kinds/hybrid.ts';
import type { Case, Design } from '../kinds/kind.ts';
import { operation } from '../kinds/operation.ts';
import { saturation } from '../kinds/saturation.ts';
import type { FigureSpec } from '../results/result.ts';
import type { Refusal, ScenarioFile } from '../scenario/file.ts';
import type { Scenario } from '../scenario/schema.ts';
import type { Destination } from '../visit.ts';
import type { LinkedCase } from './run-case.ts';
import { SERVICE_PREFIX } from './service.ts';
import { type KnownHost, usableHosts, type Variant, variantsOf } from './variants.ts';

const MAX_RUNS = 20_000;
/** Each request's record is kept until the end, and takes about 370 bytes. The rest is working room. */
const HEAP_BYTES_PER_REQUEST = 600;

const DESIGNS = { deployment, operation, elasticity, density, saturation, hybrid };

/** Repetitions count from 1, and 0 is a warm-up. */
type Schedule<Item> = { case: Item; repetition: number }[];

export interface Plan {
  cases: LinkedCase[];
  variants: Variant[];
  hosts: KnownHost[];
  figures: FigureSpec[];
  seconds: number;
  notes: string[];
}

/** Repeats a case that pulls an image once for each speed of the repository's link. */
function withLinks(each: Case, { repository = [], clients }: Scenario['links']): LinkedCase[] {
  if (!each.pulls || repository.length === 0) return [{ ...each, links: { clients } }];
  return repository.map((link) => {
    return { ...each, condition: { ...each.condition, link }, links: { repository: link, clients } };
  });
}

/** Checks the scenario against the fleet as it is now, so that it is refused before anything has started. */
export function planFor(file: ScenarioFile, status: Status, mayShape: boolean): Plan {
  const { scenario, refusal } = file;
  const all = usableHosts(file, status);
  const variants = variantsOf(file, all);
  const designOf = DESIGNS[scenario.kind] as (scenario: Scenario, variants: Variant[], refusal: Refusal) => Design;
  const { cases, notes = [], requests = 0, ...design } = designOf(scenario, variants, refusal);
  const hosts = all.filter(({ name }) => cases.some(({ placed }) => placed.some((it) => it.hosts.includes(name))));

  const closed = hosts.filter(({ info }) => !info.shaping).map(({ name }) => name);
  const areProcesses = variants.every(({ build }) => runtimeOf(build.runtime).artifact === 'command');
  const wantsShaping = Object.keys(scenario.links).length > 0;
  const shapes = wantsShaping && mayShape && !areProcesses;
  if (shapes && closed.length > 0) {
    const remedy = 'Start the agents with --allow-shaping, or pass --no-shaping to leave the links as they are.';
    throw refusal(['links'], `needs link shaping, which is not allowed on ${closed.join(', ')}`, remedy);
  }
  if (wantsShaping && !shapes) notes.push('No link was shaped.');
  if (variants.some(({ build }) => runtimeOf(build.runtime).artifact === 'command')) {
    notes.push('Processes have no image to pull, and no limit on CPU or memory.');
  }
  const others = status.services.map(({ name }) => name).filter((name) => name.startsWith(SERVICE_PREFIX));
  if (others.length > 0)
    notes.push(`Another experiment runs, or was killed and left its service: ${others.join(', ')}.`);
  const busy = hosts.filter(({ instances }) => instances > 0);
  if (busy.length > 0) notes.push(`Other instances ran on ${busy.map(({ name }) => name).join(', ')}.`);

  const linked = cases.flatMap((each) => withLinks(each, shapes ? scenario.links : {}));
  const runs = linked.length * (scenario.warmUp + scenario.repetitions);
  if (runs > MAX_RUNS) throw refusal(['repetitions'], `makes ${runs} runs`, `Keep them to ${MAX_RUNS}.`);
  const room = Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_REQUEST);
  if (runs * requests > room) {
    const fault = `makes ${Math.round(runs * requests)} requests in all, and there is memory for ${room}`;
    throw refusal(['repetitions'], fault, 'Run fewer at a time, or raise --max-old-space-size in NODE_OPTIONS.');
  }
  return { ...design, cases: linked, variants, hosts, notes };
}

/** `orchestrator` is the orchestrator's IP address, which is used if the name server listens on all addresses. */
export function destinationOf(
  { scenario }: ScenarioFile,
  { nameServers: [server] }: Status,
  serviceName: string,
  orchestrator: string,
): Omit<Destination, 'path'> {
  if (!server) throw new EdgetideError('unavailable', 'No name server listens.', 'Deploy a flow with a DNS balancer.');
  const address = isUnspecified(server.address) && isIP(orchestrator) ? orchestrator : server.address;
  const nameServer = scenario.nameServer ?? { address, port: server.port };
  return { nameServer, name: `${serviceName}.${server.zone}`, port: scenario.port };
}

/** Runs every case once in each repetition, in a new order each time, so that drift in the fleet favours none. */
export function interleave<Item>(cases: Item[], { warmUp, repetitions }: Scenario, seed: number): Schedule<Item> {
  const random = randomFrom(seed);
  return Array.from({ length: warmUp + repetitions }, (_, round) =>
    shuffle([...cases], random).map((each) => ({ case: each, repetition: Math.max(round - warmUp + 1, 0) })),
  ).flat();
}

/** A case is expected to take as long as it last did, or else as long as the others do on average. */
export function timeLeft<Item>(schedule: Schedule<Item>, took: Map<Item, number>, guess: number): number {
  const usual = took.size > 0 ? mean([...took.values()]) : guess;
  return schedule.reduce((sum, run) => sum + (took.get(run.case) ?? usual), 0);
}
