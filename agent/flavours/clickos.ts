import type { Flavour, XenstoreEntry } from './flavour.ts';

const ROUTER = 'data/clickos/0';
const CHUNK_BYTES = 512;

/** The address is inside the Click configuration, which the guest reads from xenstore in chunks. */
export const clickos: Flavour = {
  shutsDown: true,
  writesDisk: false,
  boot({ click = '' }) {
    const config = Buffer.from(click);
    const chunks = Array.from(
      { length: Math.ceil(config.length / CHUNK_BYTES) },
      (_, i): XenstoreEntry => [`${ROUTER}/config/${i}`, config.subarray(i * CHUNK_BYTES, (i + 1) * CHUNK_BYTES)],
    );
    return {
      cmdline: '',
      xenstore: [[`${ROUTER}/config_name`, Buffer.from('edgetide')], ...chunks],
      // The guest misses a status that was written before it began to watch.
      repeated: [[`${ROUTER}/status`, Buffer.from('Running')]],
    };
  },
};
