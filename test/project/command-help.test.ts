import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { MANUAL } from '../../cli/help/index.ts';
import { commandsUnder, pathOf, topicsOf } from '../../cli/help/manual.ts';
import { VARIABLES } from '../../cli/help/surroundings.ts';
import { edgetideProgram } from '../../cli/main.ts';
import { commandFiles } from '../../deploy/scripts/reference/commands.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { parseCommandLine } from '../support/command-line.ts';

const commands = commandsUnder(edgetideProgram());
const node = (args, env = {}) =>
  execFileSync(process.execPath, args, { encoding: 'utf8', cwd: packagePath('.'), env: { ...process.env, ...env } });

test('every command, argument and flag has a text', () => {
  for (const command of commands) {
    assert.match(command.description(), /^.+$/, pathOf(command));
    for (const item of [...command.registeredArguments, ...command.options])
      assert.ok(item.description, `${pathOf(command)} ${item.name()}`);
  }
});

test('every detail and shared topic belongs to a command', () => {
  const paths = commands.map(pathOf);
  for (const path of Object.keys(MANUAL.details)) assert.ok(paths.includes(path), path);
  for (const topic of MANUAL.topics)
    assert.ok(commands.filter((command) => topicsOf(command, [topic]).length > 0).length > 1, topic.title);
});

test('every variable that the commands read has a text', () => {
  const files = readdirSync(packagePath('cli'), { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.ts'),
  );
  for (const file of files)
    for (const [name] of readFileSync(packagePath(`cli/${file}`), 'utf8').matchAll(/(?<=env\.|env\(')EDGETIDE_\w+/g))
      assert.ok(name in VARIABLES, `${name} in ${file}`);
});

test('--help prints the details and shared topics, wrapped to the terminal', () => {
  for (const [name, detail, topic] of [
    ['backtest', 'COST AT 1%', 'Reading a trace:'],
    ['agent', 'start-afresh', 'Runtimes:'],
  ]) {
    const help = node(['cli/bin.ts', name, '--help']);
    assert.ok(help.includes(detail) && help.includes(topic), help);
    assert.deepEqual(
      help.split('\n').filter((line) => line.length > 80),
      [],
    );
  }
});

test('the page of commands does not depend on the machine', async () => {
  const script = `
    import os from 'node:os';
    import { syncBuiltinESMExports } from 'node:module';
    Object.assign(os, { hostname: () => 'elsewhere', machine: () => 'aarch64', availableParallelism: () => 99 });
    syncBuiltinESMExports();
    const { commandFiles } = await import('./deploy/scripts/reference/commands.ts');
    console.log(JSON.stringify(await commandFiles()));`;
  const env = {
    HOME: '/other',
    XDG_DATA_HOME: '/data',
    EDGETIDE_DATA_DIR: '/own',
    DOCKER_HOST: 'unix:///d',
    TZ: 'Asia/Tokyo',
  };
  assert.deepEqual(JSON.parse(node(['--input-type=module', '-e', script], env)), await commandFiles());
});

test('a command line is parsed by the real definitions, without running', () => {
  const parse = (line) => parseCommandLine(line.split(' '));
  const { command, args, options } = parse('host drain edge1 --timeout 5');
  assert.deepEqual([command, args, options.timeout], ['host drain', ['edge1'], 5]);
  assert.equal(parse('dns forget two --json').options.json, true);
  assert.equal(parse('host add --help'), undefined);
  assert.throws(() => parse('host drian edge1'), /unknown command/);
  assert.throws(() => parse('status --wide'), /unknown option/);
  assert.throws(() => parse('host drain edge1 --timeout soon'), /is invalid/);
  assert.throws(() => parse('host label edge1 disk'), /KEY=VALUE/);
  assert.throws(() => parse('backtest demand.csv --capacity 5 --work 1'), /cannot be used with/);
  assert.throws(() => parse('apply'), /missing required argument/);
});
