import { z } from 'zod';
import { MOST_UPLOAD_BYTES } from './comparison-limits.ts';
import { nameSchema, numberBetween, oneOf, textSchema } from './fields.ts';
import { DATE_ORDERS, DECIMAL_MARKS, VALUE_KINDS } from './trace-options.ts';
import { validate } from './validate.ts';

export const RANK_ORDERS = ['goal', 'error'] as const;
export const REPLAY_OUTCOMES = ['finished', 'stopped', 'failed'] as const;

const scoreSchema = z.object({
  predictor: z.string(),
  error: z.number().nullable().describe('The sum of absolute errors, as a share of the demand; null if there was none'),
  unserved: z.number().nullable().describe('The share of demand above capacity; null if the capacity is not known'),
  instanceHours: z.number().nullable(),
  missed: z.int().describe('Intervals for which it gave no usable forecast'),
  silent: z.boolean(),
  fault: z.string().optional().describe('Why its latest forecast could not be used, or the error that it threw'),
});
export type PredictorScore = z.output<typeof scoreSchema>;

const pointsSchema = z
  .array(z.array(z.number().nullable()))
  .describe('Each is a time in Unix milliseconds, the demand, and the forecast of each of `predictors`');

const chartSchema = z.object({
  predictors: z.array(z.string()),
  latest: pointsSchema,
  whole: pointsSchema,
  stride: z.int().describe('How many intervals each point of `whole` is the mean of'),
});
export type BoardChart = z.output<typeof chartSchema>;

const headingSchema = z.object({
  id: z.string(),
  scoreboard: z.string().describe('The name of its node, with its tab or ID if another has the same name'),
  topic: z.string().describe('The service, or the name of a trace that has none'),
  state: z.enum(['live', 'replaying', ...REPLAY_OUTCOMES]),
  replay: z.object({ mark: z.string(), trace: z.string().optional() }).optional(),
  intervals: z.int().describe('How many were scored'),
  updated: z.number().describe('In Unix milliseconds'),
});
export type BoardHeading = z.output<typeof headingSchema>;

export const boardSchema = headingSchema.extend({
  order: z.enum(RANK_ORDERS),
  goal: z.number().describe('The share of demand that may go unserved'),
  interval: z.number().describe('In seconds'),
  capacity: z
    .object({ each: z.number(), isCpu: z.boolean().describe('Whether it is in millicores') })
    .optional()
    .describe('What one instance was taken to serve in an `interval`'),
  inCharge: z.string().optional(),
  ranking: z.array(scoreSchema).describe('Best first'),
  chart: chartSchema,
});
export type BoardView = z.output<typeof boardSchema>;

const replayRunSchema = z.object({
  mark: z.string(),
  trace: z.string().optional().describe('The name of its file, unless it is stored demand'),
  sent: z.int(),
  intervals: z.int(),
  notes: z.array(z.string()),
  outcome: z.enum(REPLAY_OUTCOMES).optional().describe('Absent while it runs'),
  problem: z.string().optional(),
});
export type ReplayRun = z.output<typeof replayRunSchema>;

export const replayerSchema = z.object({
  id: z.string().describe('Of its node'),
  name: z.string(),
  source: z.enum(['file', 'history']),
  trace: z.string().optional().describe('The name of the file in its form'),
  service: z.string().optional().describe('The service in its form'),
  run: replayRunSchema.optional().describe('The latest since it was deployed'),
});
export type ReplayerView = z.output<typeof replayerSchema>;

export const comparisonsSchema = z.object({
  scoreboards: z.int().describe('How many scoreboard nodes run'),
  boards: z.array(headingSchema).describe('Replays, newest first, and then live boards by topic'),
  more: z.int().describe('How many boards were left out'),
  replays: z.array(replayerSchema),
});
export type ComparisonsView = z.output<typeof comparisonsSchema>;

export const traceOptionsSchema = z.object({
  interval: numberBetween(0.2, 86_400).optional(),
  timeZone: textSchema.optional(),
  series: textSchema.optional(),
  values: oneOf(VALUE_KINDS).optional(),
  dateOrder: oneOf(DATE_ORDERS).optional(),
  decimal: oneOf(DECIMAL_MARKS).optional(),
  maxSilence: numberBetween(1, 1e9).optional(),
});

export const replayRequestSchema = z.object({
  service: nameSchema.optional().describe('Used if the node’s form names none'),
  trace: z
    .object({
      name: z.string().min(1).max(255),
      content: z
        .string()
        .max((MOST_UPLOAD_BYTES / 3) * 4, 'must be at most 3 MiB; compress it with gzip')
        .refine((text) => !/[^A-Za-z0-9+/=]/.test(text), 'must be Base64'),
      options: traceOptionsSchema.optional().describe('How to read it, as with the flags of `edgetide seed`'),
    })
    .optional()
    .describe('A trace file in Base64, to replay in place of what the node’s form names'),
});
export type ReplayRequest = z.output<typeof replayRequestSchema>;

export function parseReplayRequest(body: unknown): ReplayRequest {
  return validate(replayRequestSchema, body, { name: 'What to replay', remedy: 'Correct it, and send it again.' });
}
