import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { build } from 'esbuild';
import type { NodeForm } from '../../nodes/editor/form.ts';
import { has, templateOf, type Words } from '../../nodes/editor/template.ts';
import { zodInEnglish } from './bundles.ts';

const readJson = <Content>(path: string): Content => JSON.parse(readFileSync(path, 'utf8'));

/** Returns a node's translations, laid over those that all forms share. */
function wordsOf(name: string, language: string): Words {
  const [shared, own] = [`editor/locales/${language}/shared`, `${name}/locales/${language}/${name}`]
    .map((file) => `nodes/${file}.json`)
    .map((path) => (existsSync(path) ? readJson<Record<string, Words>>(path) : {}));
  return { ...shared, ...own, fields: { ...shared?.fields, ...own?.fields } };
}

/** Node-RED looks for NAME.html, icons/ and locales/ beside NAME.js. */
async function buildNode(type: string, name: string, resources: string): Promise<void> {
  const [from, to] = [join('nodes', name), join('dist/nodes', name)];
  const form: NodeForm = (await import(`../../nodes/${name}/form.ts`)).default;
  if (form.role !== 'config') {
    mkdirSync(join(to, 'icons'), { recursive: true });
    cpSync(join(from, 'icon.svg'), join(to, 'icons', `${type}.svg`));
  }
  cpSync(join(from, 'locales'), join(to, 'locales'), { recursive: true });
  for (const language of readdirSync(join(from, 'locales'))) {
    writeFileSync(join(to, 'locales', language, `${name}.json`), JSON.stringify(wordsOf(name, language)));
  }
  const english = wordsOf(name, 'en-US');
  // As a module, the script that all nodes share is fetched and run once.
  const page = `<script type="module" src="${resources}/forms.js"></script>
<script type="text/javascript">registerEdgetideForm('${type}');</script>
<script type="text/html" data-template-name="${type}">
${templateOf(form, (key) => has(english, key))}
</script>
`;
  writeFileSync(join(to, `${name}.html`), page);
}

/** Builds the editor's side of every node that package.json lists. */
export async function buildForms(): Promise<void> {
  const manifest = readJson<{ name: string; 'node-red': { nodes: Record<string, string> } }>('package.json');
  const nodes = Object.entries(manifest['node-red'].nodes).map(([type, file]) => ({
    type,
    name: basename(dirname(file)),
  }));
  for (const { type, name } of nodes) await buildNode(type, name, `resources/${manifest.name}`);

  const contents = [
    "import style from './editor/form.css';",
    "import { registerOwnForm } from './editor/own-form.ts';",
    "import { registerForm } from './editor/register.ts';",
    ...nodes.map(({ name }, index) => `import form${index} from './${name}/form.ts';`),
    `const forms = { ${nodes.map(({ type }, index) => `'${type}': form${index}`).join(', ')} };`,
    "$('<style>').text(style).appendTo('head');",
    'globalThis.registerEdgetideForm = (type) => registerForm(RED, type, forms[type]);',
    'globalThis.registerEdgetidePredictor = (type) => registerOwnForm(RED, type);',
  ].join('\n');
  const builtins = './nodes/editor/node-builtins.ts';
  await build({
    stdin: { contents, resolveDir: 'nodes' },
    outfile: 'resources/forms.js',
    bundle: true,
    format: 'esm',
    minify: true,
    plugins: [zodInEnglish],
    loader: { '.css': 'text' },
    alias: { 'node:net': builtins, 'node:util': builtins },
  });
}
