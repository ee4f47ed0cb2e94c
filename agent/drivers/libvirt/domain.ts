import { open, readFile, stat } from 'node:fs/promises';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { defaultMemory, modeOf } from '../../../lib/model/flavour-rules.ts';
import { IMAGE_PARTS, type ImagePart } from '../../../lib/model/image.ts';
import type { CachedImage, ImageCache } from '../../../repository/cache.ts';
import { checkKernel } from '../../../repository/kernel-headers.ts';
import { filesOf } from '../../configuration.ts';
import type { ConnectionCounter } from '../../connections/counter.ts';
import { FLAVOURS, planBoot } from '../../guests/boot-plan.ts';
import { type Bridge, pinNeighbour } from '../../guests/bridge.ts';
import { addToInitrd } from '../../guests/initrd.ts';
import { copyForInstance } from '../../guests/instance-copy.ts';
import type { Launch } from '../driver.ts';
import { ownName } from '../shared.ts';
import type { DomainFolders } from './domain-folders.ts';
import { domainXml } from './domain-xml.ts';
import { confinedConsoleLog } from './qemu.ts';
import type { Connection } from './virsh.ts';
import { watchLibxlLogs, writeXenstore } from './xen.ts';

const LARGEST_CLICK_BYTES = 128 * 1024;

async function readPart(path: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(path);
  return (await file.read(Buffer.alloc(length), 0, length, offset).finally(() => file.close())).buffer;
}

async function readClick(path: string): Promise<string> {
  if ((await stat(path)).size <= LARGEST_CLICK_BYTES) return readFile(path, 'utf8');
  throw new EdgetideError('invalid', `The Click configuration is over ${LARGEST_CLICK_BYTES} bytes.`, 'Shorten it.');
}

/** Returns the text at `offset`, up to its NUL. */
async function readFromDisk(path: string, offset: number): Promise<string> {
  return /^[ -~]*/.exec((await readPart(path, offset, 1024)).toString('latin1'))?.[0] ?? '';
}

async function writeOnDisk(path: string, offset: number, text: string): Promise<void> {
  const file = await open(path, 'r+');
  await file.write(`${text}\0`, offset).finally(() => file.close());
}

export interface DomainHost {
  agentId: string;
  connection: Connection;
  bridge: Bridge;
  folders: DomainFolders;
  cache: ImageCache;
  counter: ConnectionCounter;
}

export async function createDomain(host: DomainHost, launch: Launch, { config, files }: CachedImage): Promise<void> {
  const { agentId, connection, bridge, folders } = host;
  const { id, address, spec } = launch;
  const name = ownName(id, agentId);
  const kernel = files.kernel === undefined ? undefined : await checkKernel(files.kernel, config);
  const netName = kernel?.solo5?.devices.find(({ type }) => type === 'net')?.name;
  const click = files.click && (await readClick(files.click));
  const { writesDisk, shutsDownOn, cmdlineOnDiskAt } = FLAVOURS[config.flavour];
  const shutsDown = shutsDownOn.includes(config.hypervisor);
  const diskCmdline = files.disk && cmdlineOnDiskAt ? await readFromDisk(files.disk, cmdlineOnDiskAt) : undefined;
  const parts = { hasDisk: files.disk !== undefined, hasInitrd: files.initrd !== undefined };
  const plan = planBoot(launch, { config, ...parts, netName, click, diskCmdline }, bridge);
  const placed = filesOf(launch);
  const memory = spec.memory ?? defaultMemory(config);
  // libvirt hands QEMU's files to QEMU's user, who must not be able to change the cache's verified ones.
  const isOwn = (part: ImagePart): boolean =>
    connection.hypervisor === 'qemu' || (part === 'disk' && writesDisk) || (part === 'initrd' && placed.length > 0);
  const pathOf = (part: ImagePart): string | undefined =>
    files[part] && (isOwn(part) ? folders.path(id, part) : files[part]);
  const disk = pathOf('disk');
  const consoleLog = connection.hasSelinux ? confinedConsoleLog(name) : undefined;

  const xml = domainXml({
    ...connection,
    name,
    labels: { agent: agentId, id, service: spec.service, build: spec.build, revision: spec.revision },
    mode: modeOf(config),
    memory,
    cpus: spec.cpus ?? 1,
    kernel: pathOf('kernel'),
    initrd: placed.length > 0 ? folders.path(id, 'initrd') : pathOf('initrd'),
    cmdline: plan.cmdline,
    disk: disk === undefined ? undefined : { path: disk, readOnly: !writesDisk },
    bridge: bridge.name,
    mac: plan.mac,
    consoleLog: consoleLog ?? folders.path(id, 'console.log'),
  });

  const { flavour } = config;
  folders.create(
    id,
    { format: 1, address, memory, shutsDown, flavour, consoleLog, repeated: plan.repeated ?? [] },
    xml,
  );
  for (const part of IMAGE_PARTS) {
    if (files[part] && isOwn(part)) await copyForInstance(files[part], folders.path(id, part));
  }
  if (placed.length > 0) addToInitrd(folders.path(id, 'initrd'), placed, Date.now());
  if (disk && !files.kernel && cmdlineOnDiskAt) await writeOnDisk(disk, cmdlineOnDiskAt, plan.cmdline);
  await pinNeighbour(bridge, address, plan.mac);

  const { virsh } = connection;
  const libxlSays = await watchLibxlLogs(name);
  try {
    await virsh.run('create', '--file', folders.path(id, 'domain.xml'), ...(plan.xenstore ? ['--paused'] : []));
  } catch (error) {
    const cause = messageOf(error).replace(/^Failed to create domain from \S+: (internal error: )?/, '');
    const details = connection.hypervisor === 'xen' ? await libxlSays() : [];
    const remedy = 'Check that the image was built for this hypervisor and mode, and the host with `edgetide doctor`.';
    throw new EdgetideError('invalid', `libvirt cannot create the domain: ${[cause, ...details].join('; ')}.`, remedy);
  }
  if (plan.xenstore) {
    await writeXenstore(Number(await virsh.run('domid', name)), plan.xenstore);
    await virsh.run('resume', name);
  }
}
