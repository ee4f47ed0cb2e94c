import { EdgetideError } from '../../model/errors.ts';
import { parseSubnet, type Subnet } from '../../support/addresses.ts';
import { AGENT_LABEL, type Engine, engineMessage, unless } from './docker-engine.ts';

// From this version Docker drops routed packets for unpublished ports, unless the network opts out.
const FIRST_TO_FILTER_ROUTED = 28;

export function networkName(agentId: string): string {
  return `edgetide-${agentId}`;
}

/** Makes the agent's bridge network, on `wanted` or on a subnet that Docker finds free. */
export async function ensureNetwork(engine: Engine, agentId: string, wanted?: Subnet): Promise<Subnet> {
  const network = engine.docker.getNetwork(networkName(agentId));
  const existing = await unless([404], network.inspect());
  const subnets = (existing?.IPAM?.Config ?? []).flatMap(({ Subnet }) => (Subnet ? [parseSubnet(Subnet)] : []));
  // An IPv6 network also has an IPv4 subnet of Docker's choosing.
  const current = subnets.find(({ cidr }) => cidr.includes(':')) ?? subnets[0];
  if (current && (!wanted || wanted.cidr === current.cidr)) return current;

  try {
    if (existing) await network.remove();
    const subnet = wanted ?? (await freeSubnet(engine, agentId));
    const ipv6 = subnet.cidr.includes(':');
    const gatewayMode = `com.docker.network.bridge.gateway_mode_${ipv6 ? 'ipv6' : 'ipv4'}`;
    await engine.docker.createNetwork({
      Name: networkName(agentId),
      Driver: 'bridge',
      EnableIPv6: ipv6,
      IPAM: { Driver: 'default', Config: [{ Subnet: subnet.cidr, Gateway: subnet.gateway }] },
      Options: engine.majorVersion >= FIRST_TO_FILTER_ROUTED ? { [gatewayMode]: 'nat-unprotected' } : {},
      Labels: { [AGENT_LABEL]: agentId },
    });
    return subnet;
  } catch (error) {
    const remedy = 'Give --subnet one that nothing else on this host uses. To change it, remove the instances first.';
    throw new EdgetideError('conflict', `Docker cannot make the agent’s network: ${engineMessage(error)}.`, remedy);
  }
}

/** Docker gives fixed addresses only on a subnet that was named to it, so a throwaway network shows a free one. */
async function freeSubnet({ docker }: Engine, agentId: string): Promise<Subnet> {
  const trial = await docker.createNetwork({ Name: `${networkName(agentId)}-trial`, Driver: 'bridge' });
  try {
    return parseSubnet(String((await trial.inspect()).IPAM?.Config?.[0]?.Subnet));
  } finally {
    await trial.remove();
  }
}
