import { readFile } from 'node:fs/promises';
import { Command } from 'commander';
import { EdgetideError, messageOf } from '../model/errors.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';
import { hostsText } from './support/status-text.ts';

interface AddOptions extends ClientOptions {
  name?: string;
  tokenFile: string;
  fingerprint?: string;
  force?: boolean;
}

export function hostCommand(): Command {
  const add = clientCommand('add', 'add a host whose agent is running')
    .argument('<agent-url>', 'as the agent prints it')
    .requiredOption('--token-file <file>', 'the agent’s token, or a copy of it')
    .option('--fingerprint <hex>', 'of the agent’s certificate, for an https URL')
    .option('--name <name>', 'the name in the fleet (default: the agent’s own)')
    .option('--force', 'take it over even if it runs another fleet’s instances, which may then be removed')
    .action(addHost);
  const list = clientCommand('ls', 'list the hosts').action(async (options: ClientOptions) => {
    const { hosts } = await clientOf(options).status();
    report(options, { hosts }, hostsText(hosts));
  });
  const remove = clientCommand('rm', 'move a host’s instances to the others, and then forget it')
    .argument('<name>')
    .option('--force', 'forget it at once, as for one that is lost; whatever runs there keeps running')
    .action(async (name: string, options: ClientOptions & { force?: boolean }) => {
      const removal = await clientOf(options).removeHost(name, options.force);
      const text = removal.leaving
        ? `${name} leaves once its instances have moved. If it is lost for good, use --force.`
        : `${name} is removed.`;
      report(options, removal, text);
    });
  return new Command('host')
    .description('add, list and remove hosts')
    .addCommand(add)
    .addCommand(list)
    .addCommand(remove);
}

async function addHost(url: string, options: AddOptions): Promise<void> {
  const { name, fingerprint, tokenFile } = options;
  const token = await readFile(tokenFile, 'utf8').catch((error: unknown) => {
    const remedy = 'Copy the file `token` from the agent’s data directory, and name the copy with --token-file.';
    throw new EdgetideError('invalid', `Cannot read the token: ${messageOf(error)}.`, remedy);
  });
  const host = await clientOf(options).addHost({ name, url, fingerprint, token: token.trim() }, options.force);
  report(options, host, `${host.name} has joined, with ${host.info?.runtimes.map(({ name }) => name).join(' and ')}.`);
}
