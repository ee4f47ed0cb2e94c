import type { Random } from './random.ts';
import type { World } from './world.ts';

/** Strikes, and returns whom it struck and what ends the fault. It returns nothing if there is nobody to strike. */
type Fault = (world: World, random: Random) => [victim: string, end?: () => unknown] | undefined;

function anyContainer({ hosts }: World, random: Random) {
  const host = random.pick(hosts);
  const container = random.pick([...host.runtime.containers.values()].filter(({ state }) => state !== 'exited'));
  return { host, container };
}

/** Mostly the leader, since its faults matter most. */
function anyOrchestrator({ leader, orchestrators }: World, random: Random) {
  return (random.chance(0.7) && leader) || random.pick(orchestrators);
}

function addFor(set: Set<string>, members: string[]): ReturnType<Fault> {
  for (const member of members) set.add(member);
  return [members.join(', '), () => members.map((member) => set.delete(member))];
}

function fill(machine): ReturnType<Fault> {
  machine.disk.isFull = true;
  return [machine.name, () => (machine.disk.isFull = false)];
}

export const FAULTS: Record<string, Fault> = {
  'instance crash'(world, random) {
    const { host, container } = anyContainer(world, random);
    if (container) host.runtime.kill(container);
    return container && [container.id];
  },
  'instance hang'(world, random) {
    const { container } = anyContainer(world, random);
    if (container) container.hungSince ??= world.clock.monotonic();
    return container && [container.id, () => (container.hungSince = undefined)];
  },
  'agent crash'({ hosts }, random) {
    const host = random.pick(hosts);
    host.killAgent();
    return [host.name, () => host.start()];
  },
  'host power cut'({ hosts }, random) {
    const host = random.pick(hosts);
    host.cutPower();
    return [host.name, () => host.start()];
  },
  'full disk under an agent': ({ hosts }, random) => fill(random.pick(hosts)),
  'full disk under an orchestrator': (world, random) => fill(anyOrchestrator(world, random)),
  'orchestrator crash'(world, random) {
    const orchestrator = anyOrchestrator(world, random);
    orchestrator.kill();
    // A power cut leaves its connections half open.
    if (random.chance(0.5)) world.network.poweredOff.add(orchestrator.name);
    return [orchestrator.name, () => orchestrator.start()];
  },
  'orchestrator restart'(world, random) {
    const orchestrator = anyOrchestrator(world, random);
    const stopped = orchestrator.stop();
    return [orchestrator.name, () => stopped.then(() => orchestrator.start())];
  },
  'partition of a host': ({ network, orchestrators, hosts }, random) => {
    const { name } = random.pick(hosts);
    return addFor(
      network.cuts,
      orchestrators.map((orchestrator) => `${orchestrator.name} ${name}`),
    );
  },
  'partition of an orchestrator'(world, random) {
    const { name } = anyOrchestrator(world, random);
    const others = [...world.hosts.map((host) => host.name), ...(world.etcd ? ['etcd'] : [])];
    return addFor(
      world.network.cuts,
      others.filter(() => random.chance(0.7)).map((other) => `${name} ${other}`),
    );
  },
  'partition from etcd': (world, random) =>
    world.etcd && addFor(world.network.cuts, [`${anyOrchestrator(world, random).name} etcd`]),
  'unreliable network': ({ network, hosts, orchestrators }, random) =>
    addFor(network.unreliable, [random.pick([...hosts, ...orchestrators]).name]),
};
