import { isIPv6 } from 'node:net';
import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { nameFromHostname } from '../../lib/model/host.ts';
import { parseVersioned } from '../support/private-file.ts';
import { CURRENT_RELEASE } from './layout.ts';
import type { Step } from './operator.ts';
import { isReachableByClients } from './survey.ts';

const VERSION = 1;
const settingsSchema = z.object({
  version: z.literal(VERSION),
  /** True if the orchestrator reaches the agent by HTTPS, and not through a tunnel. */
  direct: z.boolean(),
  /** The agent's flags as typed: `{"--max-instances": "20"}`. A flag that takes no value has `true`. */
  flags: z.record(z.string(), z.union([z.string(), z.literal(true)])),
  /** True if --advertise was not given, and is the address that SSH reached at the time. */
  advertiseIsDefault: z.boolean().optional(),
});
/** What a release keeps on the host, for the next `host add` to start from. */
export type InstallSettings = z.output<typeof settingsSchema>;
export type AgentArguments = InstallSettings['flags'];

export function parseSettings(text: string): InstallSettings {
  const format = { version: VERSION, schema: settingsSchema, repair: 'Delete it, and give all the flags again.' };
  const place = `The host’s ${CURRENT_RELEASE}/settings.json`;
  return parseVersioned(text, { ...format, upgrade: 'Upgrade Edgetide here.' }, place);
}

/**
 * Lays the flags given now over the earlier ones, and those over the defaults. `reachedAt` is the host's IP address.
 */
export function nextSettings(
  earlier: InstallSettings | undefined,
  given: { flags: AgentArguments; direct?: boolean },
  { reachedAt, hostname }: { reachedAt: string | undefined; hostname: string },
): InstallSettings {
  const direct = given.direct ?? earlier?.direct ?? false;
  // The name is stored, since a machine's host name can change at a reboot.
  const flags: AgentArguments = { '--name': nameFromHostname(hostname), ...earlier?.flags, ...given.flags };
  if (given.flags['--no-allow-shaping'])
    for (const flag of ['--allow-shaping', '--no-allow-shaping']) delete flags[flag];
  if (given.flags['--advertise']) flags['--network'] = given.flags['--network'] ?? 'forwarded';
  flags['--network'] ??= flags['--subnet'] ? 'routed' : 'forwarded';
  const advertiseIsDefault =
    !given.flags['--advertise'] && (!flags['--advertise'] || earlier?.advertiseIsDefault === true);
  // An earlier version guessed loopback for a host that it reached through a tunnel.
  if (advertiseIsDefault && !isReachableByClients(String(flags['--advertise']))) delete flags['--advertise'];
  if (flags['--network'] === 'forwarded') flags['--advertise'] ??= reachedAt ?? throwAdvertiseNeeded();
  else if (!given.flags['--advertise']) delete flags['--advertise'];

  if (direct) {
    // It listens on all addresses, since behind NAT the one that it is reached at is not its own.
    flags['--address'] ??= isIPv6(reachedAt ?? '') ? '::' : '0.0.0.0';
  } else if (given.flags['--address']) {
    const problem = 'Behind a tunnel the agent listens on loopback, so --address has no use.';
    const remedy = 'Leave it out, or add --direct. For clients’ address, use --advertise.';
    throw new EdgetideError('invalid', problem, remedy);
  } else {
    delete flags['--address'];
  }
  return { version: VERSION, direct, flags, advertiseIsDefault };
}

function throwAdvertiseNeeded(): never {
  const problem = 'SSH reached the host at an address that no other machine can use, and it has no default route.';
  const remedy =
    'Give the address at which clients reach it with --advertise. If all run on that host, it is 127.0.0.1.';
  throw new EdgetideError('invalid', problem, remedy);
}

/** Warns if SSH reached another address than DNS gives. Only the operator knows whether the host has moved. */
export function movedWarning(settings: InstallSettings, reachedAt: string | undefined): Step | undefined {
  const { flags, advertiseIsDefault } = settings;
  const advertised = flags['--advertise'];
  if (!advertiseIsDefault || !advertised || !reachedAt || advertised === reachedAt) return undefined;
  const detail = `DNS still gives ${advertised}, where the host was first reached, but SSH has now reached ${reachedAt}.`;
  const remedy = 'Run this again with --advertise and the one that clients can reach.';
  return { step: 'settings', status: 'warn', detail, remedy };
}

/** Returns the flags as arguments, joined to their values by `=` so that no value can be taken for a flag. */
export function argumentsOf(flags: AgentArguments): string[] {
  return Object.entries(flags).map(([flag, value]) => (value === true ? flag : `${flag}=${value}`));
}
