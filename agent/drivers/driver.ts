import type { Readable } from 'node:stream';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Evicted } from '../../lib/model/host-controls.ts';
import type { PullProgress, RegistryAccess } from '../../lib/model/image.ts';
import type { ImageSource, InstanceSpec } from '../../lib/model/instance.ts';
import type { Offer } from '../../lib/model/offer.ts';
import { type Runtime, runtimeOf } from '../../lib/model/runtimes.ts';
import type { SecretValues } from '../../lib/model/secret.ts';
import type { VolumeCopy } from '../../lib/model/volume-wire.ts';
import type { Subnet } from '../../lib/support/addresses.ts';
import type { ConnectionCounter } from '../connections/counter.ts';
import type { HostChecks } from '../doctor/finding.ts';
import type { MachineUse } from '../system/procfs.ts';

export interface Launch {
  id: string;
  /** Empty in a call to `start`, for a driver without a subnet. */
  address: string;
  spec: InstanceSpec;
  secrets?: SecretValues;
  zone?: string;
  /** Absent if the agent's resolver cannot serve the instance. It asks the `fallbacks` while the agent is down. */
  resolver?: { address: string; port: number; fallbacks: readonly string[] };
}

export interface StartOptions {
  /** For a runtime that pulls as it starts. */
  access?: RegistryAccess;
  /** Ends the wait for a start, but only once `remove` could clear all of it. */
  signal?: AbortSignal;
}

/** What `start` returns from a runtime that places instances by itself. */
export interface Placed {
  /** Absent only if the instance has already ended. */
  address?: string;
  /** How much of the start was spent pulling the image, if there was a pull. */
  pullMs?: number;
}

export interface PullOptions {
  access?: RegistryAccess;
  /** This is a pull ahead, which no deploy waits for. */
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
  /** When the runtime took this reading, in milliseconds, if that was a while ago. */
  takenAt?: number;
}

/** Open connections where the host can see them; otherwise a counter of bytes sent, which stops when idle. */
export type Traffic = { connections: number } | { bytes: number };

/** A host's volumes, whichever instances they are for. */
export interface Volumes {
  has(name: string): Promise<boolean>;
  /** Returns false if there was no such volume. It refuses one that a container uses, and a path on the host. */
  delete(name: string): Promise<boolean>;
  /** Hands `send` the content as a tar. It refuses a volume that a running container can write. */
  export(copy: VolumeCopy, signal: AbortSignal, send: (tar: Readable) => Promise<void>): Promise<void>;
  /** Fills a missing or empty volume from such a tar, and resolves to its bytes. */
  import(copy: VolumeCopy, signal: AbortSignal, tar: AsyncIterable<Buffer>): Promise<number>;
}

/**
 * What the agent needs of every runtime. A driver sees only instances that its own agent started, including those from
 * before a restart. test/agent/driver-contract.ts tests every driver against this.
 */
export interface Driver extends ConnectionCounter {
  readonly runtime: Runtime;
  /** The agent gives instances their addresses from it. Without one, `start` returns the address. */
  readonly subnet: Subnet | undefined;
  /** An address of the agent's machine that instances can reach. */
  readonly gateway: string | undefined;
  /** Describes the runtime as it is now. The driver calls its context's `onChanged` when that may have changed. */
  offer(): Offer;
  /** Makes sure that the image is on this host. */
  pull(spec: Pick<InstanceSpec, 'image'>, signal: AbortSignal, options?: PullOptions): Promise<ImageSource>;
  /**
   * An `exclusive` instance fails if another of its service still has its volumes. After a failure, `remove` clears
   * whatever was made.
   */
  start(launch: Launch, options?: StartOptions): Promise<Placed | undefined>;
  /** Resolves when the instance no longer runs, with words such as "exited with code 1". */
  exited(id: string, signal: AbortSignal): Promise<string>;
  /**
   * Asks the instance to stop, even a paused one, and kills it after `stopSeconds`, or the default of `stopTimeout`.
   * Then clears all traces of it, but no volume that has a name. Succeeds if there is no such instance.
   */
  remove(id: string, stopSeconds?: number): Promise<void>;
  list(): Promise<{ id: string; running: boolean }[]>;
  /** Returns the last lines of its output, or '' if there is no such instance. `isFinal` awaits those on their way. */
  logs(id: string, lines: number, isFinal?: boolean): Promise<string>;
  consumption(id: string): Promise<Consumption | undefined>;
  /** Returns undefined if the runtime cannot see an instance's traffic. */
  traffic(launch: Launch): Promise<Traffic | undefined>;
  /** Stops following the runtime, and leaves its instances running. What it has made for later ones may stay too. */
  close(options?: { removeSpares?: boolean }): void | Promise<void>;
}

/** A paused instance keeps its memory, answers nothing, and still counts as running. Both calls can be repeated. */
export interface Pausable {
  pause(id: string): Promise<void>;
  resume(id: string): Promise<void>;
}

export interface VolumeHost {
  readonly volumes: Volumes;
}

export interface ImageEvictor {
  /** Removes images that no instance uses, with their layers. It skips an image that the host does not have. */
  evict(images: readonly string[]): Promise<Evicted>;
}

export interface PostStartHook {
  /** Runs while the instance is first probed, for a guest that needs more than a start. */
  postStart(id: string, signal: AbortSignal): Promise<void>;
}

/** For a runtime whose instances run beside the agent's machine, not in it. */
export interface MachineWatcher {
  /** Yields what the whole machine and its instances use, every `everyMs` or as often as it can, until `stop`. */
  watchMachine(everyMs: number, stop: AbortSignal): AsyncIterable<MachineUse>;
}

export interface QuickMeter {
  /** Reads `consumption` without the traffic, at a much lower cost. */
  quickConsumption(id: string): Promise<Consumption | undefined>;
}

/** For a runtime whose instances' sockets the host can see. */
interface SocketReader {
  /** Returns how many connections the program has yet to accept, or undefined if this instance's cannot be seen. */
  acceptQueue(launch: Launch): Promise<number | undefined>;
}

/** For a runtime that gives an instance several resolvers, so that it can fall back on the host's. */
export interface ResolverList {
  /** Returns the resolvers that the runtime's own settings name in place of those in resolv.conf. */
  configuredResolvers(): string[];
}

/** What a driver must know to make a network before the instance that will use it. */
export interface SparePlan {
  /** Returns the addresses that any service may be given now, in the order in which they would be. */
  addresses(): string[];
  resolver(): Launch['resolver'];
}

/** For a runtime whose instances start sooner at an address where it has made a network beforehand. */
export interface SpareKeeper {
  /** Called once, when the agent has adopted its instances. */
  keepSpares(plan: SparePlan): void;
  /** Returns the addresses of the spares that such an instance could use. */
  spareAddresses(spec: InstanceSpec): string[];
}

/** What only some drivers implement, each under the name of one of its members. */
interface Abilities {
  pause: Pausable;
  volumes: VolumeHost;
  evict: ImageEvictor;
  postStart: PostStartHook;
  watchMachine: MachineWatcher;
  quickConsumption: QuickMeter;
  acceptQueue: SocketReader;
  configuredResolvers: ResolverList;
  keepSpares: SpareKeeper;
}

export function can<Name extends keyof Abilities>(driver: Driver, ability: Name): driver is Driver & Abilities[Name] {
  return ability in driver;
}

export interface DriverContext {
  agentId: string;
  dataDir: string;
  /** Whether clients reach instances only through the host's HAProxy. */
  isForwarded?: boolean;
  /** Returns what a cache must keep just now: the images of all instances, and at times those that are pulled ahead. */
  imagesInUse(): string[];
  /** Returns the free addresses of the subnet, in the order in which instances will be given them. */
  nextAddresses?(subnet: Subnet): string[];
  /** An image has left the host's cache. */
  onEvicted?(digest: string): void;
  /** The driver's offer may have changed. */
  onChanged?(): void;
  warn(message: string): void;
}

export type OpenDriver = (context: DriverContext) => Promise<Driver>;

/** The default export of each driver's index.ts. `Settings` are the flags of `agent` and `doctor` that it reads. */
export interface DriverModule<Settings, Name = Runtime> {
  /** Throws if the runtime is missing. It changes nothing, so that is reported before any state is written. */
  detect(settings: Settings, runtime: Name): OpenDriver | Promise<OpenDriver>;
  /** Returns what `doctor` should look at. The runtime is unusable if a required check fails. */
  checks(settings: Settings, runtime: Name): HostChecks | Promise<HostChecks>;
}

/** Throws if the driver cannot pause. */
export function pausable(driver: Driver): Pausable {
  if (can(driver, 'pause')) return driver;
  const remedy = 'Keep warm instances on a host with another runtime, or raise replicas.min.';
  throw new EdgetideError('invalid', 'This host cannot pause an instance.', remedy);
}

/** The address to probe from. On loopback, only a probe's source address tells it from a client. */
export function probeSource({ runtime, gateway }: Driver): string | undefined {
  return runtimeOf(runtime).network === 'loopback' ? gateway : undefined;
}

/** Returns the same driver, with the methods in `changes` replaced. */
export function overridden(driver: Driver, changes: Partial<Driver>): Driver {
  return new Proxy(driver, {
    get(target: Driver, name: keyof Driver): unknown {
      const member = changes[name] ?? target[name];
      // Private fields are out of a proxy's reach.
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}
