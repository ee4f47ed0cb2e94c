import { quoted } from '../../lib/model/guest-fields.ts';
import { type Flavour, joined } from './flavour.ts';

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
