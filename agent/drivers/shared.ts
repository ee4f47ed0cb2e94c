import type { Offer } from '../../lib/model/offer.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import type { Subnet } from '../../lib/support/addresses.ts';
import { secretEnvOf } from '../configuration.ts';
import type { Launch } from './driver.ts';

// What several drivers do in the same way.

export const AGENT_LABEL = 'io.edgetide.agent';
export const INSTANCE_LABEL = 'io.edgetide.instance';
export const SERVICE_LABEL = 'io.edgetide.service';
const KILLED = 137;

/** Replaces the default `stopTimeout` for an instance that will never receive the request to stop. */
export const DEAF_STOP_SECONDS = 3;

/** Returns an instance's environment: the service's own variables, where to listen, and where to look names up. */
export function environmentOf(launch: Launch): Record<string, string> {
  const { id, address, spec, zone, resolver } = launch;
  return {
    ...spec.env,
    ...secretEnvOf(launch),
    EDGETIDE_INSTANCE: id,
    EDGETIDE_SERVICE: spec.service,
    EDGETIDE_BUILD: spec.build,
    EDGETIDE_ADDRESS: address,
    EDGETIDE_PORT: String(spec.port),
    ...(zone && { EDGETIDE_ZONE: zone }),
    ...(resolver && { EDGETIDE_RESOLVER: resolver.address, EDGETIDE_RESOLVER_PORT: String(resolver.port) }),
  };
}

/** The agent's ID in a container's or a domain's name keeps a driver off all that are not its own. */
export function ownName(id: string, agentId: string): string {
  return `edgetide-${id}-${agentId}`;
}

/** Returns the instance's ID, or undefined if the name is not one of this agent's. */
export function idInOwnName(name: string, agentId: string): string | undefined {
  const id = name.slice('edgetide-'.length, -`-${agentId}`.length);
  return ownName(id, agentId) === name ? id : undefined;
}

/** The offer of a driver whose instances have their addresses in a subnet. */
export function offerOn({ runtime, subnet }: { runtime: Runtime; subnet: Subnet }, architecture: string): Offer {
  return { name: runtime, architecture, subnet: subnet.cidr, addresses: subnet.addresses.length };
}

export function containerLabels({ id, spec }: Launch, agentId: string): Record<string, string> {
  return {
    [AGENT_LABEL]: agentId,
    [INSTANCE_LABEL]: id,
    [SERVICE_LABEL]: spec.service,
    'io.edgetide.build': spec.build,
    'io.edgetide.revision': String(spec.revision),
  };
}

/** Words for a container's exit. The kernel's notice of an out-of-memory kill can reach the engine after the exit. */
export function exitedWith(code: number, hasMemoryLimit: boolean): string {
  return `exited with code ${code}${code === KILLED && hasMemoryLimit ? ', as it would if it ran out of memory' : ''}`;
}

/** Resolves to undefined if the runtime's API answers with one of these HTTP statuses. */
export function unless<Result>(statuses: number[], request: Promise<Result>): Promise<Result | undefined> {
  return request.catch((error: { statusCode?: number }) =>
    statuses.includes(error.statusCode ?? 0) ? undefined : Promise.reject(error),
  );
}
