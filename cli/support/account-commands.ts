import { resolve } from 'node:path';
import { Command } from 'commander';
import { orchestratorDataDir } from './local-orchestrator.ts';
import type { JsonFlag } from './output.ts';

export interface AccountFlags extends JsonFlag {
  dataDir: string;
}

/** A command that works on the orchestrator's data directory, whether or not it is running. */
export function accountCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--data-dir <dir>', 'the orchestrator’s data directory', (dir) => resolve(dir), orchestratorDataDir())
    .option('--json', 'print JSON');
}
