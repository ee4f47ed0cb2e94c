// Adds details to each command's --help. The texts are Markdown paragraphs and lists, which the reference prints too.

import { type Command, Help, type Option } from 'commander';

/** The text that follows a command's options, by the command's path, such as `host add`. */
export type Details = Record<string, string>;

/** Options that several commands share, and the text that explains them. */
export interface Topic {
  title: string;
  options: () => readonly Option[];
  text: string;
}

export interface Manual {
  details: Details;
  topics: Topic[];
}

const WIDEST = 100;

/** Returns every command below `parent`, each before its own subcommands. */
export function commandsUnder(parent: Command): Command[] {
  return parent.commands.flatMap((command) => [command, ...commandsUnder(command)]);
}

/** Returns the words that name a command after `edgetide`. */
export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}`.trim() : '';
}

export function isSameOption(one: Option, other: Option): boolean {
  return one.flags === other.flags && one.description === other.description && one.envVar === other.envVar;
}

/** Returns the topics whose options the command has in full. */
export function topicsOf(command: Command, topics: Topic[]): Topic[] {
  return topics.filter(({ options }) =>
    options().every((shared) => command.options.some((own) => isSameOption(own, shared))),
  );
}

/** Undoes the source's line breaks, which leaves one line for each paragraph or list item. */
export function unwrapped(text: string): string {
  return text.trim().replace(/(?<!\n)\n(?!\n|- ) */g, ' ');
}

function wrapped(text: string, width: number): string {
  const help = new Help();
  const wrapLine = (line: string): string =>
    line.startsWith('- ') ? help.boxWrap(line, width - 2).replaceAll('\n', '\n  ') : help.boxWrap(line, width);
  return unwrapped(text).split('\n').map(wrapLine).join('\n');
}

/** The text is put together only when help is asked for, so that it does not slow a command's start. */
export function withManual(program: Command, { details, topics }: Manual): Command {
  return program.addHelpText('afterAll', ({ command, error }) => {
    if (error) return '';
    const shared = topicsOf(command, topics).flatMap(({ title, text }) => (text ? [`${title}:`, text] : []));
    const width = Math.min(process.stdout.columns || 80, WIDEST);
    return [details[pathOf(command)] ?? [], shared]
      .flat()
      .map((text) => `\n${wrapped(text, width)}`)
      .join('\n');
  });
}
