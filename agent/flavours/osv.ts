import { argumentsOf } from '../../lib/model/guest-fields.ts';
import { assignmentsOf, type Flavour, joined } from './flavour.ts';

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
