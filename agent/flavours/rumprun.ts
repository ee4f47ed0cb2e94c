import { rumprunConfig } from '../../lib/model/rumprun-config.ts';
import type { Flavour } from './flavour.ts';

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
