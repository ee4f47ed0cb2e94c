import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { z } from 'zod';
import { codeOf } from '../../../lib/model/errors.ts';
import { quote } from '../../../lib/model/validate.ts';
import { expand } from '../../../lib/support/expand.ts';

const KEPT_CHARACTERS = 16_384;

const reportSchema = z.object({ delivered: z.number().nonnegative(), latency: z.number().nonnegative().optional() });
export type LoadReport = z.output<typeof reportSchema>;

function reportIn(output: string): LoadReport {
  const last = output.trim().split('\n').at(-1) ?? '';
  try {
    return reportSchema.parse(JSON.parse(last));
  } catch {
    throw new Error(
      `The load command must end with a line such as {"delivered": 95, "latency": 2}, not ${quote(last)}.`,
    );
  }
}

/** Runs one step of a load command, with no shell. It and all that it starts end with `signal`, or at the limit. */
export async function runLoadCommand(
  command: string[],
  variables: Record<string, string>,
  limitSeconds: number,
  signal: AbortSignal,
): Promise<LoadReport> {
  const [program = '', ...words] = command.map((word) => expand(word, variables));
  const child = spawn(program, words, {
    env: { ...process.env, ...variables },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  const said = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      said[name] = (said[name] + text).slice(-KEPT_CHARACTERS);
    });
  }
  const limit = AbortSignal.timeout(limitSeconds * 1000);
  try {
    const [code, killer] = await once(child, 'close', { signal: AbortSignal.any([signal, limit]) });
    if (code === 0) return reportIn(said.stdout);
    throw new Error(`The load command ended with ${killer ?? `code ${code}`}: ${said.stderr.trim().slice(-500)}`);
  } catch (error) {
    if (limit.aborted) throw new Error(`The load command was still running after ${limitSeconds} s.`);
    throw codeOf(error) === 'ENOENT' ? new Error(`There is no program ${quote(program)} to send the load.`) : error;
  } finally {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // Its whole group has already ended.
    }
  }
}
