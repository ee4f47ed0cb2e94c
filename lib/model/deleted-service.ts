import { z } from 'zod';

export const deletedServiceSchema = z.object({
  name: z.string(),
  until: z.number().describe('When its history ends, in Unix milliseconds'),
  sites: z.array(z.string()).describe('The sites at which it has history'),
});
/** A service that was deleted, and whose history has not yet expired. */
export type DeletedService = z.output<typeof deletedServiceSchema>;
