import { spawn } from 'node:child_process';
import { EventEmitter, on } from 'node:events';
import { rm } from 'node:fs/promises';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { miss } from '../../doctor/finding.ts';
import type { XenstoreEntry } from '../../guests/boot-plan.ts';
import { tailOfFile } from '../../system/log-file.ts';
import { type MachineUse, memoryInUse, processIds, readIfPresent } from '../../system/procfs.ts';
import { PLAIN_ENV, runProgram } from '../../system/program.ts';
import { idInOwnName } from '../shared.ts';
import { confinedConsoleLog, QEMU_DIR } from './qemu.ts';
import { figureAfter, type Virsh } from './virsh.ts';

const DOM0_KEEPS_BYTES = 2 ** 30;
const XEN_CONSOLE_DIR = '/var/log/xen/console';
const LIBXL_DIR = '/var/log/libvirt/libxl';
const XENTOP_HEADER = /^ *NAME +STATE .*$/gm;
// A name, the state's six flags, CPU(sec), CPU(%) and MEM(k).
const XENTOP_ROW = /^ *(.+?) +[-dsbcpr]{6} +\d+ +(\d+\.\d+) +(\d+) /gm;
// Nothing marks the end of a table, and a long one arrives in pieces.
const TABLE_ENDS_AFTER_MS = 50;

/** xenstore-write reads backslash escapes in a value, and would take a leading hyphen for an option. */
export function xenstoreEscaped(value: Buffer | string): string {
  return Buffer.from(value)
    .toString('latin1')
    .replace(/^-|[^ -[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

export async function writeXenstore(domainId: number, entries: readonly XenstoreEntry[]): Promise<void> {
  const words = entries.flatMap(([path, value]) => [`/local/domain/${domainId}/${path}`, xenstoreEscaped(value)]);
  await runProgram('xenstore-write', words);
}

export function xenConsoleLog(name: string): string {
  return `${XEN_CONSOLE_DIR}/guest-${name}.log`;
}

async function libxlLines(name: string): Promise<string[]> {
  const tails = [name, 'libxl-driver'].map((log) => tailOfFile(`${LIBXL_DIR}/${log}.log`, 20).catch(() => ''));
  return (await Promise.all(tails)).reverse().join('').split('\n');
}

/**
 * libvirt says only "failed to create new domain"; the cause is in libxl's logs. Call this before creating a
 * domain, and what it returns after a failure.
 */
export async function watchLibxlLogs(name: string): Promise<() => Promise<string[]>> {
  const earlier = new Set(await libxlLines(name));
  return async () => {
    const fresh = (await libxlLines(name)).filter((line) => !earlier.has(line));
    return fresh.slice(0, 3).map((line) => line.replace(/^\S+ \S+: /, '').replace(/\S+\.c:\d+: ?/, ''));
  };
}

/** Every instance has a new name, so logs would pile up. A failure is ignored, since the agent may lack the right. */
export async function removeHostLogs(name: string): Promise<void> {
  // By default virtlogd keeps three older parts of a log.
  const rotated = ['', '.0', '.1', '.2'].map((part) => `${confinedConsoleLog(name)}${part}`);
  const paths = [xenConsoleLog(name), `${LIBXL_DIR}/${name}.log`, `${QEMU_DIR}/${name}.log`, ...rotated];
  await Promise.allSettled(paths.map((path) => rm(path, { force: true })));
}

/** `cpu` is in cores. */
export function parseXentop(table: string): { name: string; cpu: number; memory: number }[] {
  return [...table.matchAll(XENTOP_ROW)].map(([, name = '', percent, kibibytes]) => ({
    name,
    cpu: Number(percent) / 100,
    memory: Number(kibibytes) * 1024,
  }));
}

/**
 * Measures the physical machine with one running xentop. libvirt does not see domains that were made with xl, and a
 * virsh for each reading would itself be much of the load.
 */
export async function* watchXen(
  { agentId, cpus }: { agentId: string; cpus: number },
  everyMs: number,
  stop: AbortSignal,
): AsyncGenerator<MachineUse> {
  for await (const [table = ''] of tables(Math.ceil(everyMs / 1000), stop)) {
    const domains = parseXentop(table);
    const instances: MachineUse['instances'] = {};
    // dom0 holds all that it was given and shrinks to make room, so only what it uses counts.
    let memory = memoryInUse();
    for (const { name, ...use } of domains) {
      const id = idInOwnName(name, agentId);
      if (id) instances[id] = use;
      if (name !== 'Domain-0') memory += use.memory;
    }
    if (domains.length > 0) yield { cpu: domains.reduce((sum, { cpu }) => sum + cpu, 0) / cpus, memory, instances };
  }
}

/** Yields each table but the first, which has no rates. If the agent is killed, xentop ends at its next write. */
function tables(seconds: number, stop: AbortSignal): AsyncIterable<string[]> {
  const events = new EventEmitter().on('error', () => undefined);
  const xentop = spawn('xentop', ['--batch', '--full-name', `--delay=${seconds}`], { env: PLAIN_ENV, signal: stop });
  let [text, complaint, seen] = ['', '', 0];
  const quiet = setTimeout(() => {
    if (!text.endsWith('\n')) return;
    // After a stall there may be several, of which the last is enough.
    const [, ...whole] = text.split(XENTOP_HEADER);
    text = '';
    seen += whole.length;
    if (seen > 1 && whole.length > 0) events.emit('table', whole.at(-1));
  }, TABLE_ENDS_AFTER_MS);
  const fail = (cause: string): void => {
    const remedy = 'Run the agent as root in dom0; on Debian xentop is in xen-utils-common.';
    events.emit('error', new EdgetideError('unavailable', `xentop cannot measure the domains: ${cause}.`, remedy));
  };
  xentop.stdout.on('data', (chunk: Buffer) => {
    text += chunk;
    quiet.refresh();
  });
  xentop.stderr.on('data', (chunk: Buffer) => {
    complaint = `${complaint}${chunk}`.slice(-300);
  });
  xentop.on('error', (error) => fail(messageOf(error))).on('close', () => fail(complaint.trim() || 'it ended'));
  return on(events, 'table', { signal: stop });
}

/** Xen's guests live beside dom0, not in it. `held` is the memory of this agent's own running domains. */
export async function xenHardware(virsh: Virsh, held: number): Promise<{ cpus: number; memory: number }> {
  const output = await virsh.run('nodeinfo; freecell');
  const total = 1024 * (figureAfter('Memory size:', output) ?? 0);
  const free = 1024 * (figureAfter('Total:', output) ?? 0);
  // A dom0 whose size was not fixed at boot starts with everything, and shrinks to make room.
  const bootLine = await runProgram('xl', ['info', 'xen_commandline']).catch(() => undefined);
  const yielded = bootLine === undefined || bootLine.includes('dom0_mem=') ? 0 : total - DOM0_KEEPS_BYTES;
  return { cpus: figureAfter('CPU(s):', output) ?? 1, memory: Math.max(free + held, yielded) };
}

export function checkXenHypervisor(): string {
  if (readIfPresent('/sys/hypervisor/type').trim() !== 'xen') {
    miss('This machine was not booted under Xen.', 'Install xen-system, and reboot into its entry in GRUB.');
  }
  if (!readIfPresent('/proc/xen/capabilities').includes('control_d')) {
    miss('This machine is a Xen guest, not dom0.', 'Run the agent in dom0, with xenfs mounted on /proc/xen.');
  }
  const version = ['major', 'minor'].map((part) => readIfPresent(`/sys/hypervisor/version/${part}`).trim());
  return `dom0 of Xen ${version.join('.')}`;
}

export function checkXenConsole(): string {
  const commands = processIds().map((pid) => readIfPresent(`/proc/${pid}/cmdline`));
  const daemon = commands.find((command) => /^[^\0]*xenconsoled\0/.test(command)) ?? '';
  const folder = /--log-dir[=\0]([^\0]*?)\/?\0/.exec(daemon)?.[1] ?? XEN_CONSOLE_DIR;
  if (/--log[=\0](guest|all)\0/.test(daemon) && folder === XEN_CONSOLE_DIR) return `logged in ${XEN_CONSOLE_DIR}`;
  const remedy = `Start xenconsoled with --log=guest --log-dir=${XEN_CONSOLE_DIR}; on Debian, in /etc/default/xen.`;
  return miss('Guests’ consoles are not logged, so a crash will show no output.', remedy);
}
