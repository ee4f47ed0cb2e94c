import { z } from 'zod';
import { appliedSchema } from './api-answers.ts';

const revisionSchema = appliedSchema.pick({ service: true, revision: true, images: true });
export type Revision = z.output<typeof revisionSchema>;

export const revisionsSchema = z.object({
  running: revisionSchema.describe('What runs, or is being rolled out'),
  failed: revisionSchema.optional().describe('The stored definition, if its rollout was rolled back'),
});
export type Revisions = z.output<typeof revisionsSchema>;
