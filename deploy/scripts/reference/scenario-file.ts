import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { QUANTITIES } from '../../../evaluation/experiment/results/quantities.ts';
import { shippedPath } from '../../../evaluation/experiment/scenario/file.ts';
import { KINDS, MAX_LEVELS, outlineSchema, scenarioSchema } from '../../../evaluation/experiment/scenario/schema.ts';
import { buildSchema } from '../../../lib/model/build.ts';
import { type Commented, meaningOf } from './comments.ts';
import { describe, type Shape, sections, shapeAt, shapeOf, valueText } from './fields.ts';
import { page, table } from './markdown.ts';

const INTRODUCTION = `A scenario file describes an experiment for \`edgetide experiment run\`. It holds one YAML or JSON document, and needs only \`kind\`:

\`\`\`yaml
kind: elasticity
registry: registry.example:5000
port: 80
builds:
  flask: { sample: flask }
  clickos: { runtime: xen, images: { 5: "registry.example:5000/minicache:5mb" } }
core: { host: central, build: flask }
\`\`\`

A field that you set replaces the kind's default whole, even if it is a map. A list of up to ${MAX_LEVELS} values also takes a single value, and cannot hold a value twice. A fault is refused with its line before anything starts. So is a host, runtime or image that the fleet lacks.`;

const RESULTS = `An experiment writes \`samples.csv\`, \`summary.json\` and \`report.html\`. Each file is replaced whole, so you can open it while the experiment runs. The report shows the figures, their numbers and the method, in one page that has no script and fetches nothing.

A *label* tells measurements apart, and a *metric* is what is measured. A *condition* is a set of labels, and a *run* is one repetition of a condition. A *point* is a condition plus any labels that divide a run.`;

type Kind = { kind: string; shape: Shape; shipped: Record<string, unknown> };

/** Whether the service file's page describes this path. */
function isOfService(path: string): boolean {
  const [first, , third = ''] = path.split('.');
  return /^(resources|rollout)\./.test(path) || (first === 'builds' && third in buildSchema.shape);
}

function kindsIn(source: Commented): Kind[] {
  const shapes = shapeOf(scenarioSchema).oneOf ?? [];
  return KINDS.map((kind) => {
    const shape = shapes.find((option) => shapeAt(option, 'kind').const === kind) ?? {};
    return {
      kind,
      shape: describe(shape, source.ofKind(kind)),
      shipped: parse(readFileSync(shippedPath(kind), 'utf8')),
    };
  });
}

/** Returns the sections of some of a kind's fields. `fallback` gives the default of one that a shipped scenario sets. */
function someOf(shape: Shape, names: string[], fallback: (name: string) => Shape): string[] {
  const properties = Object.fromEntries(names.map((name) => [name, { ...shapeAt(shape, name), ...fallback(name) }]));
  return sections({ properties }, isOfService);
}

function scenarioBlocks(find: (name: string) => Commented): string[] {
  const kinds = kindsIn(find('scenarioSchema'));
  const namesOf = (shape: Shape): string[] => Object.keys(shape.properties ?? {}).filter((name) => name !== 'kind');
  const first = kinds[0]?.shape ?? {};
  const common = namesOf(first).filter((name) => kinds.every(({ shape }) => namesOf(shape).includes(name)));
  const byKind = common.filter((name) => kinds.some(({ shipped }) => name in shipped));
  const defaultsOf = (name: string): string[] =>
    kinds.map(({ shape, shipped }) => valueText(shipped[name] ?? shapeAt(shape, name).default ?? {}));
  const seeTable: Shape = { default: undefined, defaultRule: '[by kind](#defaults-by-kind)' };
  return [
    '## Fields of every kind',
    ...sections(describe(shapeOf(outlineSchema), find('outlineSchema'))),
    ...someOf(first, common, (name) => (byKind.includes(name) ? seeTable : {})),
    '## Defaults by kind',
    table(
      ['Field', ...KINDS],
      byKind.map((name) => [`\`${name}\``, ...defaultsOf(name)]),
    ),
    ...kinds.flatMap(({ kind, shape, shipped }) => [
      `## Kind \`${kind}\``,
      String(shapeAt(shape, 'kind').description),
      `\`--quick\` sets ${valueText(shipped.quick)}.`,
      ...someOf(
        shape,
        namesOf(shape).filter((name) => !common.includes(name)),
        (name) => (name in shipped ? { default: shipped[name] } : {}),
      ),
    ]),
  ];
}

function fieldTable(source: Commented): string {
  return table(
    ['Field', 'Meaning'],
    source.names().map((name) => [`\`${name}\``, meaningOf(source.field(name), name)]),
  );
}

export function scenarioPage(find: (name: string) => Commented): string {
  const quantities = Object.entries(QUANTITIES).map(([name, { title, unit = '' }]) => [`\`${name}\``, title, unit]);
  return page('The scenario file and its results', 'the doc comments in evaluation/experiment/', [
    INTRODUCTION,
    ...scenarioBlocks(find),
    '## Result files',
    RESULTS,
    '### samples.csv',
    meaningOf(find('samplesCsv'), 'samplesCsv'),
    '### summary.json',
    fieldTable(find('Summary')),
    'Each point has these fields:',
    fieldTable(find('Point')),
    "Each metric's statistics have these fields:",
    fieldTable(find('Stats')),
    '### Labels and metrics',
    table(['Name', 'Meaning', 'Unit'], quantities),
  ]);
}
