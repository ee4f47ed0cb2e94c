import { EdgetideError } from '../../lib/model/errors.ts';
import { parseSubnet, type Subnet, subnetsOverlap } from '../../lib/support/addresses.ts';
import { miss } from '../doctor/finding.ts';
import { listInterfaces, runProgram } from '../system/program.ts';

/** The host's bridge for domains. Its own address is their gateway. */
export interface Bridge {
  name: string;
  gateway: string;
  prefix: number;
  mtu: number;
  pool: Subnet;
}

/** `range` narrows the pool, for a bridge whose subnet also holds other machines. */
export async function findBridge(name: string, range?: string): Promise<Bridge> {
  const unfit = (fault: string, commands: string): never =>
    miss(`The bridge ${name} ${fault}.`, `Run \`${commands}\`, or name another with --bridge.`);
  const addAddress = `ip address add 10.79.0.1/24 dev ${name} && ip link set ${name} up`;
  const [link] = await listInterfaces('dev', name).catch((error: unknown) => {
    if (error instanceof EdgetideError) throw error;
    return unfit('does not exist', `ip link add ${name} type bridge && ${addAddress}`);
  });
  if (link?.linkinfo?.info_kind !== 'bridge') {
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

export function describeBridge({ name, gateway, pool }: Bridge): string {
  return `${name} at ${gateway}, with ${pool.addresses.length} addresses in ${pool.cidr}`;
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
