import type { Command } from 'commander';
import { certificateText, certificateTrouble } from '../../lib/model/certificate.ts';
import { checkSecretSize, LARGEST_SECRET_BYTES } from '../../lib/model/secret.ts';
import { readFileUpTo, readUpTo } from '../../lib/support/read-input.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup } from '../support/options.ts';
import { isoSeconds, listing, report } from '../support/output.ts';
import { askUnseen } from '../support/prompts.ts';

type SetOptions = ClientOptions & { file?: string };

export function secretCommand(): Command {
  const set = clientCommand('set', 'store a value that services can name; it is asked for, or read from a pipe')
    .argument('<name>', 'the secret’s name, which follows the rules of a service’s name')
    .option('--file <file>', 'take this file’s exact bytes')
    .action(setSecret);
  const list = clientCommand('ls', 'list the secrets, without their values').action(listSecrets);
  const remove = clientCommand('rm', 'forget a secret that no service uses')
    .argument('<name>', 'the secret’s name, which follows the rules of a service’s name')
    .action(async (name: string, options: ClientOptions) => {
      report(options, await clientOf(options).deleteSecret(name), `${name} is removed.`);
    });
  return commandGroup('secret', 'set, list and remove secrets', [set, list, remove]);
}

async function readValue({ file }: SetOptions): Promise<Buffer> {
  if (file !== undefined) return readFileUpTo(file, LARGEST_SECRET_BYTES);
  if (process.stdin.isTTY) return Buffer.from(await askUnseen('Value: '));
  const piped = await readUpTo(process.stdin, LARGEST_SECRET_BYTES + 2);
  // A single line loses the line end that `echo` adds. Text of several lines, and binary data, stay whole.
  const [, line] = /^([^\0\r\n]*)\r?\n$/.exec(piped.toString('latin1')) ?? [];
  return piped.subarray(0, line?.length);
}

async function setSecret(name: string, options: SetOptions): Promise<void> {
  const client = clientOf(options);
  const value = await readValue(options);
  checkSecretSize(value.length);
  const stored = await client.setSecret(name, value);
  const { changed, usedBy, restarted = usedBy, certificates = [] } = stored;
  const users = restarted.length > 0 ? ` New instances of ${restarted.join(' and ')} are starting with it.` : '';
  const served = certificates.map(
    (each) => `${each.service}: ${certificateTrouble(each)?.text ?? certificateText(each)}`,
  );
  report(options, stored, changed ? `${name} is set.${users}` : `${name} is unchanged.`, ...served);
}

async function listSecrets(options: ClientOptions): Promise<void> {
  const { secrets } = await clientOf(options).secrets();
  const rows = secrets.map(({ name, changedAt, usedBy }) => [name, isoSeconds(changedAt), usedBy.join(', ') || '-']);
  const none = 'No secrets. Add one with `edgetide secret set NAME`.';
  report(options, { secrets }, listing(['SECRET', 'CHANGED', 'USED BY'], rows, none));
}
