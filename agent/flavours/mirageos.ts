import { argumentsOf, type Flavour, joined } from './flavour.ts';

export const mirageos: Flavour = {
  // Only if the application listens for it; otherwise the wait for it runs out.
  shutsDown: true,
  writesDisk: true,
  boot: (guest) => ({
    cmdline: joined(`--ipv4=${guest.address}/${guest.prefix} --ipv4-gateway=${guest.gateway}`, argumentsOf(guest)),
  }),
};
