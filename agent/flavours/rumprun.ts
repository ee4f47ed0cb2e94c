import { argumentsOf, assignmentsOf, type Flavour } from './flavour.ts';

// Xen cuts a command line silently near 1,024 bytes.
const LONGEST_CMDLINE = 900;
const DISK = { source: 'etfs', path: 'xvda', fstype: 'blk', mountpoint: '/data' };

export const rumprun: Flavour = {
  shutsDown: false,
  // It mounts FFS and ext2 for writing.
  writesDisk: true,
  boot(guest) {
    const { address: addr, prefix, gateway: gw } = guest;
    const net = { if: 'xenif0', cloner: 'true', type: 'inet', method: 'static', addr, mask: String(prefix), gw };
    // Its JSON reader undoes no escapes, so words are grouped with single quotes.
    const cmdline = argumentsOf(guest, "'").replaceAll('"', "'") || 'app';
    // Several values repeat their key, which no object can express.
    const entries = [
      ['cmdline', cmdline],
      ['net', net],
      ...(guest.hasDisk ? [['blk', DISK]] : []),
      ...assignmentsOf(guest).map((assignment) => ['env', assignment]),
    ];
    const config = `{${entries.map(([key, value]) => `"${key}":${JSON.stringify(value)}`).join(',')}}`;
    if (config.length <= LONGEST_CMDLINE) return { cmdline: config };
    return { cmdline: '', xenstore: [['rumprun/cfg', Buffer.from(config)]] };
  },
};
