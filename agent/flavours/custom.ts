import { quoted } from '../../lib/model/guest-fields.ts';
import { type Flavour, joined } from './flavour.ts';

/** The image's command line is a template that places the address, and any of the build's `env`, itself. */
export const custom: Flavour = {
  shutsDown: false,
  writesDisk: true,
  boot: ({ imageArguments, command }) => ({ cmdline: joined(imageArguments, ...command.map((word) => quoted(word))) }),
};
