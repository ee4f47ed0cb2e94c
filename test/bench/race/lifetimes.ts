import { INSTANCE_LABEL } from '../../../agent/drivers/shared.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import type { KubernetesNode } from '../../cluster/harness/kubernetes.ts';
import type { DockerHost, Machine } from '../../lab/harness/lab.ts';

/** From an instance's container being made until its process has ended, in Unix milliseconds. */
export interface Lifetime {
  id: string;
  from: number;
  to?: number;
}

interface ContainerEvent {
  id: string;
  time: number;
  kind: 'made' | 'ended';
}

/** Takes a line of `docker events`, as JSON. */
export function dockerEvent(line: string): ContainerEvent | undefined {
  const { Action, Actor, timeNano } = JSON.parse(line);
  if (!(INSTANCE_LABEL in Actor.Attributes) || !['create', 'die', 'destroy'].includes(Action)) return undefined;
  return { id: Actor.ID, time: timeNano / 1e6, kind: Action === 'create' ? 'made' : 'ended' };
}

/** Takes a line of `ctr events`. Only the making of a container names its image. */
export function containerdEvent(line: string, image: string): ContainerEvent | undefined {
  const [, day, clock, topic = '', body = ''] = /^(\S+) (\S+) \+0000 UTC \S+ (\S+) (.*)$/.exec(line) ?? [];
  if (!['/containers/create', '/tasks/exit', '/containers/delete'].includes(topic)) return undefined;
  const [{ id, image: itsImage }, time] = [JSON.parse(body), Date.parse(`${day}T${clock}Z`)];
  if (topic !== '/containers/create') return { id, time, kind: 'ended' };
  return itsImage === image ? { id, time, kind: 'made' } : undefined;
}

export function lifetimesOf(events: readonly (ContainerEvent | undefined)[]): Lifetime[] {
  const lifetimes = new Map<string, Lifetime>();
  for (const { id, time, kind } of events.filter((event) => event !== undefined)) {
    const known = lifetimes.get(id);
    if (kind === 'made') lifetimes.set(id, { id, from: time });
    else if (known) known.to ??= time;
  }
  return [...lifetimes.values()];
}

function watch(
  machine: Machine,
  [program = '', ...args]: string[],
  parse: (line: string) => ContainerEvent | undefined,
): () => Lifetime[] {
  const child = machine.spawn(program, args, { stdio: ['ignore', 'pipe', 'ignore'] });
  const lines: string[] = [];
  if (child.stdout) linesOf(child.stdout).on('line', (line) => lines.push(line));
  return () => {
    if (child.exitCode !== null) throw new Error(`${program} stopped listing the events of ${machine.name}.`);
    const lifetimes = lifetimesOf(lines.map(parse));
    if (lifetimes.length === 0) throw new Error(`${program} listed no instance on ${machine.name}.`);
    return lifetimes;
  };
}

/** Returns the function that gives the instances since this call. */
export function watchDocker(host: DockerHost): () => Lifetime[] {
  const client = ['docker', `--config=${host.dir}/cli`, `--host=unix://${host.socket}`];
  return watch(host, [...client, 'events', '--filter=type=container', '--format={{json .}}'], dockerEvent);
}

/** The same for the containers of `image`, which leaves out the Pods' pause containers. */
export function watchContainerd(node: KubernetesNode, image: string): () => Lifetime[] {
  const command = ['ctr', `--address=${node.socket}`, '--namespace=k8s.io', 'events'];
  return watch(node, command, (line) => containerdEvent(line, image));
}
