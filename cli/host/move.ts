import type { Command } from 'commander';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { report } from '../support/output.ts';

export function moveCommand(): Command {
  return clientCommand('move', 'move a host to a site; its instances keep running, and count there')
    .argument('<name>')
    .argument('<site>', 'one from `edgetide site ls`')
    .action(async (name: string, site: string, options: ClientOptions) => {
      report(options, await clientOf(options).moveHost(name, site), `${name} is now in the site ${site}.`);
    });
}
