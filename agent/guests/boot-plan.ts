// How each flavour boots. What its image must hold is in lib/model/flavour-rules.ts, because push and apply check
// that.

import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../lib/model/errors.ts';
import { isXenPv } from '../../lib/model/flavour-rules.ts';
import {
  argumentsOf,
  checkGuestFields,
  LONGEST_CMDLINE,
  quoted,
  withImageDefaults,
} from '../../lib/model/guest-fields.ts';
import type { FlavourName, Hypervisor, UnikernelConfig } from '../../lib/model/image.ts';
import { type RumprunGuest, rumprunConfig } from '../../lib/model/rumprun-config.ts';
import { expand } from '../../lib/support/expand.ts';
import type { Launch } from '../drivers/driver.ts';
import { environmentOf } from '../drivers/shared.ts';

const CLICK_CHUNK_BYTES = 512;
// Xen's number for the block device xvda: major 202, minor 0.
const XVDA = 202 << 8;
// Xen cuts a command line silently near 1,024 bytes.
const LONGEST_RUMPRUN_CMDLINE = 900;

/** All that a flavour may tell one guest. Templates have already been filled in. */
interface Guest extends RumprunGuest, Pick<UnikernelConfig, 'flavour' | 'architecture' | 'mode' | 'unikraft'> {
  netmask: string;
  /** The address of a DNS resolver, if the host has one for the guest. */
  resolver?: string;
  /** Whether the image has one. An instance with files gets one anyway. */
  hasInitrd: boolean;
  hasFiles: boolean;
  /** The name of a Solo5 guest's network device. */
  netName?: string;
  click?: string;
}

/** A path under the domain's own folder in xenstore, and its value. */
export type XenstoreEntry = readonly [path: string, value: Buffer | string];

interface Boot {
  cmdline: string;
  /** Written while the domain is still paused. */
  xenstore?: XenstoreEntry[];
  /** Written again and again until the guest answers. */
  repeated?: [path: string, text: string][];
}

/** How the agent runs one family of unikernels. What its images hold is in lib/model/flavour-rules.ts. */
interface Flavour {
  /** Tells the guest its address and arguments. */
  boot(guest: Guest): Boot;
  /** Where the guest acts on a request to shut down. Elsewhere it is destroyed at once. */
  shutsDownOn: readonly Hypervisor[];
  /** Whether each instance gets its own copy of the disk to write to. Otherwise all read the same one. */
  writesDisk: boolean;
  /** An image without a kernel boots its disk, and its command line goes on that at this offset. */
  cmdlineOnDiskAt?: number;
}

export const FLAVOURS: Record<FlavourName, Flavour> = {
  clickos: { boot: clickos, shutsDownOn: ['xen'], writesDisk: false },
  minicache: { boot: minicache, shutsDownOn: ['xen'], writesDisk: false },
  // Rumprun mounts FFS and ext2 for writing.
  rumprun: { boot: rumprun, shutsDownOn: [], writesDisk: true },
  // MirageOS shuts down only if the application listens for the request. Solo5's virtio target never does.
  mirageos: { boot: mirageos, shutsDownOn: ['xen'], writesDisk: true },
  unikraft: { boot: unikraft, shutsDownOn: [], writesDisk: true },
  osv: { boot: osv, shutsDownOn: [], writesDisk: true, cmdlineOnDiskAt: 512 },
  linux: { boot: linux, shutsDownOn: ['xen', 'qemu'], writesDisk: true },
  custom: { boot: custom, shutsDownOn: [], writesDisk: true },
};

function joined(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}

/** The address is inside the Click configuration, which the guest reads from xenstore in chunks. */
function clickos({ click = '' }: Guest): Boot {
  const router = 'data/clickos/0';
  const config = Buffer.from(click);
  const xenstore: XenstoreEntry[] = [[`${router}/config_name`, 'edgetide']];
  for (let at = 0; at < config.length; at += CLICK_CHUNK_BYTES) {
    xenstore.push([`${router}/config/${at / CLICK_CHUNK_BYTES}`, config.subarray(at, at + CLICK_CHUNK_BYTES)]);
  }
  // The guest misses a status that was written before it began to watch.
  return { cmdline: '', xenstore, repeated: [[`${router}/status`, 'Running']] };
}

function minicache(guest: Guest): Boot {
  return { cmdline: joined(`-i ${guest.address}/${guest.prefix} -g ${guest.gateway} -b ${XVDA}`, argumentsOf(guest)) };
}

function rumprun(guest: Guest): Boot {
  const config = rumprunConfig(guest);
  if (guest.hypervisor !== 'xen' || config.length <= LONGEST_RUMPRUN_CMDLINE) return { cmdline: config };
  return { cmdline: '', xenstore: [['rumprun/cfg', config]] };
}

/** Up to 3.8 it runs as PV, and reads `key=value` but drops `--key=value`. Later ones need the dashes. */
function mirageos(guest: Guest): Boot {
  const withoutDashes = (word: string): string => word.replace(/^("?)--?/, '$1');
  const own = argumentsOf(guest).match(/(?:"[^"]*"|\S)+/g) ?? [];
  // The keys of any device but the default one begin with its name.
  const { netName = 'service' } = guest;
  const ipv4 = netName === 'service' ? 'ipv4' : `${netName}-ipv4`;
  const network = Object.entries({ [ipv4]: `${guest.address}/${guest.prefix}`, [`${ipv4}-gateway`]: guest.gateway })
    // The guest stops if a key is given twice, so a key that its own arguments set is left to them.
    .filter(([key]) => !own.some((word) => withoutDashes(word).startsWith(`${key}=`)))
    .map(([key, value]) => `--${key}=${value}`);
  const words = [...network, ...own];
  return { cmdline: joined(...(isXenPv(guest) ? words.map(withoutDashes) : words)) };
}

function unikraftNetwork({ address, prefix, netmask, gateway, resolver, unikraft }: Guest): string {
  if (!unikraft?.hasOldParameters) return `netdev.ip=${address}/${prefix}:${gateway}${resolver ? `:${resolver}` : ''}`;
  return `netdev.ipv4_addr=${address} netdev.ipv4_gw_addr=${gateway} netdev.ipv4_subnet_mask=${netmask}`;
}

function unikraftRoot({ hasInitrd, hasFiles, unikraft }: Guest): string {
  if (!hasInitrd && !hasFiles) return '';
  if (unikraft?.hasOldParameters) return 'vfs.rootfs=initrd';
  const archives = !hasInitrd && unikraft?.embeddedRootIsFallback ? ['embedded', 'initrd0'] : ['initrd0'];
  // An archive can be extracted only into a mounted root. `ramfs=2` mounts one, unless the kernel already has.
  return joined(...archives.map((archive) => `vfs.fstab=${archive}:/:extract::ramfs=2:`));
}

/** Library parameters come before `--`, and the application's arguments after it. */
function unikraft(guest: Guest): Boot {
  // The list form, `env.vars=[ ... ]`, would be closed by a value that ends in a bracket.
  const env = Object.entries(guest.env).map(([name, value]) => quoted(`env.vars=${name}=${value}`));
  // After 0.17.0 the first word is the program's name, whatever it says. Where the loader puts a name in front, as QEMU
  // does, `app` is skipped as an unknown parameter.
  return { cmdline: joined('app', unikraftNetwork(guest), unikraftRoot(guest), ...env, '--', argumentsOf(guest)) };
}

/** The loader's options come first, and then the application to run. */
function osv(guest: Guest): Boot {
  const network = `--ip=eth0,${guest.address},${guest.netmask} --defaultgw=${guest.gateway}`;
  const resolver = guest.resolver && `--nameserver=${guest.resolver}`;
  const env = Object.entries(guest.env).map(([name, value]) => `--env=${name}=${value}`);
  return { cmdline: joined(network, resolver, ...env, argumentsOf(guest)) };
}

/** The kernel hands parameters that it does not know to init as its environment, and those after `--` as arguments. */
function linux(guest: Guest): Boot {
  const { address, gateway, netmask, resolver, imageArguments, command } = guest;
  const serial = guest.architecture === 'arm64' ? 'ttyAMA0' : 'ttyS0';
  const cmdline = joined(
    `console=${guest.hypervisor === 'xen' ? 'hvc0' : serial}`,
    // A panic then ends the domain, and does not hang it.
    'panic=-1',
    `ip=${address}::${gateway}:${netmask}::eth0:off${resolver ? `:${resolver}` : ''}`,
    ...Object.entries(guest.env).map(([name, value]) => `${name}="${value}"`),
    command.length > 0
      ? joined(imageArguments.replace(/(^| )--( .*)?$/, ''), '--', argumentsOf(guest))
      : imageArguments,
  );
  return { cmdline };
}

/** The image's command line is a template that places the address, and any of the build's `env`, itself. */
function custom({ imageArguments, command }: Guest): Boot {
  return { cmdline: joined(imageArguments, ...command.map((word) => quoted(word))) };
}

type BootPlan = Boot & { mac: string };

interface Contents extends Pick<Guest, 'hasDisk' | 'hasInitrd' | 'netName' | 'click'> {
  config: UnikernelConfig;
  /** The command line that a bootable disk came with. */
  diskCmdline?: string;
}

/** The MAC follows from the address, so that a neighbour's cache is still right when the address is used again. */
export function macOf(address: string): string {
  return ['02', 'ed', ...address.split('.').map((byte) => Number(byte).toString(16).padStart(2, '0'))].join(':');
}

export function planBoot(launch: Launch, contents: Contents, link: { gateway: string; prefix: number }): BootPlan {
  const { address, spec } = launch;
  const { config, click, diskCmdline = '' } = contents;
  const { gateway, prefix } = link;
  checkGuestFields(spec, config);
  const mac = macOf(address);
  const netmask = ipaddr.IPv4.subnetMaskFromPrefixLength(prefix).toString();
  const { env, command } = withImageDefaults(spec, config);
  const variables = {
    ...env,
    ...environmentOf(launch),
    EDGETIDE_MAC: mac,
    EDGETIDE_GATEWAY: gateway,
    EDGETIDE_PREFIX: String(prefix),
    EDGETIDE_NETMASK: netmask,
  };
  const guest: Guest = {
    ...contents,
    ...config,
    address,
    prefix,
    netmask,
    gateway,
    hasFiles: Object.keys(spec.files ?? {}).length > 0,
    imageArguments: expand(config.cmdline ?? diskCmdline, variables),
    command: command.map((word) => expand(word, variables)),
    env,
    click: click && expand(click, variables),
  };
  const { boot } = FLAVOURS[config.flavour];
  const whole = boot({ ...guest, resolver: launch.resolver?.address });
  // A guest with no room for the resolver still boots.
  const plan = whole.cmdline.length > LONGEST_CMDLINE ? boot(guest) : whole;
  if (plan.cmdline.length > LONGEST_CMDLINE) {
    const problem = `The guest’s command line would be ${plan.cmdline.length} bytes, and the limit is ${LONGEST_CMDLINE}.`;
    throw new EdgetideError('invalid', problem, 'Shorten the build’s env or command.');
  }
  return { ...plan, mac };
}
