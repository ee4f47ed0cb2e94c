import { CommanderError } from 'commander';
import { commandsUnder, pathOf } from '../../cli/help/manual.ts';
import { edgetideProgram } from '../../cli/main.ts';

/**
 * Parses the words after `edgetide` with the real definitions, and runs no action. Throws on an unknown command or
 * flag, a missing or extra argument, or a value that its parser refuses. Returns undefined for --help and --version.
 */
export function parseCommandLine(words: readonly string[]) {
  const program = edgetideProgram();
  const silent = () => undefined;
  for (const command of [program, ...commandsUnder(program)])
    command.exitOverride().configureOutput({ writeOut: silent, writeErr: silent });
  let parsed: { command: string; args: unknown[]; options: Record<string, unknown> } | undefined;
  program.hook('preAction', (_, command) => {
    parsed = { command: pathOf(command), args: command.processedArgs, options: command.optsWithGlobals() };
    throw new CommanderError(0, 'parsed', 'The action is not to run.');
  });
  try {
    program.parse(words, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError && error.exitCode === 0))
      throw new Error(`edgetide ${words.join(' ')}: ${(error as Error).message}`, { cause: error });
  }
  return parsed;
}
