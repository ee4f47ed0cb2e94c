import { Command } from 'commander';
import { messageOf } from '../../lib/model/errors.ts';
import { packageVersion } from '../../lib/support/package-version.ts';

export function programOf(commands: readonly (() => Command | Command[])[]): Command {
  const program = new Command('edgetide').description('An elastic edge cloud that you program in Node-RED');
  for (const command of commands.flatMap((build) => build())) program.addCommand(command);
  return program.version(packageVersion());
}

/** Runs the command that the arguments name, and ends the process. */
export async function runProgram(program: Command): Promise<never> {
  // A closed pipe (as after `head`) or a full disk must not stop the command.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  try {
    await program.parseAsync();
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
  // Nodes in a user's flow may leave timers behind, so exit explicitly, once the output is flushed.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}

/**
 * Resolves on a stop signal or an uncaught error. Later signals are ignored, because npm repeats the Ctrl-C that the
 * terminal has already delivered.
 */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    process.on('uncaughtException', (error) => {
      console.error(`Edgetide is stopping after an unexpected error: ${error.message}.`);
      process.exitCode = 1;
      resolve();
    });
  });
}
