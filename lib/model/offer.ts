import { z } from 'zod';
import { RUNTIMES, type Runtime, runs } from './runtimes.ts';

/** What some runtimes cannot do: keep an instance warm, hold an image before it is needed, or measure an instance. */
export type Ability = 'pause' | 'pull-ahead' | 'usage';

const clusterSchema = z.object({
  namespace: z.string(),
  /** For the builds that name none. */
  runtimeClass: z.string().optional(),
  /** The number of nodes that can take its Pods. */
  nodes: z.int(),
  /** The addresses of each node's Pods, where the cluster says, and the node's own. */
  ranges: z.array(z.object({ subnet: z.string(), via: z.string().optional() })),
});
export type Cluster = z.output<typeof clusterSchema>;

/** One runtime of a host. */
export const offerSchema = z.object({
  name: z.enum(RUNTIMES),
  /** Docker's, the API server's, Solo5's, or libvirt's with its hypervisor's, as the agent last found it. */
  version: z.string().optional(),
  /** As OCI names it. */
  architecture: z.string(),
  hypervisors: z
    .array(z.string())
    .optional()
    .describe('For `solo5`, the tenders that work there: `hvt`, `spt` or both'),
  /** A cluster has none, since it chooses its Pods' addresses. */
  subnet: z.string().optional(),
  addresses: z.int(),
  /** For a runtime whose instances do not draw on the agent's own machine, as Xen's do not on dom0. */
  hardware: z.object({ cpus: z.number(), memory: z.number() }).optional(),
  /** Any text is read, so that a newer agent can name more. */
  lacks: z.array(z.string()).optional().describe('What it cannot do, of `pause`, `pull-ahead` and `usage`'),
  cluster: clusterSchema.optional(),
  problem: z.string().optional().describe('Why it can start nothing just now'),
  warning: z.string().optional().describe('A fault that does not keep it from starting instances'),
});
export type Offer = z.output<typeof offerSchema>;

/** Returns the runtime that the host would give a build that asks for `wanted`. */
export function offerFor(info: { runtimes: readonly Offer[] } | undefined, wanted: Runtime): Offer | undefined {
  return info?.runtimes.find(({ name }) => runs(name, wanted));
}

export function lacks(offer: Pick<Offer, 'lacks'> | undefined, ability: Ability): boolean {
  return offer?.lacks?.includes(ability) ?? false;
}

export function subnetsOf({ subnet, cluster }: Offer): string[] {
  return subnet === undefined ? (cluster?.ranges.map((range) => range.subnet) ?? []) : [subnet];
}

/** Says in a few words where the runtime's instances are. */
export function placeOf({ subnet = '', cluster }: Offer): string {
  return cluster ? `${cluster.nodes} node${cluster.nodes === 1 ? '' : 's'} (namespace ${cluster.namespace})` : subnet;
}
