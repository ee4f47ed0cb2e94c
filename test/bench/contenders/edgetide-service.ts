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
  /** In place of nginx's. */
  build?: object;
  /** Added to nginx's build. */
  nginx?: { hosts?: string[]; command?: string[] };
  health?: 'ping';
}

export interface BenchService extends Name {
  /** Adds `count` instances to the minimum, by a command or, from zero, by a lookup. */
  contender(by: 'command' | 'lookup', count?: number): Contender;
  /** Adds `count` to the minimum. It prepares the command, and the addresses of the instances that are there before. */
  adding(count: number): Contender<{ command: Call; except: string[] }>;
  status: Call;
  remove(): Promise<void>;
}

/** Applies a service, by default of nginx, and resolves once its minimum is ready and its pool is full. */
export async function applyService(
  { lab, client }: Arena,
  { url, token, nameServer }: Orchestrator,
  options: ServiceOptions,
): Promise<BenchService> {
  const { name, replicas, capacity = '10000/s', health = { path: '/healthz' } } = options;
  const serviceUrl = `${url}${API}/services/${name}`;
  const scaleTo = (count: number): Call => ({ url: `${serviceUrl}/target`, token, method: 'PUT', body: { count } });
  const statusCall = { url: `${url}${API}/status`, token };
  const status = async (): Promise<Status> => (await client.call(statusCall)) as Status;
  const instances = async (): Promise<InstanceStatus[]> =>
    (await status()).services.find((service) => service.name === name)?.instances ?? [];
  const untilAtRest = (ready: number): Promise<void> =>
    until(`${name} has just ${ready} ready and ${replicas.warm} warm`, async () => {
      const states = (await instances()).map(({ state }) => state).sort();
      return String(states) === String([...Array(ready).fill('ready'), ...Array(replicas.warm).fill('warm')]);
    });

  const builds = { main: options.build ?? { runtime: 'docker', image: lab.nginxImage, ...options.nginx } };
  await client.call({
    url: serviceUrl,
    method: 'PUT',
    body: { port: 80, capacity, replicas, health, builds },
  });
  await untilAtRest(replicas.min);

  const inDns = { name: `${name}.edge.test`, nameServer };
  const adding: BenchService['adding'] = (count) => ({
    async prepare() {
      const except = (await instances()).flatMap(({ state, address }) => (state === 'ready' && address) || []);
      return { command: scaleTo(replicas.min + count), except };
    },
    finish: () => untilAtRest(replicas.min + count),
    async undo() {
      await client.call(scaleTo(replicas.min));
      await untilAtRest(replicas.min);
    },
  });
  return {
    ...inDns,
    adding,
    status: statusCall,
    contender: (by, count = 1) => ({
      ...adding(count),
      async prepare() {
        const { command, except } = await adding(count).prepare();
        return { command: by === 'command' ? command : undefined, place: { ...inDns, except }, count };
      },
    }),
    async remove() {
      await client.call({ url: serviceUrl, method: 'DELETE' });
      await until(`${name} is gone`, async () => (await status()).hosts.every((host) => host.instances === 0));
    },
  };
}
