import type { Hypervisor } from '../../lib/model/image.ts';

/** All that a flavour may tell one guest. Templates have already been filled in. */
export interface Guest {
  hypervisor: Hypervisor;
  /** How Xen runs it. */
  mode: 'pv' | 'pvh';
  architecture: string;
  address: string;
  prefix: number;
  netmask: string;
  gateway: string;
  /** The address of a DNS resolver, if the host has one for it. */
  resolver?: string;
  /** The image's own arguments, as its author quoted them. */
  imageArguments: string;
  /** The build's. `checkGuestFields` has refused any value that quoting cannot protect. */
  command: readonly string[];
  env: Readonly<Record<string, string>>;
  hasDisk: boolean;
  hasInitrd: boolean;
  click?: string;
}

/** A path under the domain's own folder in xenstore, and its value. */
export type XenstoreEntry = readonly [path: string, value: Buffer];

export interface Boot {
  cmdline: string;
  /** Written while the domain is still paused. */
  xenstore?: XenstoreEntry[];
  /** Written again and again until the guest answers. */
  repeated?: XenstoreEntry[];
}

/** How one family of unikernels is told its address. What its images hold is in lib/model/flavour-rules.ts. */
export interface Flavour {
  boot(guest: Guest): Boot;
  /** Whether the guest acts on a request to shut down; the others are destroyed at once. */
  shutsDown: boolean;
  /** Whether each instance gets its own copy of the disk to write to; otherwise all read the same one. */
  writesDisk: boolean;
  /** With no kernel the disk is booted, and the command line goes on it at this offset. */
  cmdlineOnDiskAt?: number;
}

export function joined(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}

export function assignmentsOf({ env }: Guest): string[] {
  return Object.entries(env).map(([name, value]) => `${name}=${value}`);
}
