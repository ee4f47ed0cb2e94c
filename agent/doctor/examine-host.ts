import type { Hypervisor } from '../../lib/model/image.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import { type DriverSettings, runtimesIn } from '../drivers/detect.ts';
import { connectToEngine } from '../drivers/docker-engine.ts';
import { checkNetworks } from '../drivers/docker-network.ts';
import { checkClusterFlags } from '../drivers/kubernetes/settings.ts';
import { findBridge } from '../drivers/libvirt/bridge.ts';
import { connectToLibvirt } from '../drivers/libvirt/hypervisor.ts';
import { checkImageDir } from '../drivers/libvirt/image-dir.ts';
import { detectProcesses } from '../drivers/process.ts';
import { advertisedAddress, checkHaproxy, type NetworkSettings } from '../network/settings.ts';
import { examine, type Finding } from './finding.ts';
import { checkForwarding, checkKvm, checkProgram, checkXenConsole, checkXenHypervisor } from './host-checks.ts';
import { checkResolver } from './resolver-check.ts';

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
      findings.push(...(await (await import('../drivers/kubernetes/detect.ts')).examineCluster(settings)));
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
