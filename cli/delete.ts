import type { Command } from 'commander';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function deleteCommand(): Command {
  return clientCommand('delete', 'remove a service; its instances drain and stop')
    .argument('<service>')
    .action(async (name: string, options: ClientOptions) => {
      const client = clientOf(options);
      const deleted = await client.deleteService(name);
      const hasData = (await client.volumes()).volumes.some(({ service }) => service === name);
      const data = hasData ? ` Its data stays until you run \`edgetide volume rm ${name}\`.` : '';
      report(options, deleted, `${name} is deleted. Its instances are draining.${data}`);
    });
}
