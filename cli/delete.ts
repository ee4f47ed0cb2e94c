import type { Command } from 'commander';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function deleteCommand(): Command {
  return clientCommand('delete', 'remove a service; its instances drain and stop')
    .argument('<service>')
    .action(async (name: string, options: ClientOptions) => {
      report(options, await clientOf(options).deleteService(name), `${name} is deleted. Its instances are draining.`);
    });
}
