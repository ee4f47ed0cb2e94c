import { z } from 'zod';

export const DEFAULT_ETCD_PREFIX = '/edgetide/';
export const DEFAULT_LEASE_SECONDS = 4;

const orchestratorSchema = z.object({
  name: z.string(),
  url: z.string().describe('Where the other orchestrators reach its API'),
});

export const leadershipStatusSchema = z.object({
  role: z.enum(['leader', 'standby', 'stalled']).describe('`stalled` while it neither leads nor stands by'),
  self: orchestratorSchema,
  leader: orchestratorSchema.optional(),
  epoch: z.int().optional().describe('The leader’s; it rises with each election'),
  orchestrators: z.array(orchestratorSchema).describe('All that hold a lease, as last seen'),
  problem: z.string().optional().describe('Why scaling has stopped, with its remedy'),
  warnings: z.array(z.string()).optional().describe('How the orchestrators differ, such as in their flows'),
});
export type LeadershipStatus = z.output<typeof leadershipStatusSchema>;
