import { EdgetideError, messageOf } from '../../../model/errors.ts';
import { defaultMemory, FLAVOUR_RULES } from '../../../model/flavour-rules.ts';
import type { CachedImage } from '../../../repository/cache.ts';
import { FLAVOURS, planBoot } from '../../flavours/boot-plan.ts';
import type { Launch } from '../driver.ts';
import { type Bridge, pinNeighbour } from './bridge.ts';
import type { DomainFolders } from './domain-folders.ts';
import { domainXml } from './domain-xml.ts';
import { checkKernel, copyDisk, readClick, readFromDisk, writeOnDisk } from './guest-files.ts';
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
  const plan = planBoot(launch, { config, hasDisk: files.disk !== undefined, click, diskCmdline }, bridge);
  const memory = spec.memory ?? defaultMemory(config);
  const ownDisk = folders.path(id, 'disk');

  const xml = domainXml({
    ...connection,
    name,
    labels: { agent: agentId, id, service: spec.service, build: spec.build, revision: spec.revision },
    mode: config.mode ?? FLAVOUR_RULES[config.flavour].mode,
    memory,
    cpus: spec.cpus ?? 1,
    kernel: files.kernel,
    initrd: files.initrd,
    cmdline: plan.cmdline,
    disk: files.disk === undefined ? undefined : { path: writesDisk ? ownDisk : files.disk, readOnly: !writesDisk },
    bridge: bridge.name,
    mac: plan.mac,
    consoleLog: folders.path(id, 'console.log'),
  });
  const repeated = (plan.repeated ?? []).map(([path, value]): [string, string] => [path, value.toString()]);
  folders.create(id, { format: 1, address, memory, shutsDown, repeated }, xml);
  if (files.disk && writesDisk) await copyDisk(files.disk, ownDisk);
  if (!files.kernel && cmdlineOnDiskAt) await writeOnDisk(ownDisk, cmdlineOnDiskAt, plan.cmdline);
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
