import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { messageOf } from '../model/errors.ts';
import { packagePath } from '../support/paths.ts';
import { agentCommand } from './agent.ts';
import { applyCommand } from './apply.ts';
import { deleteCommand } from './delete.ts';
import { demoCommand } from './demo.ts';
import { doctorCommand } from './doctor.ts';
import { forecastCommand } from './forecast.ts';
import { hostCommand } from './host.ts';
import { imageCommand } from './image.ts';
import { logsCommand } from './logs.ts';
import { registryCommand } from './registry.ts';
import { startCommand } from './start.ts';
import { statusCommand } from './status.ts';

const COMMANDS = [
  demoCommand,
  startCommand,
  agentCommand,
  hostCommand,
  applyCommand,
  statusCommand,
  logsCommand,
  deleteCommand,
  imageCommand,
  registryCommand,
  doctorCommand,
  forecastCommand,
];

export async function main(): Promise<never> {
  // A reader that has gone, as `head` does, is no reason to skip a clean stop.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  const program = new Command('edgetide')
    .description('An elastic edge cloud that you program in Node-RED')
    .version(version);
  for (const command of COMMANDS) program.addCommand(command());
  try {
    await program.parseAsync();
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
  // Nodes in a user's flow may leave timers behind, so the process ends here, once its output has left.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}
