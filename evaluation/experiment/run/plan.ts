import { isIP } from 'node:net';
import { getHeapStatistics } from 'node:v8';
import type { Status } from '../../../lib/model/api-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { runtimeOf } from '../../../lib/model/runtimes.ts';
import { designOf } from '../kinds/index.ts';
import type { FigureSpec } from '../results/result.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import type { Destination } from '../visit.ts';
import type { Case } from './kind.ts';
import { SERVICE_PREFIX } from './subject.ts';
import type { LinkedCase } from './trial.ts';
import { hostsFor, type KnownHost, type Variant, variantsOf } from './variants.ts';

const MOST_RUNS = 20_000;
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
  const all = hostsFor(file, status);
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
  if (runs > MOST_RUNS) throw refusal(['repetitions'], `makes ${runs} runs`, `Keep them to ${MOST_RUNS}.`);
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
  service: string,
  orchestrator: string,
): Omit<Destination, 'path'> {
  if (!server) throw new EdgetideError('unavailable', 'No name server listens.', 'Deploy a flow with a DNS balancer.');
  const address = ['0.0.0.0', '::'].includes(server.address) && isIP(orchestrator) ? orchestrator : server.address;
  const nameServer = scenario.nameServer ?? { address, port: server.port };
  return { nameServer, name: `${service}.${server.zone}`, port: scenario.port };
}
