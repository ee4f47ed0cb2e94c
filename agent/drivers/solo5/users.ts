import ipaddr from 'ipaddr.js';

// Neither Debian nor systemd hands out IDs from here on, to accounts or to containers.
const FIRST_UID = 0x7000_0000;
// These bits tell any two private addresses apart.
const ADDRESS_MASK = 0x07ff_ffff;

export function numberOf(address: string): number {
  return Buffer.from(ipaddr.IPv4.parse(address).octets).readUInt32BE();
}

/**
 * Each guest has a user and a group ID that no account has. Guests that shared one, as `nobody` would be shared, could
 * signal and trace each other, and open each other's taps and disks.
 */
export function uidOf(address: string): number {
  return FIRST_UID + (numberOf(address) & ADDRESS_MASK);
}

/** For trying a tender as a guest would run it. No guest has this ID. */
export const TRIAL_UID: number = FIRST_UID + ADDRESS_MASK + 1;
