import { isIPv6 } from 'node:net';
import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { nameFromHostname } from '../../lib/model/host.ts';
import { isForClients } from './address.ts';
import { CURRENT_RELEASE } from './layout.ts';
import type { Step } from './operator.ts';

const VERSION = 1;
const settingsSchema = z.object({
  version: z.literal(VERSION),
  /** Joined by HTTPS, not through a tunnel. */
  direct: z.boolean(),
  /** The agent's, as typed: `{"--max-instances": "20"}`. A flag that takes no value has `true`. */
  flags: z.record(z.string(), z.union([z.string(), z.literal(true)])),
  /** Nobody chose --advertise: it is the address that SSH reached at the time. */
  advertiseIsDefault: z.boolean().optional(),
});
/** What a release keeps on the host, for the next `host add` to start from. */
export type Settings = z.output<typeof settingsSchema>;
export type Flags = Settings['flags'];

export function parseSettings(text: string): Settings {
  const path = `${CURRENT_RELEASE}/settings.json`;
  let json: { version?: unknown } | undefined;
  try {
    json = JSON.parse(text);
  } catch {
    // Refused below.
  }
  if (typeof json?.version === 'number' && json.version > VERSION) {
    const problem = `The host’s ${path} has format ${json.version}, and this Edgetide reads up to ${VERSION}.`;
    throw new EdgetideError('conflict', problem, 'Upgrade Edgetide here.');
  }
  const { data } = settingsSchema.safeParse(json);
  if (data) return data;
  throw new EdgetideError('invalid', `The host’s ${path} is damaged.`, 'Delete it, and give all the flags again.');
}

/** What is given now, over what was given before, over the defaults. `reachedAt` is the host's IP address, if known. */
export function nextSettings(
  earlier: Settings | undefined,
  given: { flags: Flags; direct?: boolean },
  { reachedAt, hostname }: { reachedAt: string | undefined; hostname: string },
): Settings {
  const direct = given.direct ?? earlier?.direct ?? false;
  // The name is written down, since a machine's own can change at a reboot.
  const flags: Flags = { '--name': nameFromHostname(hostname), ...earlier?.flags, ...given.flags };
  if (given.flags['--no-allow-shaping'])
    for (const flag of ['--allow-shaping', '--no-allow-shaping']) delete flags[flag];
  if (given.flags['--advertise']) flags['--network'] = given.flags['--network'] ?? 'forwarded';
  flags['--network'] ??= flags['--subnet'] ? 'routed' : 'forwarded';
  const advertiseIsDefault =
    !given.flags['--advertise'] && (!flags['--advertise'] || earlier?.advertiseIsDefault === true);
  // An earlier version guessed loopback for a host that it reached through a tunnel.
  if (advertiseIsDefault && !isForClients(String(flags['--advertise']))) delete flags['--advertise'];
  if (flags['--network'] === 'forwarded') flags['--advertise'] ??= reachedAt ?? refuseToGuess();
  else if (!given.flags['--advertise']) delete flags['--advertise'];

  if (direct) {
    // Behind NAT, the address that it is reached at is none of its own.
    flags['--address'] ??= isIPv6(reachedAt ?? '') ? '::' : '0.0.0.0';
  } else if (given.flags['--address']) {
    const problem = 'Behind a tunnel the agent listens on loopback, so --address has no use.';
    throw new EdgetideError(
      'invalid',
      problem,
      'Leave it out, or add --direct. For clients’ address, use --advertise.',
    );
  } else {
    delete flags['--address'];
  }
  return { version: VERSION, direct, flags, advertiseIsDefault };
}

function refuseToGuess(): never {
  const problem = 'SSH reached the host at an address that no other machine can use, and it has no default route.';
  const remedy =
    'Give the address at which clients reach it with --advertise. If all run on that host, it is 127.0.0.1.';
  throw new EdgetideError('invalid', problem, remedy);
}

/** The host may have a new address, or we may have come by another way. Only the operator knows which. */
export function movedWarning({ flags, advertiseIsDefault }: Settings, reachedAt: string | undefined): Step | undefined {
  const advertised = flags['--advertise'];
  if (!advertiseIsDefault || !advertised || !reachedAt || advertised === reachedAt) return undefined;
  const detail = `DNS still gives ${advertised}, where the host was first reached, but SSH has now reached ${reachedAt}.`;
  const remedy = 'Run this again with --advertise and the one that clients can reach.';
  return { step: 'settings', status: 'warn', detail, remedy };
}

/** With `=`, so that no value can be taken for a flag. */
export function argumentsOf(flags: Flags): string[] {
  return Object.entries(flags).map(([flag, value]) => (value === true ? flag : `${flag}=${value}`));
}
