import { readIfPresent } from '../drivers/procfs.ts';
import { countSockets, ESTABLISHED, readSockets } from '../drivers/socket-table.ts';
import type { ConnectionReading, Listener } from './counter.ts';

/** One of the TCP figures in the text of /proc/net/snmp, which has a line of names and then a line of values. */
export function tcpFigure(snmp: string, name: string): number {
  const [names = [], values = []] = Array.from(snmp.matchAll(/^Tcp: (.*)$/gm), ([, line = '']) => line.split(' '));
  return Number(values[names.indexOf(name)]);
}

/** Reads the kernel's own totals for a container's network namespace, which needs no privileges. */
export async function countInNamespace(
  pid: number,
  { address, spec }: Listener,
): Promise<ConnectionReading | undefined> {
  const snmp = readIfPresent(`/proc/${pid}/net/snmp`);
  const accepted = tcpFigure(snmp, 'PassiveOpens');
  if (Number.isNaN(accepted)) return undefined;
  // Reading the table walks every socket of the host, so an idle container is spared it.
  const sockets = tcpFigure(snmp, 'CurrEstab') > 0 ? await readSockets(pid).catch(() => []) : [];
  return { accepted, open: countSockets(sockets, address, spec.port, [ESTABLISHED]), includesProbes: true };
}
