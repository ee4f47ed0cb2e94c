import { isUtf8 } from 'node:buffer';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { followRollout } from '../../lib/client/follow-rollout.ts';
import type { ServiceStatus } from '../../lib/model/api-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { checkServiceSize, LARGEST_SERVICE_BYTES } from '../../lib/model/service.ts';
import { rolloutText } from '../../lib/model/status-text.ts';
import { readFileUpTo } from '../../lib/support/read-input.ts';
import type { ClientOptions } from '../support/options.ts';
import { clientCommand, clientOf, decodeUserFile } from '../support/options.ts';
import { indented, printable, report, warn } from '../support/output.ts';
import { statefulLines } from '../support/status-text.ts';

export function serviceCommands(): Command[] {
  const apply = clientCommand('apply', 'add a service, or change one')
    .argument('<file>', 'the service, in YAML or JSON')
    .action(runApply);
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
  return [apply, swap, remove];
}

async function runApply(file: string, options: ClientOptions): Promise<void> {
  const { parseServiceFile } = await import('../../lib/model/service-file.ts');
  const text = decodeUserFile(readServiceBytes(file), file);
  const parsed = parseServiceFile(text, file, (from) => readIncluded(resolve(dirname(file), from)));
  checkServiceSize(Buffer.byteLength(JSON.stringify(parsed)), `${file}, with its files,`);
  const applied = await clientOf(options).apply(parsed);
  const { service, revision, changed, warnings, images = {}, stateful } = applied;
  const summary = `${service.name} ${changed ? 'is now' : 'is unchanged,'} at revision ${revision}.`;
  const pins = Object.entries(images).map(([build, { reference }]) => `  ${build}: ${reference}`);
  report(options, applied, summary, ...pins, ...indented(statefulLines(stateful)));
  warnings.forEach(warn);
}

function readServiceBytes(path: string): Buffer {
  const bytes = readFileUpTo(path, LARGEST_SERVICE_BYTES);
  checkServiceSize(bytes.length, path);
  return bytes;
}

/** Returns a file that the service names in `from`, with its line ends unchanged. */
function readIncluded(path: string): string {
  const bytes = readServiceBytes(path);
  if (isUtf8(bytes)) return bytes.toString();
  throw new EdgetideError('invalid', `${path} is not text in UTF-8.`, 'Store it with `edgetide secret set --file`.');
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
