import { createInterface } from 'node:readline';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Operator } from '../provision/operator.ts';
import { askUnseen } from '../support/ask-secret.ts';
import { report } from '../support/output.ts';

/** Steps go to standard output, and questions to standard error. */
export function terminalOperator(options: { json?: boolean }): Operator {
  return {
    tell(step): void {
      const line = `${step.status.padEnd(5)} ${step.step.padEnd(14)} ${step.detail}`;
      report(options, step, step.remedy ? `${line}\n${' '.repeat(21)}→ ${step.remedy}` : line);
    },
    confirm: async (question) => (process.stdin.isTTY ? /^y(es)?$/i.test(await ask(`${question} [y/N] `)) : undefined),
    askSecret: async (prompt) => (process.stdin.isTTY ? askUnseen(prompt) : undefined),
  };
}

/** Goes on only with --yes, or if someone at the terminal agrees to the `consequence`. */
export async function confirmOrRefuse(options: { yes?: boolean }, consequence: string): Promise<void> {
  if (options.yes) return;
  const agrees = await terminalOperator({}).confirm(`${consequence} Go on?`);
  if (agrees === false) throw new EdgetideError('conflict', 'Nothing was changed.', 'Run it again when you are ready.');
  if (!agrees) throw new EdgetideError('conflict', consequence, 'Nothing was changed. To go on, add --yes.');
}

async function ask(prompt: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) =>
    terminal.on('close', () => resolve('')).question(prompt, resolve),
  );
  terminal.close();
  return answer.trim();
}
