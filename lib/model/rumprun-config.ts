import { EdgetideError } from './errors.ts';
import { argumentsOf } from './guest-fields.ts';
import type { UnikernelConfig } from './image.ts';

// Rumprun reads its configuration from xenstore, and waits until the whole reply is in a ring of 1,024 bytes. The
// reply's header takes 16 of them, so a longer configuration leaves the guest waiting for ever, with no output.
const LONGEST_RUMPRUN_CONFIG = 1008;

const DEVICES = { xen: { net: 'xenif0', disk: 'xvda' }, solo5: { net: 'ukvmif0', disk: '/dev/ld0a' } };

/** Templates have already been filled in. */
export interface RumprunGuest extends Pick<UnikernelConfig, 'hypervisor' | 'mountPoint'> {
  address: string;
  prefix: number;
  gateway: string;
  /** The image's own arguments, as its author quoted them. */
  imageArguments: string;
  /** `checkGuestFields` has refused any value here or in `env` that quoting cannot protect. */
  command: readonly string[];
  env: Readonly<Record<string, string>>;
  hasDisk: boolean;
}

/** Returns the JSON that a Rumprun guest boots with. Throws if the guest could not read all of it. */
export function rumprunConfig(guest: RumprunGuest): string {
  const { address: addr, prefix, gateway: gw, mountPoint = '/data' } = guest;
  const devices = DEVICES[guest.hypervisor === 'xen' ? 'xen' : 'solo5'];
  const disk = { source: 'etfs', path: devices.disk, fstype: 'blk', mountpoint: mountPoint };
  const net = { if: devices.net, cloner: 'true', type: 'inet', method: 'static', addr, mask: String(prefix), gw };
  // Its JSON reader undoes no escapes, so words are grouped with single quotes.
  const cmdline = argumentsOf(guest, "'").replaceAll('"', "'") || 'app';
  // Several values repeat their key, which no object can express.
  const entries = [
    ['cmdline', cmdline],
    ['net', net],
    ...(guest.hasDisk ? [['blk', disk]] : []),
    ...Object.entries(guest.env).map(([name, value]) => ['env', `${name}=${value}`]),
  ];
  const config = `{${entries.map(([key, value]) => `"${key}":${JSON.stringify(value)}`).join(',')}}`;
  const excess = config.length - LONGEST_RUMPRUN_CONFIG;
  if (excess <= 0) return config;
  throw new EdgetideError(
    'invalid',
    `This rumprun guest’s configuration can take ${config.length} bytes, and it would hang on more than ${LONGEST_RUMPRUN_CONFIG}.`,
    `Shorten the build’s env or command by ${excess}, or put the settings on the image’s disk.`,
  );
}
