import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { edgetideProgram } from '../../../cli/main.ts';
import { checkCovered, type LeftOut } from './coverage.ts';
import { ADDED, SEED_ROWS, ZONE_FILE } from './requests.ts';

/** Each command's name and its arguments, in an order that leaves the fleet as it was. */
export const COMMANDS: readonly (readonly [name: string, ...args: string[]])[] = [
  ['profiles'],
  ['host ls'],
  ['site ls'],
  ['secret ls'],
  ['volume ls'],
  ['certificate ls'],
  ['record ls'],
  ['apply', 'added.json'],
  ['scale', ADDED.name, '2'],
  ['pin', ADDED.name, '1'],
  ['pause', ADDED.name],
  ['resume', ADDED.name],
  ['swap', ADDED.name, 'b', '--no-wait'],
  ['seed', ADDED.name, 'seed.csv', '--interval', '60'],
  ['delete', ADDED.name],
  ['host label', 'host0', 'disk=ssd'],
  ['host drain', 'host0', '--undo'],
  ['host move', 'host0', 'default'],
  ['site set', 'north', '--network', '10.1.0.0/16'],
  ['site rm', 'north'],
  ['secret set', 'password', '--file', 'seed.csv'],
  ['secret rm', 'password'],
  ['record add', 'notes', 'TXT', 'added'],
  ['record import', 'notes.zone'],
  ['record rm', 'notes', 'TXT'],
  ['confirm-restore'],
];

export const COMMANDS_LEFT_OUT: LeftOut = {
  'they run until they are stopped': ['demo', 'start', 'agent', 'dns'],
  'they work on the data directory, and not through the API': [
    ...['login set', 'login ls', 'login rm', 'token create', 'token ls', 'token revoke'],
    ...['backup', 'restore', 'repair', 'etcd move', 'etcd leave', 'etcd key show', 'etcd key set'],
  ],
  'they wait for a host, a registry, a name server or a certificate authority': [
    ...['host add', 'host rm', 'logs', 'volume move', 'volume rm', 'image push', 'image ls'],
    ...['registry login', 'registry logout', 'dns forget', 'doctor', 'certificate renew'],
  ],
  'their time is that of the trace or the scenario': ['forecast', 'backtest', 'experiment run', 'experiment images'],
};

/** `dns` runs by itself, and also has a subcommand. */
function namesUnder({ commands }: Command): string[] {
  return commands.flatMap((command) => {
    const below = namesUnder(command).map((name) => `${command.name()} ${name}`);
    return below.length === 0 || command.options.length > 0 ? [command.name(), ...below] : below;
  });
}

/** Throws if a command is neither timed nor left out. `status` is timed by itself. */
export function checkCommands(): void {
  checkCovered(namesUnder(edgetideProgram()), ['status', ...COMMANDS.map(([name]) => name)], COMMANDS_LEFT_OUT);
}

/** Writes the files that the commands name, and the empty program. */
export function writeArguments(folder: string): void {
  const files = {
    'empty.mjs': '',
    'added.json': JSON.stringify(ADDED),
    'seed.csv': SEED_ROWS.join('\n'),
    'notes.zone': ZONE_FILE,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
}
