import type { Argument, Command, Option } from 'commander';
import { MANUAL } from '../../../cli/help/index.ts';
import { commandsUnder, isSameOption, pathOf, type Topic, topicsOf, unwrapped } from '../../../cli/help/manual.ts';
import { EXIT_CODES, SETTINGS, SETTINGS_TEXT, VARIABLES } from '../../../cli/help/surroundings.ts';
import { edgetideProgram } from '../../../cli/main.ts';
import { page, table } from './markdown.ts';

const code = (text: string): string => `\`${text}\``;
const link = (text: string, heading: string): string => `[${text}](#${heading.toLowerCase().replaceAll(' ', '-')})`;
const headingOf = (command: Command): string => `edgetide ${pathOf(command)}`;

/** A default that the command works out later is stated in the description, and moves to its own column. */
function rowOf(term: string, item: Option | Argument, notes: (string | false | undefined)[] = []): string[] {
  const [, meaning = item.description, stated] = /^(.*) \(default: (.*)\)$/.exec(item.description) ?? [];
  const value = item.defaultValue === undefined ? undefined : code([item.defaultValue].flat().join(' '));
  const choices = item.argChoices && `one of ${item.argChoices.map(code).join(', ')}`;
  const fallback = item.defaultValueDescription ?? value ?? stated ?? '';
  return [code(term), [meaning, choices, ...notes].filter(Boolean).join('; '), fallback];
}

function optionRow(option: Option): string[] {
  return rowOf(option.flags, option, [option.mandatory && 'required', option.envVar && `also ${code(option.envVar)}`]);
}

function argumentTerm(argument: Argument): string {
  const name = argument.name() + (argument.variadic ? '...' : '');
  return argument.required ? `<${name}>` : `[${name}]`;
}

function tableOf(title: string, rows: string[][]): string {
  if (rows.length === 0) return '';
  if (rows.some(([, , fallback]) => fallback)) return table([title, 'Meaning', 'Default'], rows);
  return table(
    [title, 'Meaning'],
    rows.map((row) => row.slice(0, 2)),
  );
}

function commandBlocks(command: Command): string[] {
  const topics = topicsOf(command, MANUAL.topics);
  const shared = topics.flatMap(({ options }) => options());
  const own = command.options.filter((option) => !shared.some((each) => isSameOption(each, option)));
  const titleOf = ({ helpGroupHeading = 'Options:' }: Option): string => helpGroupHeading.replace(/:$/, '');
  const description = command.description();
  return [
    `${command.parent?.parent ? '###' : '##'} ${headingOf(command)}`,
    `${description.charAt(0).toUpperCase()}${description.slice(1)}.`,
    `\`\`\`text\n${headingOf(command)} ${command.usage()}\n\`\`\``,
    tableOf(
      'Arguments',
      command.registeredArguments.map((argument) => rowOf(argumentTerm(argument), argument)),
    ),
    ...[...new Set(own.map(titleOf))].map((title) =>
      tableOf(title, own.filter((option) => titleOf(option) === title).map(optionRow)),
    ),
    topics.length > 0 ? `Shared options: ${topics.map(({ title }) => link(title, title)).join(', ')}.` : '',
    unwrapped(MANUAL.details[pathOf(command)] ?? ''),
  ];
}

function topicBlocks({ title, options, text }: Topic): string[] {
  return [`### ${title}`, tableOf('Options', options().map(optionRow)), unwrapped(text)];
}

function namedRows(meanings: Record<string, string>): string[][] {
  return Object.entries(meanings).map(([name, meaning]) => [code(name), meaning]);
}

export async function commandFiles(): Promise<Record<string, string>> {
  const program = edgetideProgram();
  const overview = program.commands.map((command) => [
    link(code(command.name()), headingOf(command)),
    command.description(),
  ]);
  const closing = ['Shared options', 'Exit codes', 'Environment variables', 'Settings'];
  const blocks = [
    '`edgetide COMMAND --help` prints the same text about one command, and `edgetide --version` prints the version.',
    table(['Command', 'What it does'], overview),
    `After the commands: ${closing.map((title) => link(title, title)).join(', ')}.`,
    ...commandsUnder(program).flatMap(commandBlocks),
    '## Shared options',
    ...MANUAL.topics.flatMap(topicBlocks),
    '## Exit codes',
    unwrapped(EXIT_CODES),
    '## Environment variables',
    table(['Variable', 'Meaning'], namedRows(VARIABLES)),
    '## Settings',
    unwrapped(SETTINGS_TEXT),
    table(['Key under `edgetide`', 'Meaning'], namedRows(SETTINGS)),
  ];
  return { 'commands.md': page('Commands', 'cli/commands/ and cli/help/', blocks) };
}
