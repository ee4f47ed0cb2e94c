import type { Evicted } from '../../../lib/model/host-controls.ts';
import type { ImageSource, InstanceSpec } from '../../../lib/model/instance.ts';
import type { Offer } from '../../../lib/model/offer.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import type { Subnet } from '../../../lib/support/addresses.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { Listener, Readings } from '../../connections/counter.ts';
import { macOf } from '../../guests/boot-plan.ts';
import { unpinNeighbour } from '../../guests/bridge.ts';
import { pulledImage, pullIntoCache } from '../../guests/images.ts';
import { tailOfFile, trimLog } from '../../system/log-file.ts';
import { runProgram } from '../../system/program.ts';
import type {
  Consumption,
  Driver,
  ImageEvictor,
  Launch,
  Pausable,
  PostStartHook,
  PullOptions,
  Traffic,
} from '../driver.ts';
import { DEAF_STOP_SECONDS, idInOwnName, offerOn, ownName } from '../shared.ts';
import { untilLogged } from './console.ts';
import { createDomain, type DomainHost } from './domain.ts';
import { explainUnikraft, kvmEnding } from './qemu.ts';
import { figureAfter, type Hypervisor, type Virsh } from './virsh.ts';
import { DomainWatcher } from './watcher.ts';
import { removeHostLogs, writeXenstore, xenConsoleLog } from './xen.ts';

const REPEAT_EVERY_MS = 250;

/** Runs each instance as a transient libvirt domain, on Xen or QEMU. */
export class LibvirtDriver implements Driver, Pausable, ImageEvictor, PostStartHook {
  readonly runtime: Hypervisor;
  readonly subnet: Subnet;
  readonly gateway: string;
  version: Offer['version'];
  hardware: Offer['hardware'];
  readonly #host: DomainHost;
  readonly #virsh: Virsh;
  readonly #watcher: DomainWatcher;

  constructor(host: DomainHost) {
    this.runtime = host.connection.hypervisor;
    this.subnet = host.bridge.pool;
    this.gateway = host.bridge.gateway;
    this.#host = host;
    this.#virsh = host.connection.virsh;
    this.#watcher = new DomainWatcher(this.#virsh, this.runtime === 'qemu' ? kvmEnding : undefined);
  }

  offer(): Offer {
    const { architecture, warning } = this.#host.connection;
    return { ...offerOn(this, architecture), version: this.version, hardware: this.hardware, warning };
  }

  close(): void {}

  pull({ image = '' }: Pick<InstanceSpec, 'image'>, signal: AbortSignal, options?: PullOptions): Promise<ImageSource> {
    return pullIntoCache(this.#host.cache, image, this.#host.connection, signal, options);
  }

  async evict(images: readonly string[]): Promise<Evicted> {
    return this.#host.cache.evict(images, this.#host.connection);
  }

  async start(launch: Launch): Promise<undefined> {
    const image = pulledImage(this.#host.cache, launch.spec.image, this.#host.connection);
    this.#watcher.listen();
    await createDomain(this.#host, launch, image);
  }

  async postStart(id: string, signal: AbortSignal): Promise<void> {
    const entries = this.#host.folders.note(id)?.repeated ?? [];
    const domainId = entries.length > 0 ? await this.#virsh.ifPresent('domid', this.#nameOf(id)) : undefined;
    while (domainId !== undefined && !signal.aborted) {
      await writeXenstore(Number(domainId), entries);
      await pause(REPEAT_EVERY_MS, signal);
    }
  }

  async exited(id: string, signal: AbortSignal): Promise<string> {
    const ending = await this.#watcher.ended(this.#nameOf(id), signal);
    const isUnikraft = this.runtime === 'qemu' && this.#host.folders.note(id)?.flavour === 'unikraft';
    return isUnikraft ? explainUnikraft(ending, this.#consoleLog(id)) : ending;
  }

  async pause(id: string): Promise<void> {
    await this.#virsh.run('suspend', this.#nameOf(id));
  }

  async resume(id: string): Promise<void> {
    const name = this.#nameOf(id);
    // QEMU's driver refuses to resume a domain that runs; Xen's does not mind.
    await this.#virsh.run('resume', name).catch(async (error: unknown) => {
      if ((await this.#virsh.ifPresent('domstate', name))?.trim() !== 'running') throw error;
    });
  }

  async remove(id: string, stopSeconds?: number): Promise<void> {
    const name = this.#nameOf(id);
    const note = this.#host.folders.note(id);
    // A guest that cannot be asked, or does not listen, is destroyed all the same.
    if (note?.shutsDown) await this.#shutDown(id, stopSeconds).catch(() => undefined);
    await this.#virsh.ifPresent('destroy', name);
    if (note) await unpinNeighbour(this.#host.bridge, note.address);
    await removeHostLogs(name);
    this.#host.folders.remove(id);
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    const names = await this.#virsh.names();
    const named = [...names].flatMap((name) => idInOwnName(name, this.#host.agentId) ?? []);
    const ids = new Set([...this.#host.folders.ids(), ...named]);
    return [...ids].map((id) => ({ id, running: names.has(this.#nameOf(id)) }));
  }

  async logs(id: string, lines: number, isFinal = false): Promise<string> {
    if (isFinal) {
      const names = await this.#virsh.names().catch(() => undefined);
      if (names && !names.has(this.#nameOf(id))) await untilLogged(this.#consoleLog(id));
    }
    return (await tailOfFile(this.#consoleLog(id), lines)).replaceAll('\r', '');
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const name = this.#nameOf(id);
    const address = this.#host.folders.note(id)?.address;
    if (address === undefined) return undefined;
    // virtlogd rotates QEMU's console log, but nothing rotates Xen's.
    if (this.runtime === 'xen') await trimLog(this.#consoleLog(id)).catch(() => undefined);
    // libvirt's Xen driver has no domstats. virsh splits this line itself; names and addresses hold no special character.
    const finerCpu = this.runtime === 'xen' ? `cpu-stats --total ${name}; ` : '';
    const output = await this.#virsh.ifPresent(`${finerCpu}dominfo ${name}; domifstat ${name} ${macOf(address)}`);
    if (output === undefined) return undefined;
    return {
      cpuSeconds: figureAfter('cpu_time', output) ?? figureAfter('CPU time:', output) ?? 0,
      memory: 1024 * (figureAfter('Used memory:', output) ?? 0),
      received: figureAfter('rx_bytes', output),
      sent: figureAfter('tx_bytes', output),
    };
  }

  async traffic({ id, address }: Launch): Promise<Traffic> {
    const output = await this.#virsh.ifPresent('domifstat', this.#nameOf(id), macOf(address));
    return output === undefined ? { connections: 0 } : { bytes: figureAfter('tx_bytes', output) ?? 0 };
  }

  countConnections(listeners: readonly Listener[]): Promise<Readings> {
    return this.#host.counter.countConnections(listeners);
  }

  async #shutDown(id: string, stopSeconds: number | undefined): Promise<void> {
    const name = this.#nameOf(id);
    const endsWithin = (seconds: number): Promise<unknown> =>
      this.#watcher.ended(name, AbortSignal.timeout(Math.ceil(seconds * 1000))).catch(() => undefined);
    let seconds = stopSeconds ?? SERVICE_DEFAULTS.stopTimeout;
    // A paused guest would not hear the request.
    await this.resume(id);
    if (this.runtime === 'xen') {
      // `virsh shutdown` makes this same request, but then waits a minute for a guest that does not take it up.
      const domainId = Number(await this.#virsh.run('domid', name));
      await writeXenstore(domainId, [['control/shutdown', 'poweroff']]);
      if (stopSeconds === undefined) {
        if (await endsWithin(DEAF_STOP_SECONDS)) return;
        // A guest that has heard the request clears it.
        const left = await runProgram('xenstore-read', [`/local/domain/${domainId}/control/shutdown`]).catch(() => '');
        if (left.trim() === 'poweroff') return;
        seconds -= DEAF_STOP_SECONDS;
      }
    } else {
      await this.#virsh.run('shutdown', name);
    }
    await endsWithin(seconds);
  }

  #nameOf(id: string): string {
    return ownName(id, this.#host.agentId);
  }

  #consoleLog(id: string): string {
    if (this.runtime === 'xen') return xenConsoleLog(this.#nameOf(id));
    const { folders } = this.#host;
    return folders.note(id)?.consoleLog ?? folders.path(id, 'console.log');
  }
}
