import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { modeOf } from '../../../lib/model/flavour-rules.ts';
import { checkGuestFields, LONGEST_CMDLINE } from '../../../lib/model/guest-fields.ts';
import type { UnikernelConfig } from '../../../lib/model/image.ts';
import { expand } from '../../../lib/support/expand.ts';
import type { Launch } from '../driver.ts';
import { environmentOf } from '../shared.ts';
import { type Boot, FLAVOURS, type Guest } from './flavours.ts';

type BootPlan = Boot & { mac: string };

interface Contents extends Pick<Guest, 'hasDisk' | 'hasInitrd' | 'click'> {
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
  const variables = {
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
    mode: modeOf(config),
    imageArguments: expand(config.cmdline ?? diskCmdline, variables),
    command: (spec.command ?? []).map((word) => expand(word, variables)),
    env: spec.env ?? {},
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
