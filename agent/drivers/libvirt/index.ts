import { join } from 'node:path';
import { BridgeCounter } from '../../connections/bridge-counter.ts';
import type { HostChecks } from '../../doctor/finding.ts';
import { type BridgeSettings, describeBridge, findBridge, makeBridge } from '../../guests/bridge.ts';
import { checkImageDir, openImageCache } from '../../guests/images.ts';
import { checkProgram } from '../../system/program.ts';
import type { DriverModule, MachineWatcher, OpenDriver } from '../driver.ts';
import { DomainFolders } from './domain-folders.ts';
import { LibvirtDriver } from './driver.ts';
import { checkProcessor, withoutBrokenKvm } from './qemu.ts';
import { type Connection, connectToLibvirt, type Hypervisor, libvirtVersion } from './virsh.ts';
import { checkXenConsole, checkXenHypervisor, watchXen, xenHardware } from './xen.ts';

interface LibvirtSettings extends BridgeSettings {
  xenUri: string;
  qemuUri: string;
  imageDir: string;
  /** In bytes. */
  imageCacheSize: number;
}

function imageDirOf({ imageDir }: LibvirtSettings, hypervisor: Hypervisor): string {
  return checkImageDir(imageDir, hypervisor === 'qemu' ? 'QEMU' : undefined);
}

async function connect(settings: LibvirtSettings, hypervisor: Hypervisor): Promise<Connection> {
  return withoutBrokenKvm(await connectToLibvirt(hypervisor, settings[`${hypervisor}Uri`]));
}

async function detect(settings: LibvirtSettings, hypervisor: Hypervisor): Promise<OpenDriver> {
  const bridge = await findBridge(settings, hypervisor);
  const connection = await connect(settings, hypervisor);
  const imageDir = imageDirOf(settings, hypervisor);
  return async (context) => {
    await makeBridge(bridge);
    const { agentId } = context;
    const { root, cache } = openImageCache(context, imageDir, settings.imageCacheSize);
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

function checks(settings: LibvirtSettings, hypervisor: Hypervisor): HostChecks {
  const uri = settings[`${hypervisor}Uri`];
  let connecting: Promise<Connection> | undefined;
  const connection = (): Promise<Connection> => (connecting ??= connect(settings, hypervisor));
  const required = {
    async libvirt(): Promise<string> {
      const { domainType, architecture } = await connection();
      return `${uri} runs ${architecture} guests ${domainType === 'qemu' ? 'by emulation' : `on ${domainType}`}`;
    },
    images: (): string => `kept in ${imageDirOf(settings, hypervisor)}`,
    bridge: async (): Promise<string> => describeBridge(await findBridge(settings, hypervisor)),
  };
  const processor = async (): Promise<string> => checkProcessor(await connection().catch(() => undefined));
  if (hypervisor !== 'xen') return { required, recommended: { hypervisor: processor } };
  const recommended = { console: checkXenConsole, xenstore: (): string => checkProgram('xenstore-write', 'ClickOS') };
  return { required: { hypervisor: checkXenHypervisor, ...required }, recommended };
}

export default { detect, checks } satisfies DriverModule<LibvirtSettings, Hypervisor>;
