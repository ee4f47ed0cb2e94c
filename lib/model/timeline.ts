import { z } from 'zod';
import { actionSchema } from './action.ts';
import { decisionSchema } from './decision.ts';
import { MOST_DECISIONS, MOST_SPANS } from './range.ts';
import { STAGES } from './status-text.ts';

const spanSchema = z.object({
  id: z.string(),
  host: z.string(),
  build: z.string(),
  stage: z.enum(STAGES),
  from: z.number(),
  to: z.number().nullable().describe('Null while it lasts'),
  reason: z.string().optional().describe('Why it failed'),
});
/** The time that one instance spent in one stage. */
export type StageSpan = z.output<typeof spanSchema>;

const outcomeSchema = z.object({
  kind: z
    .enum(['reached', 'overtaken', 'open'])
    .describe('The count was reached, or the target changed again first, or neither has happened yet'),
  took: z.number().describe('Milliseconds from the decision until then'),
});
export type Outcome = z.output<typeof outcomeSchema>;

export const timelineSchema = z.object({
  from: z.number().describe(`Later than was asked for, if the range holds over ${MOST_SPANS} spans or actions`),
  to: z.number(),
  now: z.number().describe('On the orchestrator’s clock'),
  isCut: z.boolean().describe('Whether `from` was moved'),
  spans: z.array(spanSchema).describe('By their start'),
  actions: z.array(actionSchema).describe('Every start and stop of an instance, oldest first'),
  decisions: z
    .array(decisionSchema.extend({ outcome: outcomeSchema.optional().describe('For one that changed the count') }))
    .describe(`The newest ${MOST_DECISIONS}, oldest first`),
});
export type Timeline = z.output<typeof timelineSchema>;
