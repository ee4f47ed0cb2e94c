import { Readable } from 'node:stream';
import { format } from 'node:util';

const STOP_EVENTS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'uncaughtException'];
let last = Promise.resolve();

/**
 * Runs the built command to its end in this process, which saves starting one. `env` is added to the environment, and
 * `input` is piped in. Commands take turns, since they share the console and the environment.
 */
export function runCommand(args, { env = {}, input = '' } = {}) {
  const result = last.then(() => runAlone(args.map(String), env, input));
  last = result.catch(() => undefined);
  return result;
}

async function runAlone(args, env, input) {
  const { edgetideProgram } = await import('../../dist/cli/main.js');
  const result = { code: 0, stdout: '', stderr: '' };
  const print = (stream) => (text) => {
    result[stream] += text;
  };
  const restores = [
    replace(console, 'log', (...values) => print('stdout')(`${format(...values)}\n`)),
    replace(console, 'error', (...values) => print('stderr')(`${format(...values)}\n`)),
    replace(process, 'stdin', Readable.from([Buffer.from(input)])),
    ...Object.entries(env).map(([name, value]) => setVariable(name, value)),
    ...STOP_EVENTS.map(keepListeners),
  ];
  const capture = (command) => {
    command.exitOverride().configureOutput({ writeOut: print('stdout'), writeErr: print('stderr') });
    command.commands.forEach(capture);
    return command;
  };
  try {
    await capture(edgetideProgram()).parseAsync(args, { from: 'user' });
  } catch (error) {
    // Commander has printed its own errors.
    if (error.name !== 'CommanderError') console.error(error.message);
    result.code = error.exitCode ?? 1;
  } finally {
    for (const restore of restores) restore();
  }
  return result;
}

// Each of these returns the function that undoes it.

function replace(object, name, value) {
  const before = Object.getOwnPropertyDescriptor(object, name);
  Object.defineProperty(object, name, { value, configurable: true });
  return () => Object.defineProperty(object, name, before);
}

function setVariable(name, value) {
  const before = process.env[name];
  process.env[name] = value;
  return () => (before === undefined ? delete process.env[name] : Object.assign(process.env, { [name]: before }));
}

function keepListeners(event) {
  const before = process.listeners(event);
  return () => {
    for (const listener of process.listeners(event)) if (!before.includes(listener)) process.off(event, listener);
  };
}
