import { z } from 'zod';
import { connectionsSchema } from './agent-wire.ts';
import { capacitySchema } from './capacity.ts';
import { certificateStatusSchema } from './certificate.ts';
import { decisionSchema } from './decision.ts';
import { deletedServiceSchema } from './deleted-service.ts';
import { adviceSchema, countsSchema, demandUnitSchema, sampleSchema } from './demand.ts';
import { holdSchema } from './hold.ts';
import { hostSchema, usageSchema } from './host.ts';
import { resolvedImageSchema } from './image.ts';
import { deploySchema, instanceSchema } from './instance.ts';
import { leadershipStatusSchema } from './leadership.ts';
import { learnedSchema } from './load.ts';
import { followerStatusSchema } from './name-servers.ts';
import { offerSchema } from './offer.ts';
import { problemListSchema } from './problem.ts';
import { pullAheadStatusSchema } from './pull-ahead.ts';
import { rolloutSchema } from './rollout.ts';
import { serviceSchema } from './service.ts';
import { serviceAtSiteSchema, siteStatusSchema } from './site.ts';
import { statefulSchema } from './volume.ts';

// The schemas of the API's answers. They give the OpenAPI description, and the types in api-wire.ts.

export const instanceStatusSchema = instanceSchema.extend({
  address: z.string().nullable().describe('Null before it has one, and after it has given it up'),
  usage: usageSchema.optional(),
  connections: connectionsSchema.optional().describe('Totals since the orchestrator last reached its host'),
  outgoing: z.boolean().describe('It serves until its replacement is ready'),
});

export const serviceStatusSchema = z.object({
  name: z.string(),
  revision: z.int(),
  port: z.int(),
  desired: z.int(),
  asleep: z.boolean().describe('It is at zero until a lookup wakes it'),
  stale: z.boolean().describe('Counts have stopped arriving, so `desired` is being held'),
  hold: holdSchema.optional().describe('Present while automatic scaling is off'),
  outgrown: z.boolean().optional().describe('It is held, or at its maximum, below the last interval’s demand'),
  unit: demandUnitSchema.describe('Of demand. cpu is in millicores; mixed is requests and connections, by host'),
  advice: z.array(adviceSchema).optional().describe('The capacity that measurements suggest, by build in use'),
  learned: learnedSchema.optional().describe('What an instance has been seen to do. Present if it has no `capacity`'),
  counts: countsSchema.optional(),
  decision: decisionSchema.optional().describe('With sites, that of the one which wants the most'),
  sites: z.array(serviceAtSiteSchema).optional().describe('Absent in a fleet without sites'),
  problem: z.string().optional().describe('Why fewer instances run than desired'),
  pullAhead: pullAheadStatusSchema.optional().describe('Absent if no host is to hold an image of it'),
  rollout: rolloutSchema.optional().describe('The latest change of what it runs'),
  runningCapacity: capacitySchema.optional().describe('After a rollback, the capacity of the definition that runs'),
  stateful: statefulSchema.optional().describe('Present if it writes a volume of its own'),
  certificate: certificateStatusSchema.optional().describe('Absent without `tls`'),
  instances: z.array(instanceStatusSchema),
});

const hostStatusSchema = hostSchema.extend({ instances: z.int() });

const nameServerSchema = z.object({ zone: z.string(), address: z.string(), port: z.int(), ttl: z.number() });

const outlineSchema = z.object({
  services: z.array(z.string()).describe('Every service’s name, in order'),
  found: z.int().describe('How many of them match `find`'),
  deleted: z.array(deletedServiceSchema),
  revisions: z.int().describe('The sum of the services’ revisions, which tells of a change to any'),
  hosts: z.int(),
  hostsUp: z.int(),
  runtimes: z.array(offerSchema.shape.name).describe('Those that any host offers'),
});

export const statusSchema = z.object({
  ...problemListSchema.shape,
  problem: z
    .string()
    .optional()
    .describe('Why nothing is being decided: no orchestrator leads, or the flows are not running'),
  warnings: z.array(z.string()).optional().describe('What needs its owner, though the fleet goes on'),
  leadership: leadershipStatusSchema.optional().describe('Absent without etcd'),
  interval: z.number().describe('In seconds'),
  nameServers: z.array(nameServerSchema),
  followers: z.array(followerStatusSchema).optional().describe('The name servers in other processes, if any'),
  sites: z.array(siteStatusSchema).optional().describe('Absent while there is only default'),
  services: z.array(serviceStatusSchema),
  hosts: z.array(hostStatusSchema),
  outline: outlineSchema.optional().describe('Present with `limit`, in place of what that leaves out'),
});

export const hostViewSchema = hostStatusSchema.extend({
  ready: z.int().describe('How many of its instances are ready'),
  instanceIds: z.array(z.string()),
  residents: z.array(instanceStatusSchema).describe('Its instances. Empty unless `instancesOf` names it'),
  obstacles: z.array(z.string()).describe('Why instances that should move away have not'),
  stateful: z.array(z.string()).describe('The stateful services whose data it has'),
});

export const appliedSchema = z.object({
  service: serviceSchema,
  revision: z.int(),
  changed: z.boolean(),
  images: z.record(z.string(), resolvedImageSchema).optional().describe('What each build’s tag was resolved to'),
  stateful: statefulSchema.optional().describe('Present if it writes a volume of its own'),
  warnings: z.array(z.string()),
});

export const historySchema = z.object({
  samples: z.array(sampleSchema),
  decisions: z.array(decisionSchema),
  deploys: z.array(deploySchema),
});

export const deletedSchema = z.object({ deleted: z.string() });
