import { z } from 'zod';

const ACTION_KINDS = ['start', 'warm', 'resume', 'pause', 'stop', 'fail', 'vanish'] as const;
export type ActionKind = (typeof ACTION_KINDS)[number];

export const actionSchema = z.object({
  time: z.number(),
  id: z.string().describe('Of the instance'),
  host: z.string(),
  kind: z
    .enum(ACTION_KINDS)
    .describe(
      '`warm` is a start for the warm pool, and `pause` a move into it. `resume` takes back a warm or draining ' +
        'instance. An instance that is gone without having been stopped has `vanish`',
    ),
  cause: z.string(),
  decision: z.number().optional().describe('The `time` of the decision that it carried out at once, if there is one'),
});
/** A start or a stop of one instance, and its cause. */
export type Action = z.output<typeof actionSchema>;

export type Why = Pick<Action, 'cause' | 'decision'>;
