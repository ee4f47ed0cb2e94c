import { resolve } from 'node:path';
import type { Command } from 'commander';
import { interruptible } from './backup/interruption.ts';
import { accountCommand } from './support/account-commands.ts';
import { report } from './support/output.ts';

const ON_ETCD =
  'Its fleet is kept in etcd, which it will then follow. To put the backup’s fleet there instead, stop every ' +
  'orchestrator and run `edgetide etcd move --replace` first.';

export function restoreCommand(): Command {
  return accountCommand('restore', 'fill an empty data directory from a backup')
    .argument('<file>', 'an archive that `edgetide backup` wrote')
    .action(runRestore);
}

async function runRestore(file: string, flags: { dataDir: string; json?: boolean }): Promise<void> {
  const { restoreBackup } = await import('./backup/restore-backup.ts');
  const [archive, dataDir] = [resolve(file), resolve(flags.dataDir)];
  const manifest = await interruptible((signal) => restoreBackup({ archive, dataDir, signal }));
  const { created } = manifest;
  const files = manifest.files.map(({ path }) => path);
  const lines = [
    `${dataDir} is as it was at ${created}.`,
    'If you had added nodes to the palette, run `npm install` there.',
    'Make sure that the old orchestrator has stopped, then run `edgetide start` with its flags.',
    'Tokens and logins that were revoked after the backup may be back: check `edgetide token ls` and `edgetide login ls`.',
    'It removes no instance that it does not know until you run `edgetide confirm-restore`.',
    ...(manifest.onEtcd ? [ON_ETCD] : []),
  ];
  report(flags, { archive, dataDir, created, files }, lines.join('\n'));
}
