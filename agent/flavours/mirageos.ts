import { argumentsOf } from '../../lib/model/guest-fields.ts';
import { type Flavour, joined } from './flavour.ts';

const WORD = /(?:"[^"]*"|\S)+/g;

function withoutDashes(word: string): string {
  return word.replace(/^("?)--?/, '$1');
}

/** Up to 3.8 it runs as PV, and reads `key=value` but drops `--key=value`. Later ones are PVH, and need the dashes. */
export const mirageos: Flavour = {
  // Only if the application listens for it; otherwise the wait for it runs out.
  shutsDown: true,
  writesDisk: true,
  boot(guest) {
    const own = argumentsOf(guest).match(WORD) ?? [];
    const network = Object.entries({ ipv4: `${guest.address}/${guest.prefix}`, 'ipv4-gateway': guest.gateway })
      // The guest stops if a key is given twice, so one that its own arguments set is left to them.
      .filter(([key]) => !own.some((word) => withoutDashes(word).startsWith(`${key}=`)))
      .map(([key, value]) => `--${key}=${value}`);
    const words = [...network, ...own];
    return { cmdline: joined(...(guest.mode === 'pv' ? words.map(withoutDashes) : words)) };
  },
};
