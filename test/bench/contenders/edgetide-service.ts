import { API, type InstanceStatus, type Status } from '../../../lib/model/api-wire.ts';
import type { Call } from '../client/call.ts';
import type { Name } from '../client/web.ts';
import { until } from '../support/waiting.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import type { Orchestrator } from './edgetide-cluster.ts';

export interface ServiceOptions {
  name: string;
  replicas: { min: number; max: number; warm: number };
  /** By default, so high that the client's polling is never a burst. */
  capacity?: string;
}

export interface BenchService extends Name {
  /** Adds one instance to the minimum, by a command or, from zero, by a lookup. */
  contender(by: 'command' | 'lookup'): Contender;
  remove(): Promise<void>;
}

/** Applies an nginx service, and resolves once its minimum is ready and its pool is full. */
export async function applyService(
  { lab, client }: Arena,
  { url, nameServer }: Orchestrator,
  options: ServiceOptions,
): Promise<BenchService> {
  const { name, replicas, capacity = '10000/s' } = options;
  const serviceUrl = `${url}${API}/services/${name}`;
  const scaleTo = (count: number): Call => ({ url: `${serviceUrl}/target`, method: 'PUT', body: { count } });
  const status = async (): Promise<Status> => (await client.call({ url: `${url}${API}/status` })) as Status;
  const instances = async (): Promise<InstanceStatus[]> =>
    (await status()).services.find((service) => service.name === name)?.instances ?? [];
  const untilAtRest = (ready: number): Promise<void> =>
    until(`${name} has just ${ready} ready and ${replicas.warm} warm`, async () => {
      const states = (await instances()).map(({ state }) => state).sort();
      return String(states) === String([...Array(ready).fill('ready'), ...Array(replicas.warm).fill('warm')]);
    });

  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  await client.call({
    url: serviceUrl,
    method: 'PUT',
    body: { port: 80, capacity, replicas, health: { path: '/healthz' }, builds },
  });
  await untilAtRest(replicas.min);

  const inDns = { name: `${name}.edge.test`, nameServer };
  return {
    ...inDns,
    contender: (by) => ({
      async prepare() {
        const except = (await instances()).flatMap(({ state, address }) => (state === 'ready' && address) || []);
        return { command: by === 'command' ? scaleTo(replicas.min + 1) : undefined, place: { ...inDns, except } };
      },
      async undo() {
        await untilAtRest(replicas.min + 1);
        await client.call(scaleTo(replicas.min));
        await untilAtRest(replicas.min);
      },
    }),
    async remove() {
      await client.call({ url: serviceUrl, method: 'DELETE' });
      await until(`${name} is gone`, async () => (await status()).hosts.every((host) => host.instances === 0));
    },
  };
}
