import { resolve } from 'node:path';
import type { Command } from 'commander';
import { interruptible } from './backup/interruption.ts';
import { accountCommand } from './support/account-commands.ts';
import { printable, report } from './support/output.ts';

interface BackupFlags {
  dataDir: string;
  force?: boolean;
  json?: boolean;
}

export function backupCommand(): Command {
  return accountCommand('backup', 'copy the orchestrator’s data to one file, whether or not it is running')
    .argument('<file>', 'the archive to write, such as edgetide.tar.gz')
    .option('--force', 'replace the file if it exists')
    .action(runBackup);
}

async function runBackup(file: string, flags: BackupFlags): Promise<void> {
  const { writeBackup } = await import('./backup/write-backup.ts');
  const [archive, dataDir] = [resolve(file), resolve(flags.dataDir)];
  const { manifest, skipped } = await interruptible((signal) =>
    writeBackup({ archive, dataDir, force: flags.force, signal }),
  );
  for (const path of skipped) console.error(printable(`Warning: ${path} is left out, since it is not a file.`));
  const files = manifest.files.map(({ path }) => path);
  const text = `${archive} holds ${files.length} files from ${dataDir}. It has the fleet’s secrets: keep it private.`;
  report(flags, { archive, dataDir, created: manifest.created, files, skipped }, text);
}
