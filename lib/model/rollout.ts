import { z } from 'zod';
import { nameSchema, numberBetween, wholeNumber } from './fields.ts';
import { validate } from './validate.ts';

const STEPS_RULE = 'must be a list of up to 20 rising percentages, such as [10, 50, 100]';

export const rolloutSettingsSchema = z.strictObject(
  {
    /**
     * `start-first` starts the new instances beside the old ones, and shifts the clients in `steps`.
     *
     * `stop-first` replaces one instance at a time, and never runs more than the count. A service with one
     * instance is down meanwhile. An instance is stopped only if a host can then run its replacement. A stateful
     * service always stops first.
     * @default "start-first"
     */
    order: z.enum(['start-first', 'stop-first'], 'must be start-first or stop-first').optional(),
    /**
     * The rising percentages of the clients that go to the new instances. A last step of 100 is added if it is
     * missing. Each step starts its share of the instances, at least one, and waits until they are ready. Steps
     * have no effect under `stop-first`.
     * @default [10, 50, 100]
     */
    steps: z
      .array(wholeNumber(1, 100), STEPS_RULE)
      .max(20, STEPS_RULE)
      .refine((steps) => steps.every((step, at) => step > (steps[at - 1] ?? 0)), STEPS_RULE)
      .optional(),
    /**
     * Seconds for which each step stands. A failure takes about 3 s to show in probes, and a service with few
     * clients needs longer to show a rise in errors. Under `stop-first`, this is how long the release can still
     * roll back after the last replacement.
     * @default two TTLs, and at least 2 s, or at least 10 s under `stop-first`
     */
    stepTime: numberBetween(0, 86_400).optional(),
    /**
     * How often a failed start is tried again before the release is rolled back. Under a `goal` it is always 0.
     * @default 1
     */
    retries: wholeNumber(0, 1000).optional(),
  },
  'must be a map such as {steps: [10, 50, 100], stepTime: 30}',
);
export type RolloutSettings = z.output<typeof rolloutSettingsSchema>;

export const rolloutSchema = z.object({
  from: z.string().describe('The build, list or mix that was in use'),
  to: z.string().describe('The same as `from` for a new release of the same build'),
  revision: z.int().describe('Of the service, as it was when this began'),
  state: z.enum(['running', 'done', 'rolled-back']),
  share: z.number().describe('Of the clients that go to the new instances, from 0 to 1'),
  since: z.number().describe('When it began, in Unix milliseconds'),
  reason: z.string().optional().describe('Why it was rolled back, or took no steps'),
});
export type Rollout = z.output<typeof rolloutSchema>;

export const swapRequestSchema = z.strictObject({ build: nameSchema }, 'must be a map such as {build: green}');

export function parseSwapRequest(input: unknown): z.output<typeof swapRequestSchema> {
  return validate(swapRequestSchema, input, { name: 'The swap', remedy: 'Name one of the service’s builds.' });
}

export const swappedSchema = z.object({
  service: z.string(),
  build: z.string(),
  changed: z.boolean().describe('False if it already runs that build, or is on its way there'),
  rollout: rolloutSchema.optional().describe('Absent if there is nothing to roll out'),
});
export type Swapped = z.output<typeof swappedSchema>;
