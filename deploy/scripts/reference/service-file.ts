import { runFields } from '../../../lib/model/build.ts';
import { LONGEST_NAME } from '../../../lib/model/fields.ts';
import { RUNTIME_FIELDS, RUNTIMES, runtimeOf } from '../../../lib/model/runtimes.ts';
import { LARGEST_SECRET_BYTES, MOST_SECRETS } from '../../../lib/model/secret.ts';
import { LARGEST_SERVICE_BYTES, serviceSchema } from '../../../lib/model/service.ts';
import type { Commented } from './comments.ts';
import { describe, type Shape, sections, shapeAt, shapeOf } from './fields.ts';
import { page, table } from './markdown.ts';

const EXAMPLE = `\`\`\`yaml
# yaml-language-server: $schema=PATH/TO/edgetide/docs/reference/service.schema.json
name: shop
port: 8000
replicas: { min: 2, max: 20 }
health: { path: /healthz }
builds:
  container:
    runtime: docker
    image: registry.example:5000/shop:1
    resources: { cpus: 1, memory: 256Mi }
\`\`\``;

const RULES = `- A file holds exactly one service, in YAML or JSON, of up to ${LARGEST_SERVICE_BYTES / 1024} KiB. YAML's anchors and merge keys work.
- \`edgetide apply\` refuses a file with an unknown field or a bad value. It names the line and changes nothing.
- A value of the type *name* has up to ${LONGEST_NAME} lower-case letters, digits and inner hyphens.
- A change to what runs is a new release, which [rolls out](#rollout). That covers the build, image, command, environment, files, secrets, limits, port and health check.
- A build can name ${MOST_SECRETS} secrets, each of up to ${LARGEST_SECRET_BYTES / 1024} KiB. \`apply\` refuses a secret that is not set.
- The example's first line gives an editor [service.schema.json](service.schema.json), which ships in the package. The editor then completes fields and checks their types. Only \`apply\` checks the rules between fields.`;

/** `parseServiceFile` turns this field into `text`, so the service's schema does not have it. */
const FROM: Shape = {
  type: 'string',
  description:
    "The path of a UTF-8 file, relative to the service file. `edgetide apply` sends its content as `text`, which counts towards the service's size limit. The API does not take this field.",
};

/** The scalars that YAML does not read as text, and that the parser takes as they were spelt. */
const SCALARS: Shape[] = [{ type: 'number' }, { type: 'boolean' }, { type: 'null' }];

function allow(shape: Shape, others: Shape[]): void {
  const { description: _description, default: _default, ...own } = shape;
  for (const key of Object.keys(own)) delete shape[key as keyof Shape];
  shape.anyOf = [...(own.anyOf ?? [own]), ...others];
}

/** Adds the forms that the parser converts before the schema sees them. */
function allowShorthands(owner: Shape): void {
  allow(shapeAt(owner, 'env', '*'), SCALARS);
  allow(shapeAt(owner, 'command').items ?? {}, SCALARS);
  allow(shapeAt(owner, 'hostLabels', '*'), [{ type: 'number' }, { type: 'boolean' }]);
  allow(shapeAt(owner, 'files', '*', 'text'), SCALARS);
  allow(shapeAt(owner, 'files', '*', 'mode'), [{ type: 'integer' }]);
  allow(shapeAt(owner, 'files', '*'), [{ type: 'string' }, ...SCALARS]);
}

/** Editors show a description but know no default in words, and some render only `markdownDescription`. */
function forEditors(_key: string, value: Shape | null): unknown {
  if (typeof value?.description !== 'string') return value;
  const { defaultRule, ...shape } = value;
  const description = defaultRule ? `${value.description}\n\nDefault: ${defaultRule}.` : value.description;
  return { ...shape, description, markdownDescription: description };
}

function runtimeTable(): string {
  const rows = RUNTIME_FIELDS.map((field) => [
    `\`${field}\``,
    ...RUNTIMES.map((runtime) => (runtimeOf(runtime).fields.includes(field) ? 'yes' : 'no')),
  ]);
  return table(['Field', ...RUNTIMES.map((runtime) => `\`${runtime}\``)], rows);
}

export function serviceFiles(find: (name: string) => Commented): Record<string, string> {
  const service = describe(shapeOf(serviceSchema), find('serviceSchema'));
  const build = shapeAt(service, 'builds', '*');
  for (const owner of [service, build]) Object.assign(shapeAt(owner, 'files', '*').properties ?? {}, { from: FROM });
  const isShared = (path: string): boolean => path in runFields;
  const text = page('The service file', 'the doc comments in lib/model/', [
    'A service file tells Edgetide what to run and how far to scale it.',
    EXAMPLE,
    '## Rules for the file',
    RULES,
    '## Fields of a service',
    ...sections(service, (path) => isShared(path) || path.startsWith('builds.')),
    '## Fields of a build',
    'A build also takes the [shared fields](#fields-of-a-service-or-a-build).',
    ...sections(build, isShared).map((section) => section.replace('### `', '### `builds.*.')),
    '## Fields of a service or a build',
    'A service sets these for all its builds, and a build may set its own. The entries of `env`, `files`, `resources` and `hostLabels` are merged, and those of the build win. The other fields are replaced whole.',
    ...sections(service, (path) => !isShared(String(path.split('.')[0]))),
    '## Fields by runtime',
    "`apply` refuses a field that a build's runtime cannot honour, even if the build inherits it. Every runtime honours the fields that are not listed here.",
    runtimeTable(),
  ]);
  for (const owner of [service, build]) allowShorthands(owner);
  const schema = JSON.stringify({ title: 'Edgetide service', ...service }, forEditors, 2);
  return { 'service-file.md': text, 'service.schema.json': `${schema}\n` };
}
