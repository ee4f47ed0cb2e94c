import type { Command } from 'commander';
import { followRollout } from '../../lib/client/follow-rollout.ts';
import type { ServiceStatus } from '../../lib/model/api-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { rolloutText } from '../../lib/model/status-text.ts';
import type { ClientOptions } from '../support/options.ts';
import { clientCommand, clientOf } from '../support/options.ts';
import { printable, report } from '../support/output.ts';

export function serviceCommands(): Command[] {
  const swap = clientCommand('swap', 'move a running service to another of its builds, in steps')
    .argument('<service>', 'the service’s name')
    .argument('<build>', 'the build to move to')
    .option('--no-wait', 'return once it has begun')
    .action(runSwap);
  const remove = clientCommand('delete', 'remove a service; its instances drain and stop')
    .argument('<service>', 'the service’s name')
    .action(async (name: string, options: ClientOptions) => {
      const client = clientOf(options);
      const deleted = await client.deleteService(name);
      const hasData = (await client.volumes()).volumes.some(({ service }) => service === name);
      const data = hasData ? ` Its data stays until you run \`edgetide volume rm ${name}\`.` : '';
      report(options, deleted, `${name} is deleted. Its instances are draining.${data}`);
    });
  return [swap, remove];
}

async function runSwap(service: string, build: string, options: ClientOptions & { wait: boolean }): Promise<void> {
  const client = clientOf(options);
  const swapped = await client.swap(service, build);
  if (!swapped.rollout) return report(options, swapped, `${service} already runs ${build}.`);
  const show = options.json ? undefined : swapProgressPrinter();
  const rollout = options.wait ? await followRollout(client, service, swapped.rollout, show) : swapped.rollout;
  const hasFailed = rollout.state === 'rolled-back';
  if (options.json || !hasFailed) report(options, { ...swapped, rollout }, rolloutText(rollout));
  if (!hasFailed) return;
  const remedy = `\n${service} still runs ${rollout.from}. Mend ${build}, and apply or swap again.`;
  throw new EdgetideError('unavailable', printable(rolloutText(rollout)), remedy);
}

function swapProgressText({ rollout, instances, problem }: ServiceStatus): string {
  const count = (outgoing: boolean, state: string): number =>
    instances.filter((instance) => instance.outgoing === outgoing && instance.state === state).length;
  const starting = count(false, 'starting');
  const counts = `${count(false, 'ready')} new and ${count(true, 'ready')} old ready`;
  const share = `${Math.round(100 * (rollout?.share ?? 0))}%`.padStart(4);
  const line = `${share} on ${rollout?.to}: ${counts}${starting > 0 ? `, ${starting} starting` : ''}.`;
  const slow = instances.find(({ state, reason }) => state === 'starting' && reason);
  return [line, problem ?? (slow && `Waiting for ${slow.id}: ${slow.reason}`)].filter(Boolean).join(' ');
}

/** Returns a function that prints the progress of a swap whenever it has changed. */
function swapProgressPrinter(): (status: ServiceStatus | undefined) => void {
  let last = '';
  return (status) => {
    const line = status ? swapProgressText(status) : 'Waiting for the orchestrator to answer again.';
    if (line !== last) console.log(printable(line));
    last = line;
  };
}
