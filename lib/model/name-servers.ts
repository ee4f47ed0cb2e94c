import { z } from 'zod';
import { matching } from './fields.ts';
import { MOST_ZONES } from './resolver.ts';

/** The limit on name servers besides the orchestrator's own. Their NS records still fit one reply. */
export const MOST_NAME_SERVERS = 24;
/** A name server that has not been heard for this long is not waited for. */
export const SILENT_AFTER_MS = 5000;

export const domainSchema: z.ZodString = matching(
  /^(?=.{1,253}$)[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/,
  'must be a domain name in lower case, such as ns2.example.com',
);
export const addressSchema = z.union([z.ipv4(), z.ipv6()], 'must be an IP address');

const dnsListenerSchema = z.object({
  zone: domainSchema,
  hostname: domainSchema.optional().describe('In the zone’s NS records; absent if it has no address to give'),
  address: addressSchema.describe('Where others reach it; 0.0.0.0 or :: if that is not known'),
  port: z.int().min(1).max(65_535),
  ttl: z.int().min(0).max(86_400),
});
export type DnsListener = z.output<typeof dnsListenerSchema>;

export const followerSchema = z.object({
  name: matching(/^\P{Cc}{1,253}$/u, 'must be 1 to 253 printable characters'),
  kind: z.enum(['dns', 'orchestrator'], 'must be dns or orchestrator').describe('`dns` is an `edgetide dns`'),
  listeners: z.array(dnsListenerSchema, 'must be a list').max(MOST_ZONES),
});
/** Another process that runs name servers for the fleet. */
export type Follower = z.output<typeof followerSchema>;

export const followerStatusSchema = followerSchema.extend({
  state: z.enum(['live', 'silent', 'stopped']).describe('`stopped` has said goodbye'),
  missed: z.boolean().optional().describe('Its share of lookups is a gap'),
  withheld: z.boolean().optional().describe('It is live, but keeps an earlier table'),
});
export type FollowerStatus = z.output<typeof followerStatusSchema>;

export const nameServerListSchema = z.object({
  role: z.enum(['leader', 'standby', 'stalled']).describe('Of the orchestrator that answers'),
  epoch: z.int().nonnegative().optional().describe('Present while it leads'),
  lastEpoch: z.int().nonnegative().optional().describe('While it is stalled, the last that it knows of'),
  followers: z.array(followerStatusSchema).max(MOST_NAME_SERVERS),
});
export type NameServerList = z.output<typeof nameServerListSchema>;

export function keyOfFollower({ kind, name }: Pick<Follower, 'kind' | 'name'>): string {
  return `${kind}/${name}`;
}
