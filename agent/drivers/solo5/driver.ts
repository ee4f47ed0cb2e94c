import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { defaultMemory } from '../../../lib/model/flavour-rules.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import { IMAGE_PARTS } from '../../../lib/model/image.ts';
import type { ImageSource, InstanceSpec } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import type { Subnet } from '../../../lib/support/addresses.ts';
import { BoundedMap } from '../../../lib/support/bounded-map.ts';
import type { CachedImage, ImageCache } from '../../../repository/cache.ts';
import { makeTraversable } from '../../../repository/cache-folder.ts';
import { checkKernel } from '../../../repository/kernel-headers.ts';
import type { Platform } from '../../../repository/remote-image.ts';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import type { Listener, Readings } from '../../connections/counter.ts';
import { planBoot } from '../../guests/boot-plan.ts';
import type { Bridge } from '../../guests/bridge.ts';
import { pulledImage, pullIntoCache } from '../../guests/images.ts';
import { copyForInstance } from '../../guests/instance-copy.ts';
import { ProcessGroups } from '../../system/process-groups.ts';
import { readOrThrow } from '../../system/procfs.ts';
import type {
  Consumption,
  Driver,
  DriverContext,
  ImageEvictor,
  Launch,
  Pausable,
  PullOptions,
  Traffic,
} from '../driver.ts';
import { offerOn } from '../shared.ts';
import { type Devices, devicesFor, tenderArguments } from './arguments.ts';
import { Taps } from './taps.ts';
import type { Tender } from './tenders.ts';
import { uidOf } from './users.ts';

// In an instance's folder. A tender cannot take a path with a space, so it is given the disk's name alone.
const DISK = 'disk';
const NOTE = 'note.json';
const IMAGES_REMEMBERED = 256;

export interface Solo5Host {
  /** The preferred one comes first. */
  tenders: readonly [Tender, ...Tender[]];
  architecture: string;
  bridge: Bridge;
  cache: ImageCache;
  /** Holds a folder for each instance. */
  root: string;
}

/** Runs each instance as a Solo5 tender: a process with a user and a tap of its own. */
export class Solo5Driver implements Driver, Pausable, ImageEvictor {
  readonly runtime = 'solo5';
  readonly subnet: Subnet;
  readonly gateway: string;
  readonly #host: Solo5Host;
  readonly #platform: Platform;
  readonly #groups: ProcessGroups;
  readonly #taps: Taps;
  readonly #counter: BridgeCounter;
  /** By instance. */
  readonly #addresses = new Map<string, string>();
  /** By image, so that only its first start reads its kernel. */
  readonly #devices = new BoundedMap<string, Promise<Devices>>(IMAGES_REMEMBERED);

  static async open(host: Solo5Host, context: DriverContext): Promise<Solo5Driver> {
    const driver = new Solo5Driver(host, context);
    await driver.#taps.bringInStep();
    return driver;
  }

  private constructor(host: Solo5Host, { agentId, nextAddresses, warn }: DriverContext) {
    const { bridge, root, tenders, architecture } = host;
    this.subnet = bridge.pool;
    this.gateway = bridge.gateway;
    this.#host = host;
    this.#platform = { hypervisor: tenders[0].target, secondChoice: tenders[1]?.target, architecture };
    this.#counter = new BridgeCounter(`${agentId}_solo5`, bridge.gateway, warn);
    makeTraversable(root);
    this.#groups = new ProcessGroups(root);
    for (const { id } of this.#groups.list()) {
      const note = readOrThrow(join(this.#groups.folderOf(id), NOTE));
      // A note that is missing or was cut short is that of a guest which never started.
      if (note.endsWith('}')) this.#addresses.set(id, JSON.parse(note).address);
    }
    const upcoming = (): string[] => nextAddresses?.(bridge.pool) ?? [];
    this.#taps = new Taps({ agentId, bridge, inUse: () => this.#addresses.values(), upcoming });
  }

  offer(): Offer {
    const { tenders, architecture } = this.#host;
    const hypervisors = tenders.map(({ target }) => target);
    return { ...offerOn(this, architecture), version: tenders[0].version, hypervisors };
  }

  close(): Promise<void> {
    return this.#taps.close();
  }

  pull({ image = '' }: Pick<InstanceSpec, 'image'>, signal: AbortSignal, options?: PullOptions): Promise<ImageSource> {
    return pullIntoCache(this.#host.cache, image, this.#platform, signal, options);
  }

  async evict(images: readonly string[]): Promise<Evicted> {
    return this.#host.cache.evict(images, this.#platform);
  }

  async start(launch: Launch): Promise<undefined> {
    const { id, address, spec } = launch;
    const image = pulledImage(this.#host.cache, spec.image, this.#platform);
    const { config, files } = image;
    const tender = this.#tenderFor(image);
    const devices = await this.#devicesOf(spec.image ?? '', image);
    const contents = { config, hasDisk: devices.block !== undefined, hasInitrd: false, netName: devices.net };
    const { cmdline, mac } = planBoot(launch, contents, this.#host.bridge);
    const uid = uidOf(address);

    const cwd = this.#groups.folderOf(id);
    makeTraversable(cwd);
    writeFileSync(join(cwd, NOTE), JSON.stringify({ format: 1, address }), { mode: 0o600 });
    this.#addresses.set(id, address);
    if (files.disk && contents.hasDisk) {
      await copyForInstance(files.disk, join(cwd, DISK));
      chownSync(join(cwd, DISK), uid, uid);
    }
    const tap = await this.#taps.take(address);

    const memory = spec.memory ?? defaultMemory(config);
    const words = tenderArguments({ devices, memory, tap, mac, disk: DISK, kernel: files.kernel ?? '', cmdline });
    await this.#groups.start(id, [tender.path, ...words], { cwd, env: {}, user: { uid, gid: tender.gid ?? uid } });
  }

  exited(id: string, signal: AbortSignal): Promise<string> {
    return this.#groups.exited(id, signal);
  }

  async pause(id: string): Promise<void> {
    this.#groups.signal(id, 'SIGSTOP');
  }

  async resume(id: string): Promise<void> {
    this.#groups.signal(id, 'SIGCONT');
  }

  async remove(id: string, stopSeconds?: number): Promise<void> {
    await this.#groups.remove(id, stopSeconds);
    if (this.#addresses.delete(id)) await this.#taps.bringInStep();
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    return this.#groups.list();
  }

  logs(id: string, lines: number): Promise<string> {
    return this.#groups.logs(id, lines);
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const used = await this.quickConsumption(id);
    const address = this.#addresses.get(id);
    return used && address ? { ...used, ...this.#taps.bytesOf(address) } : used;
  }

  quickConsumption(id: string): Promise<Consumption | undefined> {
    return this.#groups.consumption(id);
  }

  async traffic({ address }: Launch): Promise<Traffic> {
    const bytes = this.#taps.bytesOf(address);
    return bytes ? { bytes: bytes.sent } : { connections: 0 };
  }

  countConnections(listeners: readonly Listener[]): Promise<Readings> {
    return this.#counter.countConnections(listeners);
  }

  #tenderFor({ config: { hypervisor } }: CachedImage): Tender {
    const tender = this.#host.tenders.find(({ target }) => target === hypervisor);
    if (tender) return tender;
    const problem = `The image is for ${hypervisor}, and solo5-${hypervisor} does not work on this host.`;
    throw new EdgetideError('invalid', problem, 'Check the host with `edgetide doctor`.');
  }

  #devicesOf(reference: string, image: CachedImage): Promise<Devices> {
    const reading = this.#devices.get(reference) ?? readDevices(image);
    this.#devices.set(reference, reading);
    reading.catch(() => this.#devices.delete(reference));
    return reading;
  }
}

async function readDevices({ config, files }: CachedImage): Promise<Devices> {
  const { solo5 } = await checkKernel(files.kernel ?? '', config);
  if (!solo5)
    throw new EdgetideError('invalid', 'The kernel has no Solo5 manifest.', 'Build it with Solo5 0.6 or later.');
  return devicesFor(
    solo5.devices,
    IMAGE_PARTS.filter((part) => files[part]),
  );
}
