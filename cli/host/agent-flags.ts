import { type Command, Option } from 'commander';
import { agentCommand } from '../agent.ts';
import { doctorCommand } from '../doctor.ts';
import type { Flags } from '../provision/settings.ts';
import { CLUSTER_FLAGS } from '../support/runtime-options.ts';

const SET_BY_THE_INSTALL = ['--data-dir', '--ready-file', '--ephemeral', '--json'];

/**
 * Gives `command` the agent's flags, with their checks but without their defaults, which are for the host to work out.
 * The result fills with those that are given, as they were typed.
 */
export function takeAgentFlags(command: Command, ownWords: Record<string, string>): Flags {
  const given: Flags = {};
  for (const { long = '', flags, description, parseArg } of agentCommand().options) {
    if (SET_BY_THE_INSTALL.includes(long) || CLUSTER_FLAGS.includes(long)) continue;
    const option = new Option(flags, ownWords[long] ?? description).helpGroup(
      'For the agent (kept for the next time):',
    );
    command.addOption(option.argParser((text) => parseArg?.(text, undefined) ?? text));
    command.on(`option:${option.name()}`, (text?: string) => {
      given[long] = text ?? true;
    });
  }
  return given;
}

export function doctorFlags(): string[] {
  return doctorCommand().options.flatMap(({ long }) => long ?? []);
}
