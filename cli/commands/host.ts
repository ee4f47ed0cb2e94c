import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from '../../lib/client/client.ts';
import type { Status } from '../../lib/model/api-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { type LabelChanges, labelsText, parseLabelChanges } from '../../lib/model/host-labels.ts';
import { statefulOn, strandedText } from '../../lib/model/volume.ts';
import { CONTROL } from '../provision/layout.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup, wholeOption } from '../support/options.ts';
import { report } from '../support/output.ts';
import { confirmOrRefuse } from '../support/prompts.ts';
import { hostsText } from '../support/status-text.ts';

const POLL_MS = 250;

const STOP_STATEFUL_HELP = 'do not ask before stopping the stateful services whose data it has';

interface DrainOptions extends ClientOptions {
  undo?: boolean;
  yes?: boolean;
  wait: boolean;
  timeout?: number;
}

function hostGroup(...subcommands: Command[]): Command {
  return commandGroup('host', 'add, list, label, drain and remove hosts', subcommands);
}

/** `add` is passed in, so that the bundles of this file do without all that it loads. */
export function hostCommand(add: Command): Command {
  return hostGroup(add, listCommand(), labelCommand(), drainCommand(), moveCommand(), removeCommand());
}

/** The subcommands that need no schema, for their bundle. */
export function plainHostCommands(): Command {
  return hostGroup(listCommand(), drainCommand(), moveCommand(), removeCommand());
}

/** `host label` alone, for its bundle. */
export function hostLabelCommand(): Command {
  return hostGroup(labelCommand());
}

function listCommand(): Command {
  return clientCommand('ls', 'list the hosts').action(async (options: ClientOptions) => {
    const hosts = await clientOf(options).hosts();
    report(options, { hosts }, hostsText(hosts), ...hosts.map(({ name, problem }) => problem && `${name}: ${problem}`));
  });
}

function removeCommand(): Command {
  return clientCommand('rm', 'move a host’s instances to the others, and then forget it')
    .argument('<name>', 'the host’s name')
    .option('--force', 'forget it at once, as for one that is lost; whatever runs there keeps running')
    .option('--yes', STOP_STATEFUL_HELP)
    .action(removeHost);
}

async function removeHost(name: string, options: ClientOptions & { force?: boolean; yes?: boolean }): Promise<void> {
  const client = clientOf(options);
  const removal = await client.removeHost(name, options.force, await agreeToStopStateful(client, name, options));
  const fate = removal.leaving
    ? `${name} leaves once its instances have moved. If it is lost for good, use --force.`
    : `${name} is removed.`;
  const uninstall = `If its agent was installed over SSH, \`sudo ${CONTROL} uninstall\` on the host then removes it.`;
  report(options, removal, fate, uninstall);
}

/** Adds KEY=VALUE, or KEY- for a removal, to the changes so far. */
export function labelArgument(text: string, earlier: LabelChanges = {}): LabelChanges {
  const [, key, value] = /^([^_=][^=]*)=(.*)$/s.exec(text) ?? /^([^_=][^=]*)-$/.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('It must be KEY=VALUE, or KEY- to remove a label.');
  return { ...earlier, ...parseLabelChanges({ labels: { [key]: value ?? null } }) };
}

function labelCommand(): Command {
  return clientCommand('label', 'set or remove a host’s labels; instances that it no longer suits move away')
    .argument('<name>', 'the host’s name')
    .argument('<labels...>', 'KEY=VALUE to set one, KEY- to remove one', labelArgument)
    .action(async (name: string, changes: LabelChanges, options: ClientOptions) => {
      const answer = await clientOf(options).labelHost(name, changes);
      report(options, answer, `${name} has ${labelsText(answer.labels) || 'no labels'}.`);
    });
}

function moveCommand(): Command {
  return clientCommand('move', 'move a host to a site; its instances keep running, and count there')
    .argument('<name>', 'the host’s name')
    .argument('<site>', 'one from `edgetide site ls`')
    .action(async (name: string, site: string, options: ClientOptions) => {
      report(options, await clientOf(options).moveHost(name, site), `${name} is now in the site ${site}.`);
    });
}

function drainCommand(): Command {
  return clientCommand('drain', 'move a host’s instances to the others, and give it no new ones')
    .argument('<name>', 'the host’s name')
    .option('--undo', 'let it take instances again')
    .option('--yes', STOP_STATEFUL_HELP)
    .option('--no-wait', 'return at once')
    .option('--timeout <seconds>', 'fail if it is not empty by then', wholeOption(1, 86_400))
    .action(drain);
}

/** Asks before stateful services are stopped, and throws without consent. Returns whether the host has any. */
async function agreeToStopStateful(client: Client, host: string, options: { yes?: boolean }): Promise<boolean> {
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
    const { instances, text } = drainProgress(name, await client.status());
    if (text !== shown) report(options, { ...answer, instances, detail: text }, text);
    shown = text;
    if (instances === 0) return;
    if (performance.now() > deadline) {
      const remedy = `It goes on draining; \`edgetide host drain ${name} --undo\` stops that.`;
      throw new EdgetideError('unavailable', `${name} is not empty after ${options.timeout} s.`, remedy);
    }
  }
}

function drainProgress(name: string, { hosts, services }: Status): { instances: number; text: string } {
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
