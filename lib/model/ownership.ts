import { z } from 'zod';
import { matching } from './fields.ts';

/** Names the sender's fleet. Every orchestrator of a fleet sends the same ID. */
export const FLEET_HEADER = 'edgetide-fleet';
/** Names the sender's process, to tell apart two orchestrators of one fleet and epoch. */
export const RUN_HEADER = 'edgetide-run';
export const senderIdSchema = matching(/^[\w-]{1,64}$/, 'must be up to 64 letters, digits and hyphens');

/** Who sends a request to an agent. An older orchestrator names no fleet or run, and a standby no epoch. */
export interface Caller {
  fleet?: string;
  run?: string;
  epoch?: number;
}

export const rollCallSchema = z.object({
  /** Whether an orchestrator other than the caller leads the agent, and has just shown that it is there. */
  answered: z.boolean(),
});
