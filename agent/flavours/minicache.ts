import { argumentsOf } from '../../lib/model/guest-fields.ts';
import { type Flavour, joined } from './flavour.ts';

// Xen's number for the block device xvda: major 202, minor 0.
const XVDA = 202 << 8;

export const minicache: Flavour = {
  shutsDown: true,
  writesDisk: false,
  boot: (guest) => ({
    cmdline: joined(`-i ${guest.address}/${guest.prefix} -g ${guest.gateway} -b ${XVDA}`, argumentsOf(guest)),
  }),
};
