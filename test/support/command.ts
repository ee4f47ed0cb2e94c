import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { until } from './until.ts';

export const BIN = join(import.meta.dirname, '../../dist/cli/bin.js');

/** Runs the built command to its end. */
export function edgetide(args, options = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, [BIN, ...args.map(String)], { timeout: 60_000, ...options }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

/** Follows a process that prints JSON lines. */
export function follow(child) {
  const lines = [];
  let output = '';
  const exited = once(child, 'close');
  child.stderr.on('data', (chunk) => {
    output += chunk;
  });
  createInterface({ input: child.stdout }).on('line', (line) => {
    if (line.startsWith('{')) lines.push(JSON.parse(line));
    else if (/\[error\]/.test(line)) output += `${line}\n`;
  });
  return {
    child,
    lines,
    errors: () => output,
    line: (what, matches = () => true, limitMs = undefined) =>
      until(
        what,
        () => {
          const found = lines.find(matches);
          if (!found && child.exitCode !== null) throw new Error(`It exited before ${what}: ${output}`);
          return found;
        },
        limitMs,
      ),
    async stop(signal = 'SIGINT') {
      child.kill(signal);
      return (await exited)[0];
    },
  };
}

/** Starts a long-running command with --json, and waits for its first line. */
export async function launch(t, args, options = {}) {
  const running = follow(spawn(process.execPath, [BIN, ...args.map(String), '--json'], options));
  t.after(() => running.stop());
  return { ...running, started: await running.line(`${args[0]} has started`) };
}
