import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { codeOf } from '../../lib/model/errors.ts';
import type { Hypervisor, RegistryAccess } from '../../lib/model/image.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { Registry } from '../../repository/registry.ts';
import { type DriverSettings, runtimesIn } from '../drivers/detect.ts';
import { connectToEngine } from '../drivers/docker/engine.ts';
import { checkNetworks } from '../drivers/docker/network.ts';
import { checkClusterFlags } from '../drivers/kubernetes/settings.ts';
import { findBridge } from '../drivers/libvirt/bridge.ts';
import { checkImageDir } from '../drivers/libvirt/domain-folders.ts';
import { connectToLibvirt } from '../drivers/libvirt/virsh.ts';
import { XEN_CONSOLE_DIR } from '../drivers/libvirt/xen.ts';
import { detectProcesses } from '../drivers/process/index.ts';
import { advertisedAddress, checkHaproxy, type NetworkSettings } from '../network/settings.ts';
import {
  DNS_PORT,
  firewallRemedy,
  OWN_PORT,
  PORT_REMEDY,
  readRuleset,
  SHUT_OUT,
  shutsOut,
} from '../resolver/firewall.ts';
import { openDoor } from '../resolver/gateway.ts';
import { processIds, readIfPresent } from '../system/procfs.ts';
import { PLAIN_ENV } from '../system/program.ts';
import { examine, type Finding, miss } from './finding.ts';

export function checkXenHypervisor(): string {
  if (readIfPresent('/sys/hypervisor/type').trim() !== 'xen') {
    miss('This machine was not booted under Xen.', 'Install xen-system, and reboot into its entry in GRUB.');
  }
  if (!readIfPresent('/proc/xen/capabilities').includes('control_d')) {
    miss('This machine is a Xen guest, not dom0.', 'Run the agent in dom0, with xenfs mounted on /proc/xen.');
  }
  const version = ['major', 'minor'].map((part) => readIfPresent(`/sys/hypervisor/version/${part}`).trim());
  return `dom0 of Xen ${version.join('.')}`;
}

export function checkXenConsole(): string {
  const commands = processIds().map((pid) => readIfPresent(`/proc/${pid}/cmdline`));
  const daemon = commands.find((command) => /^[^\0]*xenconsoled\0/.test(command)) ?? '';
  const folder = /--log-dir[=\0]([^\0]*?)\/?\0/.exec(daemon)?.[1] ?? XEN_CONSOLE_DIR;
  if (/--log[=\0](guest|all)\0/.test(daemon) && folder === XEN_CONSOLE_DIR) return `logged in ${XEN_CONSOLE_DIR}`;
  const remedy = `Start xenconsoled with --log=guest --log-dir=${XEN_CONSOLE_DIR}; on Debian, in /etc/default/xen.`;
  return miss('Guests’ consoles are not logged, so a crash will show no output.', remedy);
}

export function checkKvm(): string {
  if (existsSync('/dev/kvm')) return '/dev/kvm is there';
  const remedy = 'Turn on virtualization in the firmware, and load kvm_intel or kvm_amd.';
  return miss('There is no /dev/kvm, so QEMU would emulate guests, many times more slowly.', remedy);
}

export function checkProgram(name: string, debianPackage: string, neededFor: string): string {
  const path = (PLAIN_ENV.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((file) => existsSync(file));
  return (
    path ?? miss(`${name} is missing, which ${neededFor} needs.`, `Install it; on Debian it is in ${debianPackage}.`)
  );
}

export function checkForwarding(): string {
  if (readIfPresent('/proc/sys/net/ipv4/ip_forward').trim() === '1') return 'on';
  const remedy = 'Run `sysctl -w net.ipv4.ip_forward=1`, and keep that in /etc/sysctl.d.';
  return miss('This host forwards no packets, so other machines cannot be routed to its instances.', remedy);
}

const LOSS = 'Instances cannot call services by name.';
/** The gateway may not exist yet. This shows as well whether the port is forbidden, or held on every address. */
const SPARE_ADDRESS = '127.0.53.53';

/** For a host with containers or domains. */
export async function checkResolver(subnet: string | undefined): Promise<string> {
  const ruleset = await readRuleset();
  if (ruleset !== undefined) {
    if (shutsOut(ruleset)) miss(`${LOSS} ${SHUT_OUT}`, firewallRemedy(subnet ?? 'SUBNET'));
    return `instances’ lookups are led to port ${OWN_PORT} of their gateway`;
  }
  const door = await openDoor(SPARE_ADDRESS, DNS_PORT, () => () => undefined).catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program holds it' : 'this user may not';
    return miss(`${LOSS} The agent cannot listen on port ${DNS_PORT}, since ${cause}.`, PORT_REMEDY);
  });
  await door.close();
  return `instances ask at port ${DNS_PORT} of their gateway`;
}

export function examineRegistries(names: string[], accessTo: (name: string) => RegistryAccess): Promise<Finding[]> {
  if (names.length === 0) {
    return Promise.resolve([
      { check: 'registry', status: 'warn', detail: 'None was checked.', remedy: 'Name one with --registry.' },
    ]);
  }
  const look = async (given: string): Promise<string> => {
    const name = parseRegistryName(given);
    const access = accessTo(name);
    await new Registry(name, access).check();
    return `${name} answers${access.username ? `, and lets ${access.username} in` : ''}`;
  };
  return Promise.all(names.map((name) => examine('registry', 'fail', () => look(name))));
}

type Checks = Record<string, () => string | Promise<string>>;

function isForwarded({ network, advertise }: NetworkSettings): boolean {
  return network === 'forwarded' || advertise !== undefined;
}

/** A runtime cannot run without what it `needs`, and runs better with what it `likes`. */
function checksFor(
  runtime: Exclude<Runtime, 'kubernetes'>,
  settings: DriverSettings & NetworkSettings,
): { needs: Checks; likes?: Checks } {
  const domains = (hypervisor: Hypervisor, uri: string): Checks => ({
    libvirt: async () => {
      const { domainType, architecture } = await connectToLibvirt(hypervisor, uri);
      return `${uri} runs ${architecture} guests ${domainType === 'qemu' ? 'by emulation' : `on ${domainType}`}`;
    },
    images: () => `kept in ${checkImageDir(settings.imageDir, hypervisor)}`,
    bridge: async () => {
      const { name, gateway, pool } = await findBridge(settings.bridge, settings.domainSubnet);
      return `${name} at ${gateway}, with ${pool.addresses.length} addresses in ${pool.cidr}`;
    },
  });
  switch (runtime) {
    case 'docker': {
      const engine = async (): Promise<string> => {
        const { majorVersion, architecture } = await connectToEngine(settings.dockerSocket);
        return `Docker ${majorVersion} for ${architecture} at ${settings.dockerSocket}`;
      };
      const network = async (): Promise<string> =>
        checkNetworks(await connectToEngine(settings.dockerSocket), isForwarded(settings));
      return { needs: { engine }, likes: { network } };
    }
    case 'xen':
      return {
        needs: { hypervisor: checkXenHypervisor, ...domains('xen', settings.xenUri) },
        likes: {
          console: checkXenConsole,
          xenstore: () => checkProgram('xenstore-write', 'xenstore-utils', 'ClickOS'),
        },
      };
    case 'qemu':
      return { needs: domains('qemu', settings.qemuUri), likes: { hypervisor: checkKvm } };
    case 'process':
      return {
        needs: { loopback: () => detectProcesses(settings.processSubnet) && 'each process can have an address' },
      };
  }
}

async function examineNetwork(settings: DriverSettings & NetworkSettings, usable: Runtime[]): Promise<Finding[]> {
  if (isForwarded(settings)) {
    const address = async (): Promise<string> => `DNS gives ${await advertisedAddress(settings)}`;
    return [await examine('address', 'fail', address), await examine('haproxy', 'fail', checkHaproxy)];
  }
  // Clients go straight to a cluster's nodes.
  if (runtimesIn(settings.runtime).has('kubernetes')) return [];
  const counting = (): string => checkProgram('nft', 'nftables', 'counting the connections of domains');
  const hasDomains = usable.includes('xen') || usable.includes('qemu');
  return [
    await examine('forwarding', 'warn', checkForwarding),
    ...(hasDomains ? [await examine('connections', 'warn', counting)] : []),
  ];
}

/** Looks at the host as an agent with these settings would, and changes nothing. */
export async function examineHost(
  settings: DriverSettings & NetworkSettings,
): Promise<{ usable: Runtime[]; findings: Finding[] }> {
  const findings: Finding[] = [];
  const usable: Runtime[] = [];
  const wanted = runtimesIn(settings.runtime);
  checkClusterFlags(settings, wanted.has('kubernetes'));
  for (const [runtime, named] of wanted) {
    if (runtime === 'kubernetes') {
      findings.push(...(await (await import('../drivers/kubernetes/index.ts')).examineCluster(settings)));
      if (findings.every(({ status }) => status !== 'fail')) usable.push(runtime);
      continue;
    }
    const { needs, likes = {} } = checksFor(runtime, settings);
    const run = (checks: Checks, ifMissed: 'warn' | 'fail'): Promise<Finding[]> =>
      Promise.all(Object.entries(checks).map(([name, look]) => examine(`${runtime} ${name}`, ifMissed, look)));
    const needed = await run(needs, named ? 'fail' : 'warn');
    const isUsable = needed.every(({ status }) => status === 'ok');
    if (isUsable) usable.push(runtime);
    findings.push(...needed, ...(isUsable || named ? await run(likes, 'warn') : []));
  }
  findings.push(...(await examineNetwork(settings, usable)));
  if (usable.some((runtime) => (runtime === 'kubernetes' ? settings.podResolver : runtime !== 'process'))) {
    findings.push(await examine('resolver', 'warn', () => checkResolver(settings.subnet ?? settings.domainSubnet)));
  }
  findings.push(await examine('ping', 'warn', () => checkProgram('ping', 'iputils-ping', '`health: ping`')));
  return { usable, findings };
}
