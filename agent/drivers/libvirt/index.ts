import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Hypervisor } from '../../../lib/model/image.ts';
import { ImageCache } from '../../../repository/cache.ts';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import { type HostChecks, miss } from '../../doctor/finding.ts';
import { checkProgram } from '../../system/program.ts';
import type { DriverContext, DriverModule, MachineWatcher, OpenDriver } from '../driver.ts';
import { findBridge } from './bridge.ts';
import { DomainFolders, makePassableFolder } from './domain-folders.ts';
import { LibvirtDriver } from './driver.ts';
import { connectToLibvirt, libvirtVersion } from './virsh.ts';
import { checkXenConsole, checkXenHypervisor, watchXen, xenHardware } from './xen.ts';

interface LibvirtSettings {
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

function withAncestors(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...withAncestors(dirname(path))];
}

/** Throws unless the agent could keep images there, and the hypervisor read them. Returns the whole path. */
export function checkImageDir(given: string, hypervisor: Hypervisor): string {
  const path = resolve(given);
  const existing = withAncestors(path).filter((folder) => existsSync(folder));
  try {
    accessSync(existing[0] ?? path, constants.W_OK);
  } catch {
    const remedy = 'Run the agent as root, or give --image-dir a folder of its own.';
    throw new EdgetideError('invalid', `This user cannot keep images in ${path}.`, remedy);
  }
  const closed = existing.find((folder) => (statSync(folder).mode & constants.S_IXOTH) === 0);
  if (hypervisor === 'qemu' && closed) {
    const problem = `QEMU runs as a user of its own, who cannot pass through ${closed} to the images.`;
    throw new EdgetideError('invalid', problem, `Run \`chmod o+x ${closed}\`, or choose another --image-dir.`);
  }
  return path;
}

async function detect(settings: LibvirtSettings, hypervisor: Hypervisor): Promise<OpenDriver> {
  const bridge = await findBridge(settings.bridge, settings.domainSubnet);
  const connection = await connectToLibvirt(hypervisor, settings[`${hypervisor}Uri`]);
  const imageDir = checkImageDir(settings.imageDir, hypervisor);
  return async (context) => {
    const { agentId, imagesInUse: inUse, onEvicted } = context;
    const root = join(imageDir, agentId);
    makePassableFolder(root);
    const limitBytes = settings.imageCacheSize;
    const cache = caches.get(context) ?? new ImageCache(join(root, 'cache'), { limitBytes, inUse, onEvicted });
    caches.set(context, cache);
    const folders = new DomainFolders(join(root, hypervisor));
    const counter = new BridgeCounter(`${agentId}_${hypervisor}`, bridge.gateway, context.warn);
    const driver = new LibvirtDriver({ agentId, connection, bridge, folders, cache, counter });
    driver.version = await libvirtVersion(connection.virsh);
    if (hypervisor !== 'xen') return driver;

    const running = (await driver.list()).filter((domain) => domain.running);
    const held = running.reduce((sum, { id }) => sum + (folders.note(id)?.memory ?? 0), 0);
    driver.hardware = await xenHardware(connection.virsh, held);
    const { cpus } = driver.hardware;
    const watcher: MachineWatcher = { watchMachine: (everyMs, stop) => watchXen({ agentId, cpus }, everyMs, stop) };
    return Object.assign(driver, watcher);
  };
}

function checkKvm(): string {
  if (existsSync('/dev/kvm')) return '/dev/kvm is there';
  const remedy = 'Turn on virtualization in the firmware, and load kvm_intel or kvm_amd.';
  return miss('There is no /dev/kvm, so QEMU would emulate guests, many times more slowly.', remedy);
}

function checks(settings: LibvirtSettings, hypervisor: Hypervisor): HostChecks {
  const uri = settings[`${hypervisor}Uri`];
  const required = {
    async libvirt(): Promise<string> {
      const { domainType, architecture } = await connectToLibvirt(hypervisor, uri);
      return `${uri} runs ${architecture} guests ${domainType === 'qemu' ? 'by emulation' : `on ${domainType}`}`;
    },
    images: (): string => `kept in ${checkImageDir(settings.imageDir, hypervisor)}`,
    async bridge(): Promise<string> {
      const { name, gateway, pool } = await findBridge(settings.bridge, settings.domainSubnet);
      return `${name} at ${gateway}, with ${pool.addresses.length} addresses in ${pool.cidr}`;
    },
  };
  if (hypervisor !== 'xen') return { required, recommended: { hypervisor: checkKvm } };
  const recommended = { console: checkXenConsole, xenstore: (): string => checkProgram('xenstore-write', 'ClickOS') };
  return { required: { hypervisor: checkXenHypervisor, ...required }, recommended };
}

export default { detect, checks } satisfies DriverModule<LibvirtSettings, Hypervisor>;
