import { isIP } from 'node:net';
import { getHeapStatistics } from 'node:v8';
import type { Status } from '../../../lib/model/api-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { runtimeOf } from '../../../lib/model/runtimes.ts';
import { density } from '../kinds/density.ts';
import { deployment } from '../kinds/deployment.ts';
import { elasticity } from '../kinds/elasticity.ts';
import { hybrid } from '../kinds/hybrid.ts';
import type { Case, Design } from '../kinds/kind.ts';
import { operation } from '../kinds/operation.ts';
import { saturation } from '../kinds/saturation.ts';
import type { FigureSpec } from '../results/result.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import type { Destination } from '../visit.ts';
import type { LinkedCase } from './run-case.ts';
import { SERVICE_PREFIX } from './service.ts';
import { type KnownHost, usableHosts, type Variant, variantsOf } from './variants.ts';

export function designOf({ scenario, refusal }: ScenarioFile, variants: Variant[]): Design {
  switch (scenario.kind) {
    case 'deployment': {
      const design = deployment(scenario, variants);
      if (design.cases.length > 0) return design;
      throw refusal(['images'], 'is only pulled, and processes have no image', 'Add local, or a build with an image.');
    }
    case 'operation':
      return operation(scenario, variants);
    case 'elasticity':
      return elasticity(scenario, variants, refusal);
    case 'density':
      return density(scenario, variants);
    case 'saturation':
      return saturation(scenario, variants);
    case 'hybrid':
      return hybrid(scenario, variants);
  }
}

const MAX_RUNS = 20_000;
/** Each is kept until the end, and takes about 370 bytes. The rest is room to work in. */
const HEAP_BYTES_PER_REQUEST = 600;

export interface Plan {
  cases: LinkedCase[];
  variants: Variant[];
  hosts: KnownHost[];
  figures: FigureSpec[];
  seconds: number;
  notes: string[];
}

/** Once for each speed of the repository's link, where that matters to it. */
function withLinks(each: Case, { repository = [], clients }: ScenarioFile['scenario']['links']): LinkedCase[] {
  if (!each.pulls || repository.length === 0) return [{ ...each, links: { clients } }];
  return repository.map((link) => ({
    ...each,
    condition: { ...each.condition, link },
    links: { repository: link, clients },
  }));
}

/** Holds the scenario against the fleet as it is, and refuses it before anything has started. */
export function planFor(file: ScenarioFile, status: Status, mayShape: boolean): Plan {
  const { scenario, refusal } = file;
  const all = usableHosts(file, status);
  const variants = variantsOf(file, all);
  const { cases, notes = [], requests = 0, ...design } = designOf(file, variants);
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

/** `orchestrator` is the address at which it was reached, for a name server that listens on all. */
export function destinationOf(
  { scenario }: ScenarioFile,
  { nameServers: [server] }: Status,
  serviceName: string,
  orchestrator: string,
): Omit<Destination, 'path'> {
  if (!server) throw new EdgetideError('unavailable', 'No name server listens.', 'Deploy a flow with a DNS balancer.');
  const address = ['0.0.0.0', '::'].includes(server.address) && isIP(orchestrator) ? orchestrator : server.address;
  const nameServer = scenario.nameServer ?? { address, port: server.port };
  return { nameServer, name: `${serviceName}.${server.zone}`, port: scenario.port };
}
