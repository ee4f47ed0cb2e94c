import { resolve } from 'node:path';
import type { Command } from 'commander';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { AccountFlags } from '../support/account-commands.ts';
import { accountCommand } from '../support/account-commands.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { report, warn } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';

export function backupCommand(): Command {
  return accountCommand('backup', 'copy the orchestrator’s data to one file, whether or not it is running')
    .argument('<file>', 'the archive to write, such as edgetide.tar.gz')
    .option('--force', 'replace the file if it exists')
    .action(runBackup);
}

async function runBackup(file: string, flags: AccountFlags & { force?: boolean }): Promise<void> {
  const { writeBackup } = await import('../backup/write-backup.ts');
  const [archive, dataDir] = [resolve(file), resolve(flags.dataDir)];
  const { manifest, skipped } = await interruptible((signal) =>
    writeBackup({ archive, dataDir, force: flags.force, signal }),
  );
  for (const path of skipped) warn(`${path} is left out, since it is not a file.`);
  const files = manifest.files.map(({ path }) => path);
  const text = `${archive} holds ${files.length} files from ${dataDir}. It has the fleet’s secrets: keep it private.`;
  report(flags, { archive, dataDir, created: manifest.created, files, skipped }, text);
}

const ON_ETCD =
  'Its fleet is kept in etcd, which it will then follow. To put the backup’s fleet there instead, stop every ' +
  'orchestrator and run `edgetide etcd move --replace` first.';

export function restoreCommand(): Command {
  return accountCommand('restore', 'fill an empty data directory from a backup')
    .argument('<file>', 'an archive that `edgetide backup` wrote')
    .action(runRestore);
}

async function runRestore(file: string, flags: AccountFlags): Promise<void> {
  const { restoreBackup } = await import('../backup/restore-backup.ts');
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
    manifest.onEtcd && ON_ETCD,
  ];
  report(flags, { archive, dataDir, created, files }, ...lines);
}

export function confirmRestoreCommand(): Command {
  const command = clientCommand('confirm-restore', 'let a restored store remove the instances that it did not know');
  return command.action(async (options: ClientOptions) => {
    const { instances } = await clientOf(options).confirmRestore();
    const released = `These are now kept only if a service needs them: ${instances.join(', ')}.`;
    const text = instances.length > 0 ? released : 'No instance was waiting for that.';
    report(options, { instances }, `The restore is confirmed. ${text}`);
  });
}

/** Turns Ctrl-C into an abort signal, so that `work` can delete its temporary copies of the secrets. */
async function interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const interruption = new AbortController();
  void stopRequested().then(() => interruption.abort());
  try {
    return await work(interruption.signal);
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
    throw new EdgetideError('unavailable', 'It was interrupted, and has changed nothing.', 'Run it again.');
  }
}
