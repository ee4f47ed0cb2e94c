import { argumentsOf, assignmentsOf, type Flavour, joined, quoted } from './flavour.ts';

/** For 0.16.1 and later. Library parameters come before `--`, and the application's arguments after it. */
export const unikraft: Flavour = {
  shutsDown: false,
  writesDisk: true,
  boot(guest) {
    // Not its list form, `env.vars=[ ... ]`, which a value that ends in a bracket would close.
    const env = assignmentsOf(guest).map((assignment) => quoted(`env.vars=${assignment}`));
    const network = `netdev.ip=${guest.address}/${guest.prefix}:${guest.gateway}${guest.resolver ? `:${guest.resolver}` : ''}`;
    return { cmdline: joined(network, ...env, '--', argumentsOf(guest)) };
  },
};
