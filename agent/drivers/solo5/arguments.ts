import { EdgetideError } from '../../../lib/model/errors.ts';
import type { ImagePart } from '../../../lib/model/image.ts';

/** The names by which a guest's manifest knows its devices. A tender refuses other names, and any device left out. */
export interface Devices {
  net?: string;
  block?: string;
}

/** Throws unless the host can give the guest every device that it declares. */
export function devicesFor(declared: readonly { name: string; type: string }[], parts: readonly ImagePart[]): Devices {
  const refuse = (problem: string, remedy: string): never => {
    throw new EdgetideError('invalid', problem, remedy);
  };
  const only = (type: string, noun: string): string | undefined => {
    const names = declared.filter((device) => device.type === type).map(({ name }) => name);
    if (names.length <= 1) return names[0];
    const problem = `The guest declares ${names.length} ${noun} devices (${names.join(', ')}), and an instance has one.`;
    return refuse(problem, `Build it with one ${noun} device.`);
  };
  const [net, block] = [only('net', 'network'), only('block', 'block')];
  if (block !== undefined && !parts.includes('disk')) {
    refuse(
      `The guest declares the block device ${block}, and its image has no disk.`,
      'Push it again with --disk, or choose a published image’s -block variant.',
    );
  }
  return { net, block };
}

interface Boot {
  devices: Devices;
  /** In bytes. */
  memory: number;
  tap: string;
  mac: string;
  disk: string;
  kernel: string;
  cmdline: string;
}

/** The tender joins the words after the kernel with spaces and parses none, so the guest's line is one word. */
export function tenderArguments({ devices: { net, block }, memory, tap, mac, disk, kernel, cmdline }: Boot): string[] {
  return [
    `--mem=${Math.ceil(memory / 2 ** 20)}`,
    ...(net === undefined ? [] : [`--net:${net}=${tap}`, `--net-mac:${net}=${mac}`]),
    ...(block === undefined ? [] : [`--block:${block}=${disk}`]),
    '--',
    kernel,
    ...(cmdline ? [cmdline] : []),
  ];
}
