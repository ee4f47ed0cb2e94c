import Docker from 'dockerode';
import { parseSubnet } from '../../../lib/support/addresses.ts';
import type { DockerHost, Machine } from '../../lab/harness/lab.ts';
import type { RoutedMachine } from '../../lab/harness/network.ts';
import { until } from '../support/waiting.ts';

export const PEER_NETWORK = 'routed';
const BRIDGE = 'routed0';

/** The flags of a network like the agent's: containers have addresses of their own, and no port is published. */
export async function networkFlags(host: DockerHost): Promise<string[]> {
  const major = parseInt(await host.docker('version', '--format={{.Server.Version}}'), 10);
  const unfiltered = major >= 28 ? ['--opt=com.docker.network.bridge.gateway_mode_ipv4=nat-unprotected'] : [];
  return [`--subnet=${host.subnet}`, `--opt=com.docker.network.bridge.name=${BRIDGE}`, ...unfiltered];
}

/** Polling through the Docker client would start a process each time. */
export function engineOf({ socket }: DockerHost): Docker {
  return new Docker({ socketPath: socket, host: '', protocol: 'http' });
}

export function untilContainers(host: DockerHost, count: number): Promise<void> {
  return until(`${host.name} runs ${count} containers and keeps no other`, async () => {
    const states = (await engineOf(host).listContainers({ all: true })).map(({ State }) => State);
    return states.length === count && states.every((state) => state === 'running');
  });
}

/** A request that comes before its container would otherwise wait a second for the ARP retry. */
export async function hastenArp(host: Machine, bridge: string): Promise<void> {
  await host.output('ip', ['ntable', 'change', 'name', 'arp_cache', 'dev', bridge, 'retrans', '10']);
  await host.output('ip', ['neighbour', 'flush', 'dev', bridge]);
}

export function lowestFree({ name, subnet }: RoutedMachine, taken: readonly string[], count: number): string[] {
  const free = parseSubnet(subnet).addresses.filter((address) => !taken.includes(address));
  if (free.length < count) throw new Error(`${name} has too few free addresses.`);
  return free.slice(0, count);
}

/** Docker gives out the lowest free address, so the client can poll it from the start and a peer needs no discovery. */
export async function nextAddresses(host: DockerHost, count: number): Promise<string[]> {
  await hastenArp(host, BRIDGE);
  const { Containers = {} } = await engineOf(host).getNetwork(PEER_NETWORK).inspect();
  const taken = Object.values(Containers).map(({ IPv4Address }) => IPv4Address.replace(/\/.*/, ''));
  return lowestFree(host, taken, count);
}
