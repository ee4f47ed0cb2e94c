import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Client } from '../../lib/client/client.ts';
import type { Status } from '../../lib/model/api-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { wholeNumber } from '../../lib/model/fields.ts';
import { statefulOn, strandedText } from '../../lib/model/volume.ts';
import { type ClientOptions, clientCommand, clientOf, numberOption } from '../support/options.ts';
import { report } from '../support/output.ts';
import { confirmOrRefuse } from './terminal.ts';

const POLL_MS = 250;

export const STOP_STATEFUL_HELP = 'do not ask before stopping the stateful services whose data it has';

interface DrainOptions extends ClientOptions {
  undo?: boolean;
  yes?: boolean;
  wait: boolean;
  timeout?: number;
}

export function drainCommand(): Command {
  return clientCommand('drain', 'move a host’s instances to the others, and give it no new ones')
    .argument('<name>')
    .option('--undo', 'let it take instances again')
    .option('--yes', STOP_STATEFUL_HELP)
    .option('--no-wait', 'return at once')
    .option('--timeout <seconds>', 'fail if it is not empty by then', numberOption(wholeNumber(1, 86_400)))
    .action(drain);
}

/** Resolves to whether the host has stateful services, which its owner has then agreed to stop. */
export async function agreeToStopStateful(client: Client, host: string, options: { yes?: boolean }): Promise<boolean> {
  const names = statefulOn(host, (await client.status()).services);
  if (names.length > 0) await confirmOrRefuse(options, strandedText(host, names));
  return names.length > 0;
}

async function drain(name: string, options: DrainOptions): Promise<void> {
  const client = clientOf(options);
  const stopStateful = !options.undo && (await agreeToStopStateful(client, name, options));
  const answer = await client.drainHost(name, !options.undo, stopStateful);
  if (options.undo) return report(options, answer, `${name} takes instances again.`);
  if (!options.wait) return report(options, answer, `${name} is draining. Follow it with \`edgetide host ls\`.`);

  const deadline = performance.now() + (options.timeout ?? Number.POSITIVE_INFINITY) * 1000;
  for (let shown = ''; ; await sleep(POLL_MS)) {
    const { instances, text } = progressOf(name, await client.status());
    if (text !== shown) report(options, { ...answer, instances, detail: text }, text);
    shown = text;
    if (instances === 0) return;
    if (performance.now() > deadline) {
      const remedy = `It goes on draining; \`edgetide host drain ${name} --undo\` stops that.`;
      throw new EdgetideError('unavailable', `${name} is not empty after ${options.timeout} s.`, remedy);
    }
  }
}

function progressOf(name: string, { hosts, services }: Status): { instances: number; text: string } {
  const host = hosts.find((each) => each.name === name);
  if (!host?.draining) {
    const problem = `Someone has ${host ? 'undone the drain of' : 'removed'} ${name}.`;
    throw new EdgetideError('conflict', problem, 'See `edgetide host ls`.');
  }
  const { instances, state } = host;
  if (instances === 0) return { instances, text: `${name} is drained. To use it again, add --undo.` };
  const serving = services.filter((service) => service.instances.some((each) => each.host === name && each.outgoing));
  const reasons = serving.map((service) => `${service.name}: ${service.problem ?? 'replacements are starting.'}`);
  if (state === 'unreachable') reasons.push('It is unreachable, so they cannot be stopped.');
  const why = reasons.join(' ') || 'Their clients are finishing.';
  return { instances, text: `${name} has ${instances} left. ${why}` };
}
