import type { ConnectionReading, Listener } from '../../connections/counter.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { countSockets, countUnaccepted, ESTABLISHED, readSockets } from '../../system/sockets.ts';
import type { Consumption } from '../driver.ts';

/** Finds one TCP counter in the text of /proc/net/snmp, which has a line of names and then a line of values. */
function tcpFigure(snmp: string, name: string): number {
  const [names = [], values = []] = Array.from(snmp.matchAll(/^Tcp: (.*)$/gm), ([, line = '']) => line.split(' '));
  return Number(values[names.indexOf(name)]);
}

/** Reads the kernel's own totals for a container's network namespace, which needs no privileges. */
export async function countInNamespace(pid: number, listener: Listener): Promise<ConnectionReading | undefined> {
  const snmp = readIfPresent(`/proc/${pid}/net/snmp`);
  const accepted = tcpFigure(snmp, 'PassiveOpens');
  if (Number.isNaN(accepted)) return undefined;
  // Reading the socket table walks every socket of the host, so it is skipped for an idle container.
  const sockets = tcpFigure(snmp, 'CurrEstab') > 0 ? await readSockets(pid).catch(() => []) : [];
  return {
    accepted,
    open: countSockets(sockets, listener.address, listener.spec.port, [ESTABLISHED]),
    unaccepted: countUnaccepted(sockets, listener.address, listener.spec.port),
    includesProbes: true,
  };
}

const ROOT = '/sys/fs/cgroup';

/** A container's cgroup folders. Version 1 has a tree for each controller, and version 2 one tree for all. */
export type Cgroup = { version: 1; cpu: string; memory: string } | { version: 2; folder: string };

/** Parses /proc/PID/cgroup. Returns undefined if it does not name the container, as in another PID namespace. */
export function cgroupOf(listing: string, containerId: string): Cgroup | undefined {
  const entries = [...listing.matchAll(/^\d+:([^:\n]*):(.*)$/gm)];
  const folderOf = (controller: string): string | undefined => {
    const [, tree, path = ''] = entries.find(([, names = '']) => names.split(',').includes(controller)) ?? [];
    // A container's own init may have moved into a group below it.
    const parts = path.split('/');
    const depth = parts.findIndex((part) => part.includes(containerId));
    return depth < 0 ? undefined : `${ROOT}${tree && `/${tree}`}${parts.slice(0, depth + 1).join('/')}`;
  };
  const [cpu, memory, folder] = ['cpuacct', 'memory', ''].map(folderOf);
  if (cpu && memory) return { version: 1, cpu, memory };
  return folder ? { version: 2, folder } : undefined;
}

/** Reads what `docker stats` gives, at a hundredth of the cost. Returns undefined if a file is missing. */
export function readCgroup(cgroup: Cgroup, read: (path: string) => string = readIfPresent): Consumption | undefined {
  const figure = (path: string, label = ''): number =>
    Number(new RegExp(`^${label} ?(\\d+)$`, 'm').exec(read(path))?.[1]);
  const [cpuSeconds, charged, cache] =
    cgroup.version === 1
      ? [
          figure(`${cgroup.cpu}/cpuacct.usage`) / 1e9,
          figure(`${cgroup.memory}/memory.usage_in_bytes`),
          figure(`${cgroup.memory}/memory.stat`, 'total_inactive_file'),
        ]
      : [
          figure(`${cgroup.folder}/cpu.stat`, 'usage_usec') / 1e6,
          figure(`${cgroup.folder}/memory.current`),
          figure(`${cgroup.folder}/memory.stat`, 'inactive_file'),
        ];
  return Number.isNaN(cpuSeconds + charged + cache) ? undefined : { cpuSeconds, memory: Math.max(charged - cache, 0) };
}
