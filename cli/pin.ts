import type { Command } from 'commander';
import { parseCount } from '../lib/model/decision.ts';
import { heldText } from './support/held-text.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function pinCommand(): Command {
  return clientCommand('pin', 'hold a service at a count of instances, until it is resumed')
    .argument('<service>')
    .argument('<count>')
    .action(async (service: string, count: string, options: ClientOptions) => {
      const held = await clientOf(options).hold(service, { kind: 'pinned', count: parseCount(count) });
      report(options, held, heldText(held));
    });
}
