import type { Readable } from 'node:stream';
import type { Runtime } from '../../lib/model/build.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Evicted } from '../../lib/model/host-controls.ts';
import type { PullProgress, RegistryAccess } from '../../lib/model/image.ts';
import type { ImageSource, InstanceSpec } from '../../lib/model/instance.ts';
import type { Ability, Cluster } from '../../lib/model/offer.ts';
import type { SecretValues } from '../../lib/model/secret.ts';
import type { VolumeCopy } from '../../lib/model/volume-wire.ts';
import type { Subnet } from '../../lib/support/addresses.ts';
import { secretEnvOf } from '../configuration.ts';
import type { ConnectionCounter } from '../connections/counter.ts';
import type { WatchMachine } from '../sampling/machine.ts';

/** How an instance finds other services. */
export interface Naming {
  zone?: string;
  /** Absent if the agent's resolver cannot serve it. `fallbacks` are for while the agent is away. */
  resolver?: { address: string; port: number; fallbacks: readonly string[] };
}

export interface Launch extends Naming {
  id: string;
  /** Empty at the start, for a driver without a subnet. */
  address: string;
  spec: InstanceSpec;
  secrets?: SecretValues;
}

export interface StartOptions {
  /** For a runtime that pulls as it starts. */
  access?: RegistryAccess;
  /** May end the wait for a start, but only once `remove` would clear all of it. */
  signal?: AbortSignal;
}

/** What a runtime that places instances by itself tells of a start. */
export interface Placed {
  /** Absent only if it has already ended. */
  address?: string;
  /** The part of the start that went on pulling its image, if it had to. */
  pullMs?: number;
}

export interface PullOptions {
  access?: RegistryAccess;
  /** No deploy waits for it. */
  ahead?: boolean;
  /** Awaited once it is clear that the image will be downloaded. */
  onDownload?(): Promise<void>;
  onProgress?(progress: PullProgress): void;
}

export interface Consumption {
  /** Since the instance started. */
  cpuSeconds: number;
  memory: number;
  /** Bytes since it started, where the runtime counts them. */
  received?: number;
  sent?: number;
  /** When the runtime took it, in milliseconds, if that was a while ago. */
  takenAt?: number;
}

/** Open connections where the host can see them; otherwise a counter of bytes sent, which stops when idle. */
export type Traffic = { connections: number } | { bytes: number };

/** A host's volumes, whichever instances they are for. */
export interface Volumes {
  has(name: string): Promise<boolean>;
  /** False if there was none. It refuses one that a container has, and a path on the host. */
  delete(name: string): Promise<boolean>;
  /** Hands `send` the content as a tar. It refuses a volume that a running container can write. */
  export(copy: VolumeCopy, signal: AbortSignal, send: (tar: Readable) => Promise<void>): Promise<void>;
  /** Fills a missing or empty volume from such a tar, and resolves to its bytes. */
  import(copy: VolumeCopy, signal: AbortSignal, tar: AsyncIterable<Buffer>): Promise<number>;
}

/**
 * One runtime, as the agent uses it. A driver sees only instances that its own agent started, including those from
 * before a restart. test/agent/driver-contract.ts holds every driver to this.
 */
export interface Driver extends ConnectionCounter {
  readonly runtime: Runtime;
  readonly version?: string;
  /** As OCI names it. */
  readonly architecture: string;
  /** The agent gives instances their addresses from it. Without one, `start` says which an instance got. */
  readonly subnet?: Subnet;
  /** In place of a subnet. `resolver` is an address of the agent's machine that Pods can reach. */
  readonly cluster?: Cluster & { pods: number; resolver?: string };
  readonly lacks?: Ability[];
  /** Why it can start nothing just now. */
  readonly problem?: string;
  /** A fault that its owner should mend, and that does not keep it from starting instances. */
  readonly warning?: string;
  /** What instances can have, if that is not the agent's own machine. Memory is in bytes. */
  readonly hardware?: { cpus: number; memory: number };
  /** For a driver whose `consumption` is too costly to ask for every few seconds. */
  readonly meterEveryMs?: number;
  /** The address to probe from, for a driver that tells probes from clients by it. */
  readonly probeFrom?: string;
  /** For a driver whose instances run beside the agent's machine, not in it. It reads them too. */
  readonly watchMachine?: WatchMachine;
  readonly volumes?: Volumes;
  /** Makes sure that the image is on this host. */
  pull(spec: Pick<InstanceSpec, 'image'>, signal: AbortSignal, options?: PullOptions): Promise<ImageSource>;
  /** Removes images that no instance uses, with their layers. One that is absent is passed over. */
  evict?(images: readonly string[]): Promise<Evicted>;
  /** An `exclusive` instance fails if another of its service keeps its volumes. After a failure, `remove` clears whatever was made. */
  start(launch: Launch, options?: StartOptions): Promise<Placed | undefined>;
  /** Runs while the instance is first probed, for a guest that needs more than a start. */
  coax?(id: string, signal: AbortSignal): Promise<void>;
  /**
   * A paused instance keeps its memory and answers nothing. It still counts as running. Both can be repeated.
   * A driver that lacks `pause` refuses both.
   */
  pause(id: string): Promise<void>;
  resume(id: string): Promise<void>;
  /** Resolves when the instance no longer runs, with words such as "exited with code 1". */
  exited(id: string, signal: AbortSignal): Promise<string>;
  /**
   * Asks the instance to stop, even a paused one, and kills it after `stopSeconds`, or the default of `stopTimeout`.
   * Then clears all traces of it, but no volume that has a name. Succeeds if there is no such instance.
   */
  remove(id: string, stopSeconds?: number): Promise<void>;
  list(): Promise<{ id: string; running: boolean }[]>;
  /** The last lines of its output; empty if there is no such instance. */
  logs(id: string, lines: number): Promise<string>;
  consumption(id: string): Promise<Consumption | undefined>;
  /** The same without traffic, where that is much cheaper. */
  quickConsumption?(id: string): Promise<Consumption | undefined>;
  /** Undefined from a runtime that shows none. */
  traffic(launch: Launch): Promise<Traffic | undefined>;
  /** Stops following the runtime, and leaves its instances running. */
  close?(): void;
}

export interface DriverContext {
  agentId: string;
  dataDir: string;
  /** Whether clients reach instances only through the host's HAProxy. */
  isForwarded?: boolean;
  /** What a cache must keep just now: the images of all instances, and at times those that are pulled ahead. */
  imagesInUse(): string[];
  /** An image has left the host's cache. */
  onEvicted?(digest: string): void;
  /** The driver's `hardware`, `cluster`, `lacks`, `problem` or `warning` may have changed. */
  onChanged?(): void;
  warn(message: string): void;
}

/** Made by a check that changes nothing, so that a missing runtime is reported before any state is written. */
export type OpenDriver = (context: DriverContext) => Promise<Driver>;

/** In place of the default `stopTimeout`, for an instance that will never learn that it should stop. */
export const DEAF_STOP_SECONDS = 3;

/** The environment of an instance: the service's own, where to listen, and where to look names up. */
export function environmentOf(launch: Launch): Record<string, string> {
  const { id, address, spec, zone, resolver } = launch;
  return {
    ...spec.env,
    ...secretEnvOf(launch),
    EDGETIDE_INSTANCE: id,
    EDGETIDE_SERVICE: spec.service,
    EDGETIDE_BUILD: spec.build,
    EDGETIDE_ADDRESS: address,
    EDGETIDE_PORT: String(spec.port),
    ...(zone && { EDGETIDE_ZONE: zone }),
    ...(resolver && { EDGETIDE_RESOLVER: resolver.address, EDGETIDE_RESOLVER_PORT: String(resolver.port) }),
  };
}

export function refusePause(): never {
  const remedy = 'Keep warm instances on a host with another runtime, or raise replicas.min.';
  throw new EdgetideError('invalid', 'This host cannot pause an instance.', remedy);
}

/** The agent's ID in a container's or a domain's name keeps a driver off all that are not its own. */
export function ownName(id: string, agentId: string): string {
  return `edgetide-${id}-${agentId}`;
}

/** Undefined if the name is not one of this agent's. */
export function idInOwnName(name: string, agentId: string): string | undefined {
  const id = name.slice('edgetide-'.length, -`-${agentId}`.length);
  return ownName(id, agentId) === name ? id : undefined;
}
