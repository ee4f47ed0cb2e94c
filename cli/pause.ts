import type { Command } from 'commander';
import { heldText } from './support/held-text.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function pauseCommand(): Command {
  return clientCommand('pause', 'hold a service at the count that it has, until it is resumed')
    .argument('<service>')
    .action(async (service: string, options: ClientOptions) => {
      const held = await clientOf(options).hold(service, { kind: 'paused' });
      report(options, held, heldText(held));
    });
}
