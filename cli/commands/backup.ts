import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { EdgetideError } from '../../lib/model/errors.ts';
import { missingStore, STORE } from '../backup/data-dir.ts';
import { type ClientOptions, clientCommand, clientOf, type DataDirFlags, dataDirCommand } from '../support/options.ts';
import { report, warn } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';

const ON_ETCD =
  'Its fleet is kept in etcd, which it will then follow. To put the backup’s fleet there instead, stop every ' +
  'orchestrator and run `edgetide etcd move --replace` first.';

export function backupCommands(): Command[] {
  const backup = dataDirCommand('backup', 'copy the orchestrator’s data to one file, whether or not it is running')
    .argument('<file>', 'the archive to write, such as edgetide.tar.gz')
    .option('--force', 'replace the file if it exists')
    .action(runBackup);
  const restore = dataDirCommand('restore', 'fill an empty data directory from a backup')
    .argument('<file>', 'an archive that `edgetide backup` wrote')
    .action(runRestore);
  const confirms = 'let a restored store remove the instances that it did not know';
  const confirmRestore = clientCommand('confirm-restore', confirms).action(runConfirmRestore);
  const repairs = 'check a stopped orchestrator’s store, and rebuild a damaged one from what can be read';
  const repair = dataDirCommand('repair', repairs)
    .option('--force', 'even if services, hosts or secrets are lost')
    .action(runRepair);
  return [backup, restore, confirmRestore, repair];
}

async function runBackup(file: string, flags: DataDirFlags & { force?: boolean }): Promise<void> {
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

async function runRestore(file: string, flags: DataDirFlags): Promise<void> {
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

async function runConfirmRestore(options: ClientOptions): Promise<void> {
  const { instances } = await clientOf(options).confirmRestore();
  const released = `These are now kept only if a service needs them: ${instances.join(', ')}.`;
  const text = instances.length > 0 ? released : 'No instance was waiting for that.';
  report(options, { instances }, `The restore is confirmed. ${text}`);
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

async function runRepair(flags: DataDirFlags & { force?: boolean }): Promise<void> {
  const { repairStore } = await import('../../fleet/state/index.ts');

  const dataDir = resolve(flags.dataDir);
  if (!existsSync(dataDir) || !readdirSync(dataDir).some((name) => name.includes(STORE))) throw missingStore(dataDir);
  const path = join(dataDir, STORE);
  const repair = repairStore(path, flags.force === true);
  const lines = repair
    ? [
        `${path} has been rebuilt.`,
        repair.lost.length > 0 ? `Rows were lost from: ${repair.lost.join(', ')}.` : 'No row was lost.',
        repair.kept && `The damaged file is kept as ${repair.kept}.`,
      ]
    : [`${path} is not damaged.`];
  report(flags, { path, rebuilt: repair !== undefined, lost: [], ...repair }, ...lines);
}
