import type { Command } from 'commander';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';
import { statusText } from './support/status-text.ts';

export function statusCommand(): Command {
  return clientCommand('status', 'show services, their instances and the hosts').action(
    async (options: ClientOptions) => {
      const status = await clientOf(options).status();
      report(options, status, statusText(status));
    },
  );
}
