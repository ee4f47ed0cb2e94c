// A holder is a container that only keeps a network namespace and its address, for one instance to join.

import { createHash, randomBytes } from 'node:crypto';
import type Docker from 'dockerode';
import { readIfPresent } from '../../system/procfs.ts';
import type { Launch } from '../driver.ts';
import { AGENT_LABEL, INSTANCE_LABEL } from '../shared.ts';
import { isUp, ownNetworkOptions, removeContainer } from './container.ts';
import { HOLDER_IMAGE, HOLDER_PROGRAM } from './holder-image.ts';

/** Its value is the agent's ID. A holder has no agent's label, which marks instances. */
const HOLDER_LABEL = 'io.edgetide.holder';
const ADDRESS_LABEL = 'io.edgetide.address';
const DNS_LABEL = 'io.edgetide.dns';
const NOBODY = '65534:65534';

/** A holder as Docker lists it. */
export interface FoundHolder {
  id: string;
  address: string;
  dns: string;
  isUp: boolean;
  /** The instance that has joined it. */
  tenant?: { id: string; hasEnded: boolean };
}

export function holderName(address: string, agentId: string): string {
  return `edgetide-holder.${address.replaceAll(':', '-')}-${agentId}`;
}

/** Stands for all that Docker makes a container's resolv.conf from. An instance gets its holder's file. */
export function dnsDigest(resolver: Launch['resolver']): string {
  const sources = [resolver?.address, resolver?.fallbacks, readIfPresent('/etc/resolv.conf')];
  return createHash('sha256').update(JSON.stringify(sources)).digest('hex').slice(0, 16);
}

export function holderOptions(
  place: Pick<Launch, 'address' | 'resolver'>,
  agentId: string,
): Docker.ContainerCreateOptions {
  const { HostConfig, ...network } = ownNetworkOptions(place, agentId);
  return {
    ...network,
    name: holderName(place.address, agentId),
    Image: HOLDER_IMAGE,
    Entrypoint: [HOLDER_PROGRAM],
    // Docker gives the instance this name too, and programs take theirs to be unique.
    Hostname: `edgetide-${randomBytes(6).toString('hex')}`,
    User: NOBODY,
    Labels: { [HOLDER_LABEL]: agentId, [ADDRESS_LABEL]: place.address, [DNS_LABEL]: dnsDigest(place.resolver) },
    HostConfig: {
      ...HostConfig,
      ReadonlyRootfs: true,
      CapDrop: ['ALL'],
      SecurityOpt: ['no-new-privileges'],
      Init: false,
      LogConfig: { Type: 'none', Config: {} },
    },
  };
}

export async function findHolders(docker: Docker, agentId: string): Promise<FoundHolder[]> {
  const labelled = (label: string): Promise<Docker.ContainerInfo[]> =>
    docker.listContainers({ all: true, filters: { label: [`${label}=${agentId}`] } });
  const [holders, instances] = await Promise.all([labelled(HOLDER_LABEL), labelled(AGENT_LABEL)]);
  return holders.map(({ Id, Labels, State }) => {
    const joined = instances.find(({ HostConfig }) => HostConfig.NetworkMode === `container:${Id}`);
    const tenant = joined && { id: String(joined.Labels[INSTANCE_LABEL]), hasEnded: joined.State === 'exited' };
    return {
      id: Id,
      address: String(Labels[ADDRESS_LABEL]),
      dns: String(Labels[DNS_LABEL]),
      isUp: isUp(State),
      tenant,
    };
  });
}

/** Returns the IDs of the holders that no instance needs. */
export async function idleHolders(docker: Docker, agentId: string): Promise<string[]> {
  return (await findHolders(docker, agentId)).flatMap(({ id, tenant }) => (!tenant || tenant.hasEnded ? id : []));
}

export async function removeIdleHolders(docker: Docker, agentId: string): Promise<void> {
  await Promise.all((await idleHolders(docker, agentId)).map((id) => removeContainer(docker.getContainer(id))));
}
