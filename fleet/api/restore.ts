import { z } from 'zod';
import { confirmRestore } from '../restore.ts';
import { type Route, route } from './route.ts';

export const RESTORE_ROUTES: Route[] = [
  route({
    id: 'confirmRestore',
    method: 'post',
    path: '/confirm-restore',
    summary: 'Let a restored store remove the instances that it did not know',
    answer: z.object({ instances: z.array(z.string()).describe('The IDs of those that were spared until now') }),
    handle: async ({ fleet }) => ({ instances: (await confirmRestore(fleet)).map(({ id }) => id) }),
  }),
];
