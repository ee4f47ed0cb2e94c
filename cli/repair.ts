import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { EdgetideError } from '../lib/model/errors.ts';
import { accountCommand } from './support/account-commands.ts';
import { report } from './support/output.ts';

const STORE = 'fleet.db';

export function repairCommand(): Command {
  return accountCommand(
    'repair',
    'check a stopped orchestrator’s store, and rebuild a damaged one from what can be read',
  )
    .option('--force', 'even if services, hosts or secrets are lost')
    .action(runRepair);
}

async function runRepair(flags: { dataDir: string; force?: boolean; json?: boolean }): Promise<void> {
  const { MIGRATIONS, repairStore } = await import('../fleet/state/index.ts');

  const dataDir = resolve(flags.dataDir);
  if (!existsSync(dataDir) || !readdirSync(dataDir).some((name) => name.includes(STORE))) {
    const remedy = 'Give the orchestrator’s data directory with --data-dir.';
    throw new EdgetideError('not-found', `There is no ${STORE} in ${dataDir}.`, remedy);
  }
  const path = join(dataDir, STORE);
  const repair = repairStore(path, MIGRATIONS, flags.force === true);
  const lines = repair
    ? [
        `${path} has been rebuilt.`,
        repair.lost.length > 0 ? `Rows were lost from: ${repair.lost.join(', ')}.` : 'No row was lost.',
        repair.kept && `The damaged file is kept as ${repair.kept}.`,
      ]
    : [`${path} is not damaged.`];
  report(flags, { path, rebuilt: repair !== undefined, lost: [], ...repair }, lines.filter(Boolean).join('\n'));
}
