import type { Command } from 'commander';
import { heldText } from './support/held-text.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function resumeCommand(): Command {
  return clientCommand('resume', 'let a pinned or paused service scale automatically again')
    .argument('<service>')
    .action(async (service: string, options: ClientOptions) => {
      const held = await clientOf(options).resume(service);
      report(options, held, heldText(held));
    });
}
