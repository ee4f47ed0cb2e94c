import { z } from 'zod';

const PROBLEM_KINDS = [
  'flows-stopped',
  'no-leader',
  'no-name-server',
  'name-server',
  'disk-full',
  'orchestrator',
  'no-host',
  'host-lost',
  'host-fault',
  'service-down',
  'service-short',
  'service-degraded',
  'service-starting',
  'rollback',
  'predictor',
  'certificate',
  'volume',
  'outgrown',
  'stalled',
  'uncounted',
  'stale',
  'pull',
] as const;

/** Something that is wrong with the fleet now. */
export const problemSchema = z.object({
  id: z.string().describe('The same for as long as the problem lasts, though its other fields may change'),
  kind: z.enum(PROBLEM_KINDS),
  severity: z.enum(['danger', 'warning']).describe('`danger` if clients are not served, or nothing scales'),
  text: z.string().describe('What is wrong, with any remedy. It may quote an instance’s output'),
  since: z.number().describe('When this orchestrator first saw it, in Unix milliseconds'),
  service: z.string().optional(),
  host: z.string().optional(),
});
export type Problem = z.output<typeof problemSchema>;

export const problemListSchema = z.object({ problems: z.array(problemSchema).describe('The worst first') });
export type ProblemList = z.output<typeof problemListSchema>;

/** One message to a person. */
export interface Alert {
  /** The worst first. A warning that has become a danger is here again. */
  began: Problem[];
  /** Each as it was when it began, with the time of its end. */
  ended: (Problem & { until: number })[];
}
