import { EdgetideError } from '../../../lib/model/errors.ts';
import { parseSubnet, type Subnet, subnetsOverlap } from '../../../lib/support/addresses.ts';
import { runProgram } from '../../system/program.ts';

/** The host's bridge for domains. Its own address is their gateway. */
export interface Bridge {
  name: string;
  gateway: string;
  prefix: number;
  pool: Subnet;
}

interface LinkDetails {
  flags: string[];
  linkinfo?: { info_kind?: string };
  addr_info: { family: string; local: string; prefixlen: number }[];
}

/** `range` narrows the pool, for a bridge whose subnet also holds other machines. */
export async function findBridge(name: string, range?: string): Promise<Bridge> {
  const unfit = (fault: string, commands: string): EdgetideError =>
    new EdgetideError(
      'unavailable',
      `The bridge ${name} ${fault}.`,
      `Run \`${commands}\`, or name another with --bridge.`,
    );
  const addAddress = `ip address add 10.79.0.1/24 dev ${name} && ip link set ${name} up`;

  const output = await runProgram('ip', ['-json', '-details', 'address', 'show', 'dev', name]).catch(
    (error: unknown) => {
      throw error instanceof EdgetideError
        ? error
        : unfit('does not exist', `ip link add ${name} type bridge && ${addAddress}`);
    },
  );
  const [link] = JSON.parse(output) as LinkDetails[];
  if (link?.linkinfo?.info_kind !== 'bridge') {
    throw new EdgetideError('invalid', `The interface ${name} is not a bridge.`, 'Name one with --bridge.');
  }
  const own = link.addr_info.filter(({ family }) => family === 'inet');
  if (!own[0]) throw unfit('has no IPv4 address', addAddress);
  if (!link.flags.includes('UP')) throw unfit('is down', `ip link set ${name} up`);

  const { local: gateway, prefixlen: prefix } = own[0];
  const whole = `${gateway}/${prefix}`;
  const { cidr, addresses } = parseSubnet(range ?? whole);
  if (!subnetsOverlap(cidr, whole) || Number(cidr.split('/')[1]) < prefix) {
    throw new EdgetideError(
      'invalid',
      `${cidr} is not inside ${whole}, the subnet of ${name}.`,
      'Correct --domain-subnet.',
    );
  }
  const free = addresses.filter((address) => !own.some(({ local }) => local === address));
  return { name, gateway, prefix, pool: { cidr, gateway, addresses: free } };
}

/**
 * Probes begin before the guest can answer ARP, and the kernel asks again only once a second. This spares that
 * second, and is only an optimization: it needs privileges that the agent may lack.
 */
export async function pinNeighbour({ name }: Bridge, address: string, mac: string): Promise<void> {
  await runProgram('ip', ['neighbour', 'replace', address, 'lladdr', mac, 'dev', name, 'nud', 'permanent']).catch(
    () => undefined,
  );
}

export async function unpinNeighbour({ name }: Bridge, address: string): Promise<void> {
  await runProgram('ip', ['neighbour', 'delete', address, 'dev', name]).catch(() => undefined);
}
