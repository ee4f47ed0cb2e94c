import { type Command, InvalidArgumentError } from 'commander';
import { type LabelChanges, labelsText, parseLabelChanges } from '../../lib/model/host-labels.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { report } from '../support/output.ts';

/** Adds KEY=VALUE, or KEY- for a removal, to the changes so far. */
export function labelArgument(text: string, earlier: LabelChanges = {}): LabelChanges {
  const [, key, value] = /^([^_=][^=]*)=(.*)$/s.exec(text) ?? /^([^_=][^=]*)-$/.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('It must be KEY=VALUE, or KEY- to remove a label.');
  return { ...earlier, ...parseLabelChanges({ labels: { [key]: value ?? null } }) };
}

export function labelCommand(): Command {
  return clientCommand('label', 'set or remove a host’s labels; instances that it no longer suits move away')
    .argument('<name>')
    .argument('<labels...>', 'KEY=VALUE to set one, KEY- to remove one', labelArgument)
    .action(async (name: string, changes: LabelChanges, options: ClientOptions) => {
      const answer = await clientOf(options).labelHost(name, changes);
      report(options, answer, `${name} has ${labelsText(answer.labels) || 'no labels'}.`);
    });
}
