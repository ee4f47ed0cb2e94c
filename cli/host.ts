import { Command } from 'commander';
import { addCommand } from './host/add.ts';
import { agreeToStopStateful, drainCommand, STOP_STATEFUL_HELP } from './host/drain.ts';
import { labelCommand } from './host/label.ts';
import { moveCommand } from './host/move.ts';
import { CONTROL } from './provision/layout.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';
import { hostsText } from './support/status-text.ts';

export function hostCommand(): Command {
  const list = clientCommand('ls', 'list the hosts').action(async (options: ClientOptions) => {
    const { hosts } = await clientOf(options).status();
    report(options, { hosts }, hostsText(hosts));
  });
  const remove = clientCommand('rm', 'move a host’s instances to the others, and then forget it')
    .argument('<name>')
    .option('--force', 'forget it at once, as for one that is lost; whatever runs there keeps running')
    .option('--yes', STOP_STATEFUL_HELP)
    .action(removeHost);
  return new Command('host')
    .description('add, list, label, drain and remove hosts')
    .addCommand(addCommand())
    .addCommand(list)
    .addCommand(labelCommand())
    .addCommand(drainCommand())
    .addCommand(moveCommand())
    .addCommand(remove);
}

async function removeHost(name: string, options: ClientOptions & { force?: boolean; yes?: boolean }): Promise<void> {
  const client = clientOf(options);
  const removal = await client.removeHost(name, options.force, await agreeToStopStateful(client, name, options));
  const fate = removal.leaving
    ? `${name} leaves once its instances have moved. If it is lost for good, use --force.`
    : `${name} is removed.`;
  const uninstall = `If its agent was installed over SSH, \`sudo ${CONTROL} uninstall\` on the host then removes it.`;
  report(options, removal, `${fate}\n${uninstall}`);
}
