import { argumentsOf, quoted } from '../../../lib/model/guest-fields.ts';
import type { Hypervisor } from '../../../lib/model/image.ts';
import { rumprunConfig } from '../../../lib/model/rumprun-config.ts';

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

const ROUTER = 'data/clickos/0';
const CHUNK_BYTES = 512;

/** The address is inside the Click configuration, which the guest reads from xenstore in chunks. */
export const clickos: Flavour = {
  shutsDown: true,
  writesDisk: false,
  boot({ click = '' }) {
    const config = Buffer.from(click);
    const chunks = Array.from(
      { length: Math.ceil(config.length / CHUNK_BYTES) },
      (_, i): XenstoreEntry => [`${ROUTER}/config/${i}`, config.subarray(i * CHUNK_BYTES, (i + 1) * CHUNK_BYTES)],
    );
    return {
      cmdline: '',
      xenstore: [[`${ROUTER}/config_name`, Buffer.from('edgetide')], ...chunks],
      // The guest misses a status that was written before it began to watch.
      repeated: [[`${ROUTER}/status`, Buffer.from('Running')]],
    };
  },
};

// Xen's number for the block device xvda: major 202, minor 0.
const XVDA = 202 << 8;

export const minicache: Flavour = {
  shutsDown: true,
  writesDisk: false,
  boot: (guest) => ({
    cmdline: joined(`-i ${guest.address}/${guest.prefix} -g ${guest.gateway} -b ${XVDA}`, argumentsOf(guest)),
  }),
};

// Xen cuts a command line silently near 1,024 bytes.
const LONGEST_CMDLINE = 900;

export const rumprun: Flavour = {
  shutsDown: false,
  // It mounts FFS and ext2 for writing.
  writesDisk: true,
  boot(guest) {
    const config = rumprunConfig(guest);
    if (config.length <= LONGEST_CMDLINE) return { cmdline: config };
    return { cmdline: '', xenstore: [['rumprun/cfg', Buffer.from(config)]] };
  },
};

const WORD = /(?:"[^"]*"|\S)+/g;

function withoutDashes(word: string): string {
  return word.replace(/^("?)--?/, '$1');
}

/** Up to 3.8 it runs as PV, and reads `key=value` but drops `--key=value`. Later ones are PVH, and need the dashes. */
export const mirageos: Flavour = {
  // Only if the application listens for it; otherwise the wait for it runs out.
  shutsDown: true,
  writesDisk: true,
  boot(guest) {
    const own = argumentsOf(guest).match(WORD) ?? [];
    const network = Object.entries({ ipv4: `${guest.address}/${guest.prefix}`, 'ipv4-gateway': guest.gateway })
      // The guest stops if a key is given twice, so one that its own arguments set is left to them.
      .filter(([key]) => !own.some((word) => withoutDashes(word).startsWith(`${key}=`)))
      .map(([key, value]) => `--${key}=${value}`);
    const words = [...network, ...own];
    return { cmdline: joined(...(guest.mode === 'pv' ? words.map(withoutDashes) : words)) };
  },
};

/** The loader's options come first, and then the application to run. */
export const osv: Flavour = {
  shutsDown: false,
  writesDisk: true,
  cmdlineOnDiskAt: 512,
  boot(guest) {
    const network = `--ip=eth0,${guest.address},${guest.netmask} --defaultgw=${guest.gateway}`;
    const resolver = guest.resolver && `--nameserver=${guest.resolver}`;
    const env = assignmentsOf(guest).map((assignment) => `--env=${assignment}`);
    return { cmdline: joined(network, resolver, ...env, argumentsOf(guest)) };
  },
};

/** The kernel hands parameters that it does not know to init as its environment, and those after `--` as arguments. */
export const linux: Flavour = {
  shutsDown: true,
  writesDisk: true,
  boot({ hypervisor, architecture, address, gateway, netmask, resolver, env, imageArguments, command }) {
    const serial = architecture === 'arm64' ? 'ttyAMA0' : 'ttyS0';
    return {
      cmdline: joined(
        `console=${hypervisor === 'xen' ? 'hvc0' : serial}`,
        // A panic then ends the domain, rather than hang it.
        'panic=-1',
        `ip=${address}::${gateway}:${netmask}::eth0:off${resolver ? `:${resolver}` : ''}`,
        ...Object.entries(env).map(([name, value]) => `${name}="${value}"`),
        command.length > 0 ? imageArguments.replace(/(^| )--( .*)?$/, '') : imageArguments,
        command.length > 0 && joined('--', ...command.map((word) => quoted(word))),
      ),
    };
  },
};

/** The image's command line is a template that places the address, and any of the build's `env`, itself. */
export const custom: Flavour = {
  shutsDown: false,
  writesDisk: true,
  boot: ({ imageArguments, command }) => ({ cmdline: joined(imageArguments, ...command.map((word) => quoted(word))) }),
};

// After 0.17.0 the first word is the program's name, whatever it says. Where the loader puts a name in front, as QEMU
// does, this one is skipped as an unknown parameter.
const PROGRAM_NAME = 'app';
// An archive can be extracted only into a mounted root. `ramfs=2` mounts one, unless the kernel already has.
const EXTRACT_INITRD = 'vfs.fstab=initrd0:/:extract::ramfs=2:';

/** For 0.16.1 and later. Library parameters come before `--`, and the application's arguments after it. */
export const unikraft: Flavour = {
  shutsDown: false,
  writesDisk: true,
  boot(guest) {
    // Not its list form, `env.vars=[ ... ]`, which a value that ends in a bracket would close.
    const env = assignmentsOf(guest).map((assignment) => quoted(`env.vars=${assignment}`));
    const network = `netdev.ip=${guest.address}/${guest.prefix}:${guest.gateway}${guest.resolver ? `:${guest.resolver}` : ''}`;
    const root = guest.hasInitrd && EXTRACT_INITRD;
    return { cmdline: joined(PROGRAM_NAME, network, root, ...env, '--', argumentsOf(guest)) };
  },
};
