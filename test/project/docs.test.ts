import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { parseScenario } from '../../evaluation/experiment/scenario/file.ts';
import { parseServiceFile } from '../../lib/model/service-file.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { parseCommandLine } from '../support/command-line.ts';

const read = (path) => readFileSync(packagePath(path), 'utf8');
const pages = globSync(['*.md', '{docs,test}/**/*.md'], { cwd: packagePath('.') }).map((path) => ({
  path,
  text: read(path),
}));
const written = pages.filter(({ path }) => !/^docs\/reference\/|^CHANGELOG/.test(path));

const BLOCK = /^ *```(\w*)\n(.*?)\n *```$/gms;
const blocksOf = (kind) =>
  pages.flatMap(({ path, text }) =>
    [...text.matchAll(BLOCK)].flatMap(([, language, body]) => (language === kind ? { path, body } : [])),
  );
const proseOf = (text) => text.replace(BLOCK, '');

/** Checks every item, and fails with all the faults at once. */
function checkEach(items, least, check) {
  assert.ok(items.length >= least, `Only ${items.length} were found.`);
  const faults = items.flatMap((item) => {
    try {
      check(item);
      return [];
    } catch (error) {
      return `${item.path}: ${error.message}`;
    }
  });
  assert.deepEqual(faults, []);
}

test('the manual stays short', () => {
  const words = written.flatMap(({ text }) => text.trim().split(/\s+/)).length;
  assert.ok(written.length <= 20, `${written.length} pages`);
  assert.ok(words < 30_000, `${words} words`);
});

test('every guide opens with an example', () => {
  const guides = written.filter(({ path }) => path.startsWith('docs/guides/'));
  checkEach(guides, 10, ({ text }) => assert.ok(text.slice(0, 1000).includes('```'), 'no example on its first screen'));
});

test('every service and scenario is valid', () => {
  const least = { name: 'web', port: 80, capacity: 20, builds: { main: { runtime: 'docker', image: 'web:1' } } };
  checkEach(blocksOf('yaml'), 15, ({ path, body }) => {
    const text = body.startsWith('# In the service file:') ? JSON.stringify({ ...least, ...parse(body) }) : body;
    if (/^kind:/m.test(text)) parseScenario(text, path);
    else parseServiceFile(text, path, () => '');
  });
});

/** The words of each `edgetide` command in a shell script, as the shell splits them. Nothing is run. */
function commandsIn(script) {
  const word = /(?:'[^']*'|"[^"]*"|[^\s'"|&;<>()])+|\d?[<>]+ *\S+|[|&;()\n]+/g;
  const tokens =
    script
      .replaceAll('\\\n', ' ')
      .replace(/(^|\s)#.*/g, '')
      .match(word) ?? [];
  const commands = [[]];
  for (const token of tokens.filter((each) => !/^\d?[<>]/.test(each))) {
    if (/^[|&;()\n]+$/.test(token)) commands.push([]);
    else commands.at(-1).push(token.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  }
  return commands.flatMap((words) => {
    const line = words.join('\0').replace(/^npm\0start(\0--)?/, 'edgetide\0demo');
    const [, own] = /(?:^|^(?:sudo|npx|ssh|npm\0run|\w+=).*\0)edgetide(?:\0--(?=\0))?\0(.*)/s.exec(line) ?? [];
    return own === undefined ? [] : [own.split('\0')];
  });
}

test('commands are found however a script gives them', () => {
  const script = `A=1 edgetide status --json | jq . # edgetide no
    npm ci && npm start -- --load 'a b.csv' \\\n --batches 2 > out
    sudo -u edgetide edgetide backup "x y"; npm run -s edgetide -- swap web green; systemctl restart edgetide now`;
  assert.deepEqual(commandsIn(script), [
    ['status', '--json'],
    ['demo', '--load', 'a b.csv', '--batches', '2'],
    ['backup', 'x y'],
    ['swap', 'web', 'green'],
  ]);
});

test('every shell example is valid, and its commands parse', () => {
  const scripts = blocksOf('sh');
  checkEach(scripts, 30, ({ body }) => execFileSync('bash', ['-n'], { input: body }));
  const commands = scripts.flatMap(({ path, body }) => commandsIn(body).map((words) => ({ path, words })));
  checkEach(commands, 80, ({ words }) => parseCommandLine(words));
});

test('every command that a sentence names exists, with its flags', () => {
  const mentions = pages.flatMap(({ path, text }) =>
    [...proseOf(text).matchAll(/`(edgetide [^`]+)`/g)].flatMap(([, line]) =>
      commandsIn(line.replaceAll('\n', ' ')).map((words) => ({ path, words })),
    ),
  );
  checkEach(mentions, 50, ({ words }) => {
    try {
      parseCommandLine(words);
    } catch (error) {
      // A sentence may leave arguments out, or put a placeholder such as COUNT in their place.
      const { code, message } = error.cause;
      const isShortened = /^commander\.(missing|optionMissing|help$)/.test(code);
      if (!isShortened && !/'[A-Z][A-Z_]+'/.test(message)) throw error;
    }
  });
});

test('every npm script that the docs name exists', () => {
  const { scripts } = JSON.parse(read('package.json'));
  const named = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/npm run (?:-s )?([\w:]+)/g)].map(([, name]) => ({ path, name })),
  );
  checkEach(named, 10, ({ name }) => assert.ok(scripts[name], name));
});

/** As GitHub makes them, where a repeated heading gets a number. */
function anchorsOf(text) {
  const slugs = [...proseOf(text).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, at) => {
    const earlier = slugs.slice(0, at).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

test('every link leads to a file, and to its heading', () => {
  const links = pages.flatMap(({ path, text }) =>
    [...proseOf(text).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, to, anchor]) => ({ path, to, anchor })),
  );
  checkEach(links, 100, ({ path, to, anchor }) => {
    const target = to ? join(dirname(path), to) : path;
    assert.ok(existsSync(packagePath(target)), `${to} does not exist`);
    if (anchor) assert.ok(anchorsOf(read(target)).includes(anchor), `${target} has no heading ${anchor}`);
  });
});

test('every path of the source that the docs name exists', () => {
  const path = /`((?:agent|cli|dashboards|deploy|dns-lb|evaluation|fleet|lib|nodes|repository|test)\/[\w./-]*)`/g;
  // A placeholder, and a resource of Kubernetes.
  const notOurs = /NAME|^nodes\/metrics$/;
  const named = pages.flatMap((page) => [...page.text.matchAll(path)].map(([, name]) => ({ ...page, name })));
  checkEach(named, 30, ({ name }) => assert.ok(notOurs.test(name) || existsSync(packagePath(name)), name));
});

test('every page that a message, a comment or a node’s help names exists', () => {
  const sources = ['{agent,cli,dashboards,deploy,dns-lb,evaluation,fleet,flows,lib,nodes,own-predictors,test}/**/*.*'];
  const named = globSync(sources, { cwd: packagePath('.'), withFileTypes: true })
    .flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []))
    .flatMap((path) =>
      [...readFileSync(path, 'utf8').matchAll(/docs\/[\w/-]+\.md/g)].map(([name]) => ({ path, name })),
    );
  checkEach(named, 30, ({ name }) => assert.ok(existsSync(packagePath(name)), name));
});
