import type { Command } from 'commander';
import { parseCount } from '../model/decision.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function scaleCommand(): Command {
  return clientCommand('scale', 'set a service’s count of instances, until the flow next decides')
    .argument('<service>')
    .argument('<count>')
    .action(async (service: string, count: string, options: ClientOptions) => {
      const decision = await clientOf(options).scale(service, parseCount(count));
      report(options, decision, `${service} goes from ${decision.before} to ${decision.after}. ${decision.reason}`);
    });
}
