import type { Hypervisor } from './image.ts';

/** The fields of a build that only some runtimes can honour. */
export const RUNTIME_FIELDS = [
  'image',
  'ociRuntime',
  'runtimeClass',
  'command',
  'env',
  'volumes',
  'files',
  'resources',
] as const;

/** All that code outside a runtime's own driver may know of it. Such code asks this, and never compares names. */
export interface RuntimeDescriptor {
  /** The folder in agent/drivers/ whose index.ts drives it. */
  driver: string;
  /** What an instance is made from: the build's `command`, or an image of this kind. */
  artifact: 'command' | 'container' | 'unikernel';
  /** What the unikernels that it boots are built for. */
  hypervisors?: readonly Hypervisor[];
  fields: readonly (typeof RUNTIME_FIELDS)[number][];
  /** Where instances have their addresses. A cluster chooses them, and its agent offers nothing else. */
  network: 'loopback' | 'bridge' | 'cluster';
  /** Who keeps pulled images. The agent's `cache` evicts to make room, an `engine` only when asked. */
  imageStore: 'none' | 'engine' | 'cache' | 'nodes';
  /** Whether `--runtime auto` looks for it. */
  auto: boolean;
  /** `auto` passes over the runtime, in silence, unless one of these programs is on the PATH. */
  programs?: readonly string[];
  /** Another runtime, whose builds it can run too. */
  alsoRuns?: string;
  /** The bytes that an instance costs its host on top of its own memory. */
  memoryOverhead?: number;
  /** The least time between two readings of an instance's use, where a reading is costly. */
  meterEveryMs?: number;
  /** The iptables chain that must accept the packets of a routed host's clients. */
  firewallChain?: string;
}

const LIBVIRT = {
  driver: 'libvirt',
  artifact: 'unikernel',
  fields: ['image', 'command', 'env', 'files', 'resources'],
  network: 'bridge',
  imageStore: 'cache',
  auto: true,
  // Each reading starts a virsh.
  meterEveryMs: 10_000,
} as const;

const DESCRIPTORS = {
  process: {
    driver: 'process',
    artifact: 'command',
    fields: ['command', 'env', 'files'],
    network: 'loopback',
    imageStore: 'none',
    // Processes run unconfined, so the host's owner must ask for them.
    auto: false,
  },
  docker: {
    driver: 'docker',
    artifact: 'container',
    fields: ['image', 'command', 'env', 'files', 'volumes', 'resources', 'ociRuntime'],
    network: 'bridge',
    imageStore: 'engine',
    auto: true,
    firewallChain: 'DOCKER-USER',
  },
  xen: { ...LIBVIRT, hypervisors: ['xen'] },
  // The QEMU process around each guest can outweigh a small unikernel.
  qemu: { ...LIBVIRT, hypervisors: ['qemu'], memoryOverhead: 64 * 2 ** 20 },
  solo5: {
    driver: 'solo5',
    artifact: 'unikernel',
    hypervisors: ['hvt', 'spt'],
    fields: ['image', 'command', 'env', 'resources'],
    network: 'bridge',
    imageStore: 'cache',
    auto: true,
    programs: ['solo5-hvt', 'solo5-spt'],
  },
  kubernetes: {
    driver: 'kubernetes',
    artifact: 'container',
    fields: ['image', 'command', 'env', 'files', 'resources', 'runtimeClass'],
    network: 'cluster',
    imageStore: 'nodes',
    auto: false,
    alsoRuns: 'docker',
  },
} satisfies Record<string, RuntimeDescriptor>;

export type Runtime = keyof typeof DESCRIPTORS;
export const RUNTIMES = Object.keys(DESCRIPTORS) as Runtime[];

/** What a form proposes while no host offers a runtime, and what any container image runs on. */
export const DEFAULT_RUNTIME: Runtime = 'docker';

export function runtimeOf(name: Runtime): RuntimeDescriptor {
  return DESCRIPTORS[name];
}

/** Whether a host that offers one runtime can run a build that asks for another. */
export function runs(offered: Runtime, wanted: Runtime): boolean {
  return offered === wanted || runtimeOf(offered).alsoRuns === wanted;
}

export function runsContainers(runtime: Runtime): boolean {
  return runtimeOf(runtime).artifact === 'container';
}

export function runtimeFor(hypervisor: Hypervisor): Runtime {
  return RUNTIMES.find((name) => runtimeOf(name).hypervisors?.includes(hypervisor)) as Runtime;
}

/** Whether one platform of an image is for this runtime. A platform that is not a unikernel's is a container's. */
export function isPlatformFor(runtime: Runtime, { unikernel }: { unikernel?: { hypervisor: Hypervisor } }): boolean {
  return unikernel ? runtimeFor(unikernel.hypervisor) === runtime : runsContainers(runtime);
}
