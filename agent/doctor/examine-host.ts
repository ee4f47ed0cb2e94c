import { listenOnBoth } from '../../dns-lb/listeners.ts';
import { codeOf } from '../../lib/model/errors.ts';
import type { RegistryAccess } from '../../lib/model/image.ts';
import { type Runtime, runtimeOf } from '../../lib/model/runtimes.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { Registry } from '../../repository/registry.ts';
import { type DriverSettings, loadDriver, wantedRuntimes } from '../drivers/detect.ts';
import { advertisedAddress, checkHaproxy, isForwarded, type NetworkSettings } from '../network/settings.ts';
import {
  DNS_PORT,
  firewallRemedy,
  OWN_PORT,
  PORT_REMEDY,
  readRuleset,
  SHUT_OUT,
  shutsOut,
} from '../resolver/firewall.ts';
import { readIfPresent } from '../system/procfs.ts';
import { checkProgram } from '../system/program.ts';
import { examine, type Finding, miss } from './finding.ts';

/** The gateway may not exist yet. Binding this address shows as well whether the port is forbidden or taken. */
const SPARE_ADDRESS = '127.0.53.53';

type Settings = DriverSettings & NetworkSettings & { subnet?: string; domainSubnet?: string };

/** Looks at the host as an agent with these settings would, and changes nothing. */
export async function examineHost(settings: Settings): Promise<{ usable: Runtime[]; findings: Finding[] }> {
  const findings: Finding[] = [];
  const usable: Runtime[] = [];
  const wanted = wantedRuntimes(settings);
  for (const [runtime, isNamed] of wanted) {
    const { required, recommended = {} } = await (await loadDriver(runtime)).checks(settings, runtime);
    const run = (checks: typeof required, ifMissed: 'warn' | 'fail'): Promise<Finding[]> =>
      Promise.all(Object.entries(checks).map(([name, check]) => examine(`${runtime} ${name}`, ifMissed, check)));
    const found = await run(required, isNamed ? 'fail' : 'warn');
    const isUsable = found.every(({ status }) => status === 'ok');
    if (isUsable) usable.push(runtime);
    findings.push(...found, ...(isUsable || isNamed ? await run(recommended, 'warn') : []));
  }

  const add = async (...check: Parameters<typeof examine>): Promise<number> => findings.push(await examine(...check));
  const descriptors = usable.map(runtimeOf);
  if (isForwarded(settings)) {
    await add('address', 'fail', async () => `DNS gives ${await advertisedAddress(settings)}`);
    await add('haproxy', 'fail', checkHaproxy);
  } else if ([...wanted.keys()].every((name) => runtimeOf(name).network !== 'cluster')) {
    // A cluster's clients go straight to its nodes, and need neither of these.
    await add('forwarding', 'warn', checkForwarding);
    if (descriptors.some(({ artifact }) => artifact === 'unikernel')) {
      await add('connections', 'warn', () => checkProgram('nft', 'counting the connections of domains'));
    }
  }
  if (descriptors.some(({ network }) => (network === 'cluster' ? settings.podResolver : network === 'bridge'))) {
    await add('resolver', 'warn', () => checkResolver(settings.subnet ?? settings.domainSubnet));
  }
  await add('ping', 'warn', () => checkProgram('ping', '`health: ping`'));
  return { usable, findings };
}

function checkForwarding(): string {
  if (readIfPresent('/proc/sys/net/ipv4/ip_forward').trim() === '1') return 'on';
  const remedy = 'Run `sysctl -w net.ipv4.ip_forward=1`, and keep that in /etc/sysctl.d.';
  return miss('This host forwards no packets, so other machines cannot be routed to its instances.', remedy);
}

async function checkResolver(subnet = 'SUBNET'): Promise<string> {
  const loss = 'Instances cannot call services by name.';
  const ruleset = await readRuleset();
  if (ruleset !== undefined) {
    if (shutsOut(ruleset)) miss(`${loss} ${SHUT_OUT}`, firewallRemedy(subnet));
    return `instances’ lookups are led to port ${OWN_PORT} of their gateway`;
  }
  const listener = await listenOnBoth(SPARE_ADDRESS, DNS_PORT, () => () => undefined).catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program holds it' : 'this user may not';
    return miss(`${loss} The agent cannot listen on port ${DNS_PORT}, since ${cause}.`, PORT_REMEDY);
  });
  await listener.close();
  return `instances ask at port ${DNS_PORT} of their gateway`;
}

export async function examineRegistries(
  names: string[],
  accessTo: (name: string) => RegistryAccess,
): Promise<Finding[]> {
  if (names.length === 0)
    return [await examine('registry', 'warn', () => miss('None was checked.', 'Name one with --registry.'))];
  const check = async (name: string): Promise<string> => {
    const access = accessTo(name);
    await new Registry(name, access).check();
    return `${name} answers${access.username ? `, and lets ${access.username} in` : ''}`;
  };
  return Promise.all(names.map((name) => examine('registry', 'fail', () => check(parseRegistryName(name)))));
}
