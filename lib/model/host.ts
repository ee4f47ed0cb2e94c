import { z } from 'zod';
import { EdgetideError } from './errors.ts';
import { LONGEST_NAME, matching, nameSchema } from './fields.ts';
import { labelsSchema } from './host-labels.ts';
import { offerSchema } from './offer.ts';
import { sshRouteSchema } from './ssh.ts';

/** Raise it with any change that an orchestrator or an agent of the last release would misread. */
export const AGENT_PROTOCOL = 2;

/** What an agent says of itself. */
export const hostInfoSchema = z.object({
  agentId: z.string(),
  name: nameSchema,
  /** Every protocol keeps this field. An agent that gives none speaks protocol 1. */
  protocol: z.int().optional(),
  /** Of its package. */
  version: z.string().optional(),
  architecture: z.string(),
  cpus: z.number(),
  /** In bytes. */
  memory: z.number(),
  maxInstances: z.int(),
  /** Set on a forwarded host: the one address at which clients reach all its instances. */
  advertise: z.union([z.ipv4(), z.ipv6()]).optional(),
  /** On a forwarded host, the newest format of ingress routes that it reads. */
  fronts: z.int().optional(),
  /** Set if its owner allows its links to be limited. */
  shaping: z.literal(true).optional(),
  runtimes: z.array(offerSchema),
});
export type HostInfo = z.output<typeof hostInfoSchema>;

/** `cpu` is in cores (1 is one core, fully busy) and `memory` in bytes. Traffic is in bytes per second. */
export const usageSchema = z.object({
  cpu: z.number(),
  memory: z.number(),
  received: z.number().optional(),
  sent: z.number().optional(),
  /** The milliseconds that an instance's last probe took. */
  latency: z.number().optional(),
});
export type Usage = z.output<typeof usageSchema>;

export const figuresSchema = z.object({ host: usageSchema, instances: z.record(z.string(), usageSchema) });
export type Figures = z.output<typeof figuresSchema>;

/** How the orchestrator reaches an agent. */
export const hostAccessSchema = z.strictObject(
  {
    name: nameSchema.optional(),
    site: nameSchema.optional(),
    url: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }),
    token: matching(/^[!-~]{16,256}$/, 'must be the token from the agent’s data directory'),
    fingerprint: matching(/^[0-9a-f]{64}$/, 'must be the 64 hexadecimal digits that the agent prints').optional(),
    /** With this, `url` is as the host itself sees it, and is reached through a tunnel. */
    ssh: sshRouteSchema.optional(),
    /** Added to those that a host of this name already has. */
    labels: labelsSchema.optional(),
  },
  'must be a map with url and token',
);
export type HostAccess = z.output<typeof hostAccessSchema>;

/** `connecting` is the few seconds of doubt after a start or a broken link, in which instances still count. */
export type HostState = Host['state'];

export const hostSchema = z.object({
  name: z.string(),
  url: z.string(),
  state: z.enum(['connecting', 'up', 'unreachable']),
  site: z.string().optional().describe('Absent in the site default'),
  draining: z.boolean().optional().describe('It takes no new instances, and its own move away'),
  ssh: z.string().optional().describe('The user@host of its tunnel'),
  labels: z.record(z.string(), z.string()).optional(),
  leaving: z.boolean().describe('It takes no new instances, and is forgotten once its own have moved'),
  incompatible: z.literal(true).optional().describe('Its agent speaks another protocol, and gets no commands'),
  info: hostInfoSchema.optional(),
  usage: usageSchema.optional(),
  problem: z.string().optional(),
});
export type Host = z.output<typeof hostSchema>;

/** Why the agent gets no commands, if it speaks another protocol than this orchestrator. */
export function protocolMismatch(
  host: string,
  { protocol = 1 }: Pick<HostInfo, 'protocol'>,
): EdgetideError | undefined {
  if (protocol === AGENT_PROTOCOL) return undefined;
  const problem = `The agent on ${host} speaks protocol ${protocol} and the orchestrator ${AGENT_PROTOCOL}, so it gets no commands: its instances go on serving, but none starts or stops.`;
  const remedy =
    protocol < AGENT_PROTOCOL
      ? 'Upgrade it with `edgetide host add`, which restarts no instance.'
      : 'Upgrade the orchestrator, and then the agent with `edgetide host add` if they still differ.';
  return new EdgetideError('conflict', problem, remedy);
}

/** The name that a machine has in the fleet, unless it is given another. */
export function nameFromHostname(hostname: string): string {
  const label = hostname.toLowerCase().split('.')[0]?.slice(0, LONGEST_NAME);
  return label?.match(/[a-z0-9]+/g)?.join('-') ?? 'host';
}
