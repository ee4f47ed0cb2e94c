import { join } from 'node:path';
import type { Hypervisor } from '../../../lib/model/image.ts';
import { ImageCache } from '../../../repository/cache.ts';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import type { MachineWatcher } from '../driver.ts';
import { type DriverContext, idInOwnName, type OpenDriver } from '../driver.ts';
import { findBridge } from './bridge.ts';
import { checkImageDir, DomainFolders, makePassableFolder } from './domain-folders.ts';
import { LibvirtDriver } from './driver.ts';
import { connectToLibvirt, libvirtVersion, xenHardware } from './virsh.ts';
import { watchXen } from './xen.ts';

export interface LibvirtSettings {
  xenUri: string;
  qemuUri: string;
  bridge: string;
  domainSubnet?: string;
  imageDir: string;
  /** In bytes. */
  imageCacheSize: number;
}

/** Xen and QEMU on one host share one cache, and so one limit. */
const caches = new WeakMap<DriverContext, ImageCache>();

export async function detectLibvirt(hypervisor: Hypervisor, settings: LibvirtSettings): Promise<OpenDriver> {
  const bridge = await findBridge(settings.bridge, settings.domainSubnet);
  const connection = await connectToLibvirt(hypervisor, hypervisor === 'xen' ? settings.xenUri : settings.qemuUri);
  const imageDir = checkImageDir(settings.imageDir, hypervisor);
  return async (context) => {
    const { agentId, imagesInUse: inUse } = context;
    const root = join(imageDir, agentId);
    makePassableFolder(root);
    const cache =
      caches.get(context) ??
      new ImageCache(join(root, 'cache'), { limitBytes: settings.imageCacheSize, inUse, onEvicted: context.onEvicted });
    caches.set(context, cache);

    const folders = new DomainFolders(join(root, hypervisor));
    const counter = new BridgeCounter(`${agentId}_${hypervisor}`, bridge.gateway, context.warn);
    const driver = new LibvirtDriver({ agentId, connection, bridge, folders }, cache, counter);
    driver.version = await libvirtVersion(connection.virsh);
    if (hypervisor === 'xen') {
      const running = (await driver.list()).filter((domain) => domain.running);
      const held = running.reduce((sum, { id }) => sum + (folders.note(id)?.memory ?? 0), 0);
      driver.hardware = await xenHardware(connection.virsh, held);
      const machine = { cpus: driver.hardware.cpus, instanceOf: (name: string) => idInOwnName(name, agentId) };
      const watcher: MachineWatcher = { watchMachine: (everyMs, stop) => watchXen(machine, everyMs, stop) };
      return Object.assign(driver, watcher);
    }
    return driver;
  };
}
