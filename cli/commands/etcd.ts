import type { Command } from 'commander';
import { withEtcdOptions } from '../support/etcd-options.ts';
import { commandGroup, dataDirCommand } from '../support/options.ts';

export function etcdCommand(): Command {
  const load = () => import('../server/etcd-commands.ts');
  const move = withEtcdOptions(dataDirCommand('move', 'copy a stopped orchestrator’s fleet into etcd, for failover'))
    .option('--replace', 'overwrite what etcd holds of this same fleet, as after a restore')
    .action(async (flags) => (await load()).move(flags));
  const leave = withEtcdOptions(dataDirCommand('leave', 'take the fleet out of etcd, to run on this machine alone'))
    .option('--force', 'do not ask etcd, which is gone, and go on from this machine’s copy')
    .action(async (flags) => (await load()).leave(flags));
  const show = dataDirCommand('show', 'print the key, to give it to another orchestrator');
  const set = dataDirCommand('set', 'store the key; it is asked for, or read from a pipe');
  const key = commandGroup('key', 'copy the key that seals the fleet in etcd', [
    show.action(async (flags) => (await load()).showKey(flags)),
    set.action(async (flags) => (await load()).setKey(flags)),
  ]);
  return commandGroup('etcd', 'move a fleet into etcd or out of it, and copy its key', [move, leave, key]);
}
