import { argumentsOf, quoted } from '../../lib/model/guest-fields.ts';
import { assignmentsOf, type Flavour, joined } from './flavour.ts';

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
