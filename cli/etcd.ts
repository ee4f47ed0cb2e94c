import { Command } from 'commander';
import { copyKeyCommand, keyPath } from '../fleet/ha/index.ts';
import { type AccountFlags, accountCommand } from './support/account-commands.ts';
import { type EtcdFlags, withEtcdOptions } from './support/etcd-options.ts';
import { report } from './support/output.ts';

export type TransferFlags = EtcdFlags & AccountFlags & { replace?: boolean; force?: boolean };

export function etcdCommand(): Command {
  const move = withEtcdOptions(accountCommand('move', 'copy a stopped orchestrator’s fleet into etcd, for failover'))
    .option('--replace', 'overwrite what etcd holds of this same fleet, as after a restore')
    .action(runMove);
  const leave = withEtcdOptions(accountCommand('leave', 'take the fleet out of etcd, to run on this machine alone'))
    .option('--force', 'do not ask etcd, which is gone, and go on from this machine’s copy')
    .action(runLeave);
  const show = accountCommand('show', 'print the key, to give it to another orchestrator').action(
    async (flags: AccountFlags) => (await import('./etcd/key.ts')).showKey(flags),
  );
  const set = accountCommand('set', 'store the key; it is asked for, or read from a pipe').action(
    async (flags: AccountFlags) => (await import('./etcd/key.ts')).setKey(flags),
  );
  const key = new Command('key')
    .description('copy the key that seals the fleet in etcd')
    .addCommand(show)
    .addCommand(set);
  return new Command('etcd')
    .description('move a fleet into etcd or out of it, and copy its key')
    .addCommand(move)
    .addCommand(leave)
    .addCommand(key);
}

async function runMove(flags: TransferFlags): Promise<void> {
  const { move } = await import('./etcd/transfer.ts');
  const { dataDir } = flags;
  const moved = await move(flags);
  const lines = moved.changed
    ? [`The fleet in ${dataDir} is now kept in etcd (services: ${moved.services}, hosts: ${moved.hosts}).`]
    : [`The fleet in ${dataDir} is in etcd already, and nothing was changed. --replace would overwrite it there.`];
  if (moved.pagesLeft > 0) lines.push('Its oldest demand does not fit there, and stays on this machine alone.');
  if (moved.isKeyNew) lines.push(`It is sealed with a new key, ${keyPath(dataDir)}. Make a backup, which holds it.`);
  lines.push(`Give each standby the key, by running ${copyKeyCommand('THIS-MACHINE')} there.`);
  lines.push('Run `edgetide start` with the same --etcd flags: here, and on each standby with a new --data-dir.');
  report(flags, { dataDir, ...moved }, lines.join('\n'));
}

async function runLeave(flags: TransferFlags): Promise<void> {
  const { leave } = await import('./etcd/transfer.ts');
  const { dataDir, force } = flags;
  const changed = await leave(flags);
  const outcome = force
    ? `The fleet goes on from its copy in ${dataDir}. Make sure that no other orchestrator of it ever runs again.`
    : `The fleet is now kept in ${dataDir} alone, and is deleted from etcd.`;
  const lines = [
    changed ? outcome : `The fleet in ${dataDir} is not kept in etcd, and nothing was changed.`,
    'Run `edgetide start` without --etcd, and with no `etcd` in its settings.',
  ];
  report(flags, { dataDir, changed }, lines.join('\n'));
}
