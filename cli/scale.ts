import type { Command } from 'commander';
import { parseCount } from '../lib/model/decision.ts';
import { topicOf } from '../lib/model/events.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function scaleCommand(): Command {
  return clientCommand('scale', 'set a service’s count of instances, until the flow next decides')
    .argument('<service>')
    .argument('<count>')
    .option('--site <name>', 'for this site’s clients alone (default: over all sites)')
    .action(async (service: string, count: string, options: ClientOptions & { site?: string }) => {
      const decision = await clientOf(options).scale(service, parseCount(count), options.site);
      report(
        options,
        decision,
        `${topicOf(decision)} goes from ${decision.before} to ${decision.after}. ${decision.reason}`,
      );
    });
}
