import type { Command } from 'commander';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function confirmRestoreCommand(): Command {
  return clientCommand('confirm-restore', 'let a restored store remove the instances that it did not know').action(
    async (options: ClientOptions) => {
      const { instances } = await clientOf(options).confirmRestore();
      const text =
        instances.length > 0
          ? `These are now kept only if a service needs them: ${instances.join(', ')}.`
          : 'No instance was waiting for that.';
      report(options, { instances }, `The restore is confirmed. ${text}`);
    },
  );
}
