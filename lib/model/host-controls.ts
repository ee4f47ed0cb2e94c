import { z } from 'zod';
import { buildSchema } from './build.ts';
import { numberBetween, wholeNumber } from './fields.ts';
import { RUNTIMES, runtimeOf } from './runtimes.ts';
import { validate } from './validate.ts';

// What an experiment asks of one host. The orchestrator passes each request to the agent as it is.

export const SAMPLING_LEASE_MS = 30_000;
export const MOST_EVICTIONS = 100;
const LONGEST_SHAPING_SECONDS = 600;

export const samplesRequestSchema = z.strictObject({
  everyMs: wholeNumber(100, 10_000),
  after: z.number('must be a time in Unix milliseconds').optional().describe('Only samples with a later time'),
});
export type SamplesRequest = z.output<typeof samplesRequestSchema>;

const hostSampleSchema = z.object({
  time: z.number().describe('The end of the span that it covers, in Unix milliseconds on the agent’s clock'),
  cpu: z.number().describe('The share of all the host’s processors, from 0 to 1'),
  memory: z.number().describe('Bytes in use, without the page cache'),
  instances: z
    .record(z.string(), z.object({ cpu: z.number().describe('In cores'), memory: z.number() }))
    .describe('Those that were read since the last sample; each covers the time since it was last read'),
});
export type HostSample = z.output<typeof hostSampleSchema>;

export const hostSamplesSchema = z.object({
  now: z.number().describe('On the agent’s clock'),
  samples: z.array(hostSampleSchema),
});
export type HostSamples = z.output<typeof hostSamplesSchema>;

const IMAGE_RUNTIMES = RUNTIMES.filter((name) => ['engine', 'cache'].includes(runtimeOf(name).imageStore));
const pinnedImageSchema = z.strictObject(
  {
    runtime: z.enum(IMAGE_RUNTIMES, `must be one of ${IMAGE_RUNTIMES.join(', ')}`),
    // An image that has only a tag may be on this host alone, and could not be pulled again.
    image: buildSchema.shape.image.unwrap().regex(/@sha256:[0-9a-f]{64}$/, 'must be pinned to a digest'),
  },
  'must be a map with runtime and image',
);

export const evictionRequestSchema = z.strictObject({
  images: z
    .array(pinnedImageSchema, 'must be a list')
    .max(MOST_EVICTIONS, `must have at most ${MOST_EVICTIONS} entries`),
});
export type EvictionRequest = z.output<typeof evictionRequestSchema>;

export const evictedSchema = z.object({
  evicted: z.array(z.string()).describe('Those that the host had'),
  sharedBytes: z.number().describe('What stays of them, since other images have the same layers'),
});
export type Evicted = z.output<typeof evictedSchema>;

const mbits = numberBetween(0.1, 100_000).describe('Megabits per second');
const REGISTRIES_RULE = 'must be a list of 1 to 16 registries, each as host[:port]';
const registries = z.array(z.string(REGISTRIES_RULE), REGISTRIES_RULE).min(1, REGISTRIES_RULE).max(16, REGISTRIES_RULE);

export const shapingRequestSchema = z
  .strictObject({
    repository: z
      .strictObject({ mbits, registries }, 'must be a map with mbits and registries')
      .optional()
      .describe('Limits what the host receives from these registries'),
    clients: z
      .strictObject({ mbits }, 'must be a map with mbits')
      .optional()
      .describe('Limits what all its instances together send to clients'),
    seconds: numberBetween(1, LONGEST_SHAPING_SECONDS).describe(
      'It is undone after this, unless it is asked for again',
    ),
  })
  .refine(({ repository, clients }) => repository ?? clients, 'must have repository, clients or both');
export type ShapingRequest = z.output<typeof shapingRequestSchema>;

export const shapedSchema = z.object({
  until: z.number().nullable().describe('When it ends, on the agent’s clock; null if nothing is shaped'),
});
export type Shaped = z.output<typeof shapedSchema>;

export function parseControl<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  return validate(schema, input, { name: 'The request', remedy: 'docs/reference/api.md lists its fields.' });
}
