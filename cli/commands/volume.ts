import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Client } from '../../lib/client/client.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { VolumeInfo } from '../../lib/model/volume.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup } from '../support/options.ts';
import { listing, report } from '../support/output.ts';
import { confirmOrRefuse } from '../support/prompts.ts';

const POLL_MS = 250;

export function volumeCommand(): Command {
  const list = clientCommand('ls', 'list what stateful services have written, and where').action(listVolumes);
  const move = clientCommand('move', 'stop a stateful service, copy its data to a host, and start it there')
    .argument('<service>', 'the service’s name')
    .argument('<host>', 'the host to move it to')
    .option('--no-copy', 'run on whatever that host has, which may be nothing')
    .action(moveService);
  const removes = 'delete the data that a service no longer uses: old copies, or all of a deleted one';
  const remove = clientCommand('rm', removes)
    .argument('<service>', 'the service’s name')
    .option('--yes', 'do not ask')
    .action(removeVolumes);
  return commandGroup('volume', 'list, move and delete the data of stateful services', [list, move, remove]);
}

function volumesText(volumes: readonly Pick<VolumeInfo, 'source' | 'host'>[]): string {
  return volumes.map(({ source, host }) => `${source} on ${host}`).join(', ');
}

async function listVolumes(options: ClientOptions): Promise<void> {
  const { volumes } = await clientOf(options).volumes();
  const rows = volumes.map(({ service, source, host, inUse }) => [service, source, host, inUse ? 'in use' : 'unused']);
  const none = 'No service has written a volume.';
  report(options, { volumes }, listing(['SERVICE', 'VOLUME', 'HOST', 'STATE'], rows, none));
}

async function moveService(service: string, host: string, options: ClientOptions & { copy: boolean }): Promise<void> {
  const client = clientOf(options);
  const begun = await client.moveService(service, { host, copy: options.copy });
  if (!options.json) console.log(`${service} is moving to ${host}. Ctrl-C only stops watching.`);
  for (;;) {
    const { stateful } = (await client.status()).services.find(({ name }) => name === service) ?? {};
    if (stateful?.movingTo !== undefined) await sleep(POLL_MS);
    else if (stateful?.hosts.join() === host && !stateful.moveFailure) break;
    else {
      const problem = stateful?.moveFailure ?? `The move to ${host} was cut short.`;
      throw new EdgetideError('unavailable', problem, `${service} stays with its data; see \`edgetide status\`.`);
    }
  }
  const unused = await unusedVolumes(client, service);
  const left = ` It no longer uses ${volumesText(unused)}, which \`edgetide volume rm ${service}\` deletes.`;
  report(options, begun, `${service} is now on ${host}.${unused.length > 0 ? left : ''}`);
}

async function removeVolumes(service: string, options: ClientOptions & { yes?: boolean }): Promise<void> {
  const client = clientOf(options);
  const unused = await unusedVolumes(client, service);
  if (unused.length > 0) await confirmOrRefuse(options, `This deletes ${volumesText(unused)} for good.`);
  const { deleted, forgotten } = await client.deleteVolumes(service);
  const lines = [
    deleted.length > 0 && `Deleted ${volumesText(deleted)}.`,
    forgotten.length > 0 && `Only forgot ${volumesText(forgotten)}. Whatever is left there, delete it on that host.`,
  ];
  report(options, { deleted, forgotten }, ...lines);
}

async function unusedVolumes(client: Client, service: string): Promise<VolumeInfo[]> {
  return (await client.volumes()).volumes.filter((each) => each.service === service && !each.inUse);
}
