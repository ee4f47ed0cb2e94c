import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import { parseSubnet, type Subnet, subnetsOverlap } from '../../lib/support/addresses.ts';
import { miss } from '../doctor/finding.ts';
import { type DriverSettings, wantedRuntimes } from '../drivers/detect.ts';
import { type Interface, listInterfaces, runIpBatch, runProgram } from '../system/program.ts';
import { macOf } from './boot-plan.ts';

/** The host's bridge for domains. Its own address is their gateway. */
export interface Bridge {
  name: string;
  gateway: string;
  prefix: number;
  mtu: number;
  pool: Subnet;
  /** The agent is to make it. */
  isMissing?: boolean;
}

export interface BridgeSettings extends DriverSettings {
  bridge: string;
  /** Narrows the pool, for a bridge whose subnet also holds other machines. */
  domainSubnet?: string;
}

const OWN_BRIDGE = { name: 'edgetide0', subnet: '10.79.0.0/24', mtu: 1500 };

/** Returns the bridge that `makeBridge` would make. */
async function planBridge({ domainSubnet = OWN_BRIDGE.subnet }: BridgeSettings): Promise<Bridge> {
  const { name, mtu } = OWN_BRIDGE;
  const pool = parseSubnet(domainSubnet);
  const overlaps = ({ addr_info: own = [] }: Interface): boolean =>
    own.some(({ local, prefixlen }) => subnetsOverlap(pool.cidr, `${local}/${prefixlen}`));
  const rival = (await listInterfaces()).find(overlaps)?.ifname;
  if (rival || pool.cidr.includes(':')) {
    const problem = `The bridge ${name} cannot have ${pool.cidr}, which ${rival ? `${rival} uses` : 'is not IPv4'}.`;
    throw new EdgetideError('invalid', problem, 'Give --domain-subnet a free IPv4 subnet.');
  }
  return { name, gateway: pool.gateway, prefix: Number(pool.cidr.split('/')[1]), mtu, pool, isMissing: true };
}

/** Makes a bridge that `findBridge` found missing, unless another runtime has made it since. */
export async function makeBridge({ name, gateway, prefix, isMissing }: Bridge): Promise<void> {
  if (!isMissing || (await listInterfaces()).some(({ ifname }) => ifname === name)) return;
  // A bridge with no MAC of its own takes that of a port, which guests would keep after that port has gone.
  const commands = [
    `link add ${name} address ${macOf(gateway)} up type bridge`,
    `address add ${gateway}/${prefix} dev ${name}`,
  ];
  await runIpBatch(commands).catch((error: unknown) => {
    throw new EdgetideError(
      'invalid',
      `Cannot make the bridge ${name}: ${messageOf(error)}.`,
      'Run the agent as root.',
    );
  });
}

/**
 * Changes nothing. The agent's own bridge may be missing only for a `runtime` that its owner has named, since a machine
 * may have libvirt for other work.
 */
export async function findBridge(settings: BridgeSettings, runtime: Runtime): Promise<Bridge> {
  const { bridge: name, domainSubnet: range } = settings;
  const unfit = (fault: string, commands: string): never =>
    miss(`The bridge ${name} ${fault}.`, `Run \`${commands}\`, or name another with --bridge.`);
  const addAddress = `ip address add 10.79.0.1/24 dev ${name} && ip link set ${name} up`;
  const [link] = await listInterfaces('dev', name).catch((error: unknown) => {
    if (error instanceof EdgetideError) throw error;
    return [];
  });
  if (!link) {
    if (name !== OWN_BRIDGE.name) return unfit('does not exist', `ip link add ${name} type bridge && ${addAddress}`);
    if (wantedRuntimes(settings).get(runtime)) return planBridge(settings);
    return miss(`The bridge ${name} does not exist.`, `Add ${runtime} to --runtime, and the agent makes it.`);
  }
  if (link.linkinfo?.info_kind !== 'bridge') {
    throw new EdgetideError('invalid', `The interface ${name} is not a bridge.`, 'Name one with --bridge.');
  }
  const own = (link.addr_info ?? []).filter(({ family }) => family === 'inet');
  if (!own[0]) return unfit('has no IPv4 address', addAddress);
  if (!link.flags.includes('UP')) return unfit('is down', `ip link set ${name} up`);

  const { local: gateway, prefixlen: prefix } = own[0];
  const whole = `${gateway}/${prefix}`;
  const { cidr, addresses } = parseSubnet(range ?? whole);
  if (!subnetsOverlap(cidr, whole) || Number(cidr.split('/')[1]) < prefix) {
    const problem = `${cidr} is not inside ${whole}, the subnet of ${name}.`;
    throw new EdgetideError('invalid', problem, 'Correct --domain-subnet.');
  }
  const free = addresses.filter((address) => !own.some(({ local }) => local === address));
  return { name, gateway, prefix, mtu: link.mtu, pool: { cidr, gateway, addresses: free } };
}

export function describeBridge({ name, gateway, pool, isMissing }: Bridge): string {
  return `${name} ${isMissing ? 'will be made ' : ''}at ${gateway}, with ${pool.addresses.length} addresses in ${pool.cidr}`;
}

/**
 * Probes begin before the guest can answer ARP, and the kernel asks again only once a second. A static entry saves that
 * second. These are the arguments with which `ip` makes one.
 */
export function pinCommand({ name }: Bridge, address: string, mac: string): string[] {
  return ['neighbour', 'replace', address, 'lladdr', mac, 'dev', name, 'nud', 'permanent'];
}

export function unpinCommand({ name }: Bridge, address: string): string[] {
  return ['neighbour', 'delete', address, 'dev', name];
}

/** A failure is ignored, since the agent may lack the privilege. */
export async function pinNeighbour(bridge: Bridge, address: string, mac: string): Promise<void> {
  await runProgram('ip', pinCommand(bridge, address, mac)).catch(() => undefined);
}

export async function unpinNeighbour(bridge: Bridge, address: string): Promise<void> {
  await runProgram('ip', unpinCommand(bridge, address)).catch(() => undefined);
}
