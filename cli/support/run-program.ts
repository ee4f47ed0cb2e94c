import { Command } from 'commander';
import { messageOf } from '../../lib/model/errors.ts';

/** Runs the command that the arguments name, and ends the process. */
export async function runProgram(version: string, commands: readonly (() => Command)[]): Promise<never> {
  // A reader that has gone, as `head` does, is no reason to skip a clean stop.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  const program = new Command('edgetide')
    .description('An elastic edge cloud that you program in Node-RED')
    .version(version);
  for (const command of commands) program.addCommand(command());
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
