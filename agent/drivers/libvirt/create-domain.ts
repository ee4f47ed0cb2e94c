import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { defaultMemory, modeOf } from '../../../lib/model/flavour-rules.ts';
import { IMAGE_PARTS, type ImagePart } from '../../../lib/model/image.ts';
import type { CachedImage } from '../../../repository/cache.ts';
import { FLAVOURS, planBoot } from '../../flavours/boot-plan.ts';
import type { Launch } from '../driver.ts';
import { type Bridge, pinNeighbour } from './bridge.ts';
import type { DomainFolders } from './domain-folders.ts';
import { domainXml } from './domain-xml.ts';
import { checkKernel, copyForInstance, readClick, readFromDisk, writeOnDisk } from './guest-files.ts';
import { watchLibxlLogs } from './host-logs.ts';
import type { Connection } from './hypervisor.ts';
import { writeXenstore } from './xenstore.ts';

export interface Site {
  agentId: string;
  connection: Connection;
  bridge: Bridge;
  folders: DomainFolders;
}

export async function createDomain(
  site: Site,
  name: string,
  launch: Launch,
  { config, files }: CachedImage,
): Promise<void> {
  const { agentId, connection, bridge, folders } = site;
  const { id, address, spec } = launch;
  if (files.kernel) await checkKernel(files.kernel);
  const click = files.click && (await readClick(files.click));
  const { writesDisk, shutsDown, cmdlineOnDiskAt } = FLAVOURS[config.flavour];
  const diskCmdline = files.disk && cmdlineOnDiskAt ? await readFromDisk(files.disk, cmdlineOnDiskAt) : undefined;
  const parts = { hasDisk: files.disk !== undefined, hasInitrd: files.initrd !== undefined };
  const plan = planBoot(launch, { config, ...parts, click, diskCmdline }, bridge);
  const memory = spec.memory ?? defaultMemory(config);
  // libvirt hands QEMU's files to QEMU's user, who must not be able to change the cache's verified ones.
  const isOwn = (part: ImagePart): boolean => connection.hypervisor === 'qemu' || (part === 'disk' && writesDisk);
  const pathOf = (part: ImagePart): string | undefined =>
    files[part] && (isOwn(part) ? folders.path(id, part) : files[part]);
  const disk = pathOf('disk');

  const xml = domainXml({
    ...connection,
    name,
    labels: { agent: agentId, id, service: spec.service, build: spec.build, revision: spec.revision },
    mode: modeOf(config),
    memory,
    cpus: spec.cpus ?? 1,
    kernel: pathOf('kernel'),
    initrd: pathOf('initrd'),
    cmdline: plan.cmdline,
    disk: disk === undefined ? undefined : { path: disk, readOnly: !writesDisk },
    bridge: bridge.name,
    mac: plan.mac,
    consoleLog: folders.path(id, 'console.log'),
  });
  const repeated = (plan.repeated ?? []).map(([path, value]): [string, string] => [path, value.toString()]);
  folders.create(id, { format: 1, address, memory, shutsDown, repeated }, xml);
  for (const part of IMAGE_PARTS) {
    if (files[part] && isOwn(part)) await copyForInstance(files[part], folders.path(id, part));
  }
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
