import { parseSubnet } from '../../../lib/support/addresses.ts';
import type { DockerHost, Machine } from '../../lab/harness/lab.ts';
import { until } from '../support/waiting.ts';

export const PEER_NETWORK = 'routed';
const BRIDGE = 'routed0';

/** The flags of a network like the agent's: containers have addresses of their own, and no port is published. */
export async function networkFlags(host: DockerHost): Promise<string[]> {
  const major = parseInt(await host.docker('version', '--format={{.Server.Version}}'), 10);
  const unfiltered = major >= 28 ? ['--opt=com.docker.network.bridge.gateway_mode_ipv4=nat-unprotected'] : [];
  return [`--subnet=${host.subnet}`, `--opt=com.docker.network.bridge.name=${BRIDGE}`, ...unfiltered];
}

export function untilContainers(host: DockerHost, count: number): Promise<void> {
  return until(`${host.name} runs ${count} containers and keeps no other`, async () => {
    const states = (await host.docker('ps', '--all', '--format={{.State}}')).split('\n').filter(Boolean);
    return states.length === count && states.every((state) => state === 'running');
  });
}

/** A request that comes before its container would otherwise wait a second for the ARP retry. */
export async function hastenArp(host: Machine, bridge: string): Promise<void> {
  await host.output('ip', ['ntable', 'change', 'name', 'arp_cache', 'dev', bridge, 'retrans', '10']);
  await host.output('ip', ['neighbour', 'flush', 'dev', bridge]);
}

/** Docker gives out the lowest free address, so the client can poll it from the start and a peer needs no discovery. */
export async function nextAddress(host: DockerHost): Promise<string> {
  await hastenArp(host, BRIDGE);
  const taken = await host.docker(
    'network',
    'inspect',
    '--format={{range .Containers}} {{.IPv4Address}}{{end}}',
    PEER_NETWORK,
  );
  const free = parseSubnet(host.subnet).addresses.find((address) => !taken.includes(`${address}/`));
  if (!free) throw new Error(`${host.name} has no free address.`);
  return free;
}
