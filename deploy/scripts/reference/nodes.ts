import { globSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import ts from 'typescript';
import { packagePath } from '../../../lib/support/paths.ts';
import type { Field, NodeForm } from '../../../nodes/editor/form.ts';
import { page, table } from './markdown.ts';

type FieldWords = Partial<Record<'label' | 'unit' | 'text' | 'tip' | 'placeholder', string>> & {
  options?: Record<string, string>;
};

interface Locale {
  label: string;
  tip?: string;
  fields?: Record<string, FieldWords>;
}

const read = (path: string): string => readFileSync(packagePath(path), 'utf8');
const readJson = <Content>(path: string): Content => JSON.parse(read(path));
const code = (text: unknown): string => `\`${text}\``;
const number = (value: number): string => value.toLocaleString('en-US');
/** A form's words are plain text, in which Markdown would take `<zone>` for a tag. */
const plain = (text: string): string => text.replaceAll('<', '&lt;');

function defaultOf(field: Field, { placeholder, options }: FieldWords): string {
  if (field.kind === 'flag') return field.value ? 'on' : 'off';
  if (field.kind === 'choice') return options?.[field.value || 'blank'] ?? field.value;
  if (field.value === '') return placeholder ? `blank (${placeholder})` : 'blank';
  return typeof field.value === 'number' ? number(field.value) : code(field.value);
}

function valuesOf(field: Field, { unit, text, options }: FieldWords): string {
  if (field.kind === 'choice') return field.options.map((option) => options?.[option || 'blank']).join('; ');
  const range = field.kind === 'number' && field.range;
  return [range && `${number(range.least)} to ${number(range.most)}`, unit, text].filter(Boolean).join(' ');
}

function settingsOf(form: NodeForm, locale: Locale): string[] {
  const shared = readJson<Locale>('nodes/editor/locales/en-US/shared.json');
  const rows = Object.entries(form.fields).map(([name, field]) => {
    const words = locale.fields?.[name] ?? shared.fields?.[name] ?? {};
    return [`${words.label} (${code(name)})`, defaultOf(field, words), valuesOf(field, words), words.tip ?? ''].map(
      plain,
    );
  });
  if (rows.length === 0) return [];
  return ['### Settings', table(['Setting', 'Default', 'Values', 'Notes'], rows), locale.tip ?? ''];
}

/** Turns Node-RED's list of message properties, whose lines are `: name (type) : meaning`, into a table. */
function propertyTable(list: string): string {
  const rows = list
    .trim()
    .split('\n')
    .map((line) => {
      const [, optional, names, type, meaning] = /^: (\*?)(.+?)\*? \((.+?)\) : ([^:]+)$/.exec(line) ?? [];
      if (!names || !meaning) throw new Error(`Node-RED cannot show "${line}". Write ": name (type) : meaning".`);
      const sentence = meaning.replace(/^./, (first) => first.toUpperCase());
      return [names.split(', ').map(code).join(', '), `${type}${optional && ', optional'}`, sentence];
    });
  return `${table(['Property', 'Type', 'Meaning'], rows)}\n`;
}

/** Returns a node's help as ordinary Markdown, in paragraphs. */
function helpOf(html: string): string[] {
  return html
    .replace(/<\/?script.*>/g, '')
    .replace(/^(\d)\. (.+)\n(?=: )/gm, '**Output $1: $2**\n\n')
    .replace(/(?:^: .*\n)+/gm, propertyTable)
    .replace(/`docs\/(\S+\.md)` in Edgetide's package/g, '[$1](../$1)')
    .trim()
    .split('\n\n');
}

async function nodeSection(type: string, name: string): Promise<{ entry: string[]; blocks: string[] }> {
  const form: NodeForm = (await import(`../../../nodes/${name}/form.ts`)).default;
  const locale = readJson<Locale>(`nodes/${name}/locales/en-US/${name}.json`);
  const [summary = '', ...help] = helpOf(read(`nodes/${name}/locales/en-US/${name}.html`));
  return {
    entry: [`[${locale.label}](#${locale.label.replaceAll(' ', '-')})`, code(type), summary.replace(/\. .*/s, '.')],
    blocks: [`## ${locale.label}`, summary, ...settingsOf(form, locale), ...help],
  };
}

interface Example {
  name: string;
  paragraphs: string[];
  isLoop: boolean;
}

function exampleOf(path: string): Example {
  const flow = readJson<{ type: string; info?: string }[]>(path);
  const info = flow.find(({ type }) => type === 'tab')?.info;
  if (!info) throw new Error(`${path} has no description. Give its tab one.`);
  const isLoop = flow.some(({ type }) => type === 'edgetide-operator');
  return { name: basename(path, '.json'), paragraphs: info.split('\n\n'), isLoop };
}

/** A paragraph that all the examples have is printed once, above their table. */
function exampleTable(examples: Example[]): string[] {
  const isShared = (text: string): boolean => examples.every(({ paragraphs }) => paragraphs.includes(text));
  const rows = examples.map(({ name, paragraphs }) => [
    code(name),
    paragraphs.filter((text) => !isShared(text)).join(' '),
  ]);
  return [...(examples[0]?.paragraphs.filter(isShared) ?? []), table(['Example', 'Description'], rows)];
}

function exampleSection(): string[] {
  const examples = globSync('{flows,dashboards}/*.json', { cwd: packagePath('.') })
    .sort()
    .map(exampleOf);
  return [
    '## Example flows',
    'The editor lists these flows under **Import → Examples**.',
    '### Whole loops',
    ...exampleTable(examples.filter(({ isLoop }) => isLoop)),
    '### Flows that run beside a loop',
    ...exampleTable(examples.filter(({ isLoop }) => !isLoop)),
  ];
}

function commentOf(node: ts.Node): string {
  return ts.getTextOfJSDocComment(ts.getJSDocCommentsAndTags(node).find(ts.isJSDoc)?.comment) ?? '';
}

function memberRow(member: ts.TypeElement): string[] {
  const type = ts.isPropertySignature(member) || ts.isMethodSignature(member) ? member.type?.getText() : '';
  const parameters = ts.isMethodSignature(member)
    ? `(${member.parameters.map(({ name }) => name.getText()).join(', ')})`
    : '';
  const name = code(`${member.name?.getText()}${parameters}`);
  return [member.questionToken ? `${name}, optional` : name, code(type), commentOf(member)];
}

function definitionSection(): string[] {
  const source = ts.createSourceFile('spec.ts', read('nodes/own/spec.ts'), ts.ScriptTarget.Latest, true);
  const interfaces = source.statements.filter(ts.isInterfaceDeclaration);
  /** Describes the first interface that is named, with the members of the others, which it extends, before its own. */
  const describe = (...names: string[]): string[] => {
    const found = names.map((wanted) => {
      const declared = interfaces.find(({ name }) => name.text === wanted);
      if (!declared) throw new Error(`nodes/own/spec.ts has no interface ${wanted}.`);
      return declared;
    });
    const rows = found.toReversed().flatMap(({ members }) => members.map(memberRow));
    return [...found.slice(0, 1).map(commentOf), table(['Field', 'Type or result', 'Meaning'], rows)];
  };
  return [
    '## definePredictor',
    '`definePredictor(RED, definition)`, from `@edgetide/node-red-edgetide/predictor`, makes a predictor node in a package of your own. [The guide to predictors](../guides/predictors.md) shows a whole package.',
    '### The definition',
    ...describe('PredictorSpec', 'Description'),
    '### A setting',
    ...['Words', 'NumberSetting', 'TextSetting', 'FlagSetting'].flatMap((name) => describe(name)),
    '### The answer',
    ...describe('Answer'),
  ];
}

export async function nodeFiles(): Promise<Record<string, string>> {
  const { nodes } = readJson<{ 'node-red': { nodes: Record<string, string> } }>('package.json')['node-red'];
  const sections = await Promise.all(
    Object.entries(nodes).map(([type, file]) => nodeSection(type, basename(dirname(file)))),
  );
  const blocks = [
    "This page has the same text as each node's help in the editor. It ends with the [example flows](#example-flows) and [`definePredictor`](#definepredictor).",
    table(
      ['Node', 'Type in a flow', 'Purpose'],
      sections.map(({ entry }) => entry),
    ),
    ...sections.flatMap((section) => section.blocks),
    ...exampleSection(),
    ...definitionSection(),
  ];
  return { 'nodes.md': page('Nodes', "each node's form and help, the example flows and nodes/own/spec.ts", blocks) };
}
